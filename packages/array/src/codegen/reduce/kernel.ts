// Chooses the kernel of a body that has reductions: its tiling, and where a row stays between passes.

import type { Analysis } from '../ir/analysis.ts';
import { draftKernel, type KernelDraft } from '../ir/evaluate.ts';
import { dependsOn, ofKind } from '../ir/expr.ts';
import { Signature, type Slot } from '../ir/signature.ts';
import { maxOddRowLength, type ReduceLoopNest, reduceLoopNestOf, smallRowsSize } from './loop-nest.ts';
import { bytesPerVector, rowLoadsOf } from './row-cache.ts';
import { type ReduceTiling, rowTilingOf, tilingOf, usualBlockBits } from './tiling.ts';
import { Tracer } from './tracer.ts';

/** A row stays in registers only if it is made of at most this many loads, and this many expressions. */
const [maxRowLoads, maxRowExprs] = [6, 96];

/** A row of this many elements is worth keeping in shared memory. */
const minCachedLength = 2 ** 13;

/** The kernel of a body that has reductions. */
export function reduceKernel(analysis: Analysis): KernelDraft {
  const { split, band } = analysis.body;
  const nest = reduceLoopNestOf(analysis);
  const rowTiling = registerTilingOf(analysis, nest);
  const tiling: ReduceTiling = rowTiling ?? tilingOf(nest, split?.length ?? 1);
  const isLarge = tiling.blockBits > usualBlockBits;
  const cached = !rowTiling && suitsSharedMemory(nest, tiling) ? rowLoadsOf(analysis.body, nest) : [];
  const variant = {
    rowShare: rowTiling?.share,
    // Where no thread has a whole batch, a shorter kernel does the same, and is quicker to compile.
    batchLength: rowTiling || tiling.share < nest.batchLength ? 1 : nest.batchLength,
    isLarge,
    isCached: cached.length > 0,
  };
  const outermost = split ?? band;
  const axes = [...(outermost ? [outermost] : []), ...[...nest.kept, ...nest.reduced].map(({ axis }) => axis)];
  const signature = new Signature(analysis, axes, nest.vector);
  const { lead } = nest.vector;
  const count = (value: number): Slot => signature.add(value, signature.indexType);
  const sizes = {
    width: count(nest.width),
    depth: count(nest.depth),
    splitLength: count(tiling.splitLength),
    bandCount: count(band?.length ?? 0),
    tailLength: count(nest.tailLength),
    leadOffset: signature.add(lead?.index.offset ?? 0),
    innerBits: signature.add(tiling.innerBits, 'uint32'),
    laneBits: signature.add(tiling.laneBits, 'uint32'),
  };
  const [kept, reduced] = [signature.addLoops(nest.kept), signature.addLoops(nest.reduced)];
  signature.note(
    'reduce',
    nest.isAlongRows,
    nest.hasEdges,
    lead && analysis.accesses.indexOf(lead),
    split !== undefined,
    band !== undefined,
    ...Object.values(variant),
    cached.map((load) => analysis.exprs.indexOf(load)),
  );

  const sharedBytes = nest.depth * bytesPerVector(cached, nest);
  const size = { grid: [tiling.tiles, tiling.splits] as const, block: 2 ** tiling.blockBits, sharedBytes };
  // The compiler must be told of a large block, or it might give each thread more registers than that allows.
  return draftKernel(signature, size, isLarge ? size.block : undefined, (root) =>
    new Tracer(root, signature, nest, variant, { sizes, kept, reduced }).trace(),
  );
}

/** The tiling that keeps each row in registers, if that suits the body. One that has bands can have no other. */
export function registerTilingOf(analysis: Analysis, nest = reduceLoopNestOf(analysis)): ReduceTiling | undefined {
  return suitsRegisters(analysis, nest) ? rowTilingOf(nest, analysis.body.band?.length) : undefined;
}

function suitsRegisters({ body, exprs }: Analysis, nest: ReduceLoopNest): boolean {
  const loads = ofKind(exprs, 'load');
  // Threads past the end of a row repeat its last loads, which must not meet another thread's stores.
  const isInPlace = loads.some((load) => body.stores.some(({ buffer }) => buffer === load.buffer));
  return (
    nest.stages.length > 1 &&
    nest.isAlongRows &&
    !nest.hasEdges &&
    (nest.vector.length > 1 || nest.depth <= maxOddRowLength) &&
    nest.width * nest.depth * nest.vector.length >= smallRowsSize &&
    !isInPlace &&
    exprs.length <= maxRowExprs &&
    loads.filter((load) => dependsOn(load, body.reduced)).length <= maxRowLoads
  );
}

/** Whether a block has one row to itself, which is too long for the L1 cache to keep for every block of a multiprocessor. */
function suitsSharedMemory(
  { isAlongRows, depth, vector }: ReduceLoopNest,
  { laneBits, blockBits }: ReduceTiling,
): boolean {
  return (
    isAlongRows && laneBits === blockBits && blockBits >= usualBlockBits && depth * vector.length >= minCachedLength
  );
}
