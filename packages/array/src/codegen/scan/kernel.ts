// The kernel of every scan: a block loads a tile into registers, scans it, learns what came before, and stores it.

import type { DType } from '@cu/base';
import { barrier, blockIdx, type ParamType, type Pointer, select, type TracedKernel, when } from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import { partType } from '../../core/dtype.ts';
import type { Addressing } from '../addressing.ts';
import { offsetElements, selectEach } from '../element.ts';
import { lookBack, type ScanTile, type TileTree, takeTicket } from './look-back.ts';
import { type Scanner, SharedStates, type State, wordCountOf } from './scanner.ts';
import { type LineCursor, loadRuns, prefetch, storeRun, type ThreadSlice } from './thread-slice.ts';
import { blockThreads, type ScanTiling, tileLength, tileLines, warpCount } from './tiling.ts';
import { scanChunks, type ThreadIndices, threadIndicesIn } from './warp-scan.ts';

/**
 * Traces the kernel. Its arguments are the tile tree; the counts of bands, of tiles in each, and of tiles to prefetch ahead;
 * the length and the count of lines; the inputs and outputs; their strides along a line; and those of `lines`, which
 * finds where each line starts.
 */
export function scanKernel(
  scanner: Scanner,
  tiling: ScanTiling,
  lines: Addressing,
  areUniform: readonly boolean[],
): TracedKernel {
  const { inputs, outputs } = scanner;
  const { run, positions, chunks, radix } = tiling;
  const dtypes = [...inputs, ...outputs];
  const params: ParamType[] = [
    ...(['uint64*', 'uint32', 'uint32', 'uint32', 'int64', lines.indexType] as const),
    ...inputs.map((dtype) => `const ${partType(dtype)}*` as const),
    ...outputs.map((dtype) => `${partType(dtype)}*` as const),
    ...dtypes.map(() => 'int64' as const),
    ...lines.params,
  ];
  const body = (...args: unknown[]): void => {
    const tree = args.shift() as TileTree;
    const [bands, tiles, ahead] = args.splice(0, 3) as [AnyValue, AnyValue, AnyValue];
    const [length, lineCount] = args.splice(0, 2) as [AnyValue, AnyValue];
    const pointers = args.splice(0, dtypes.length) as Pointer[];
    const strides = args.splice(0, dtypes.length) as AnyValue[];

    // Bands change fastest, so that with many lines the tiles before this one were posted long ago.
    const ticket = radix ? takeTicket(tree) : blockIdx.x;
    const tile = { band: ticket.rem(bands), index: ticket.div(bands), count: tiles };
    const indices = threadIndicesIn(tiling);
    const line = tile.band.to(lines.indexType).mulAdd(tileLines(tiling), indices.line.to(lines.indexType));
    const inTile = indices.rank.mulAdd(chunks * positions, indices.position).mul(run);
    const start = tile.index.to('int64').mulAdd(tileLength(tiling), inTile.to('int64'));
    const left = select(line.lt(lineCount), length.sub(start).min(tileLength(tiling)).to('int32'), 0);
    const cursors = lines.offsets(args, line).map((offset, index): LineCursor => {
      const [dtype, stride] = [dtypes[index] as DType, strides[index] as AnyValue];
      const first = offsetElements(pointers[index] as Pointer, dtype, start.mulAdd(stride, offset.to('int64')));
      return { dtype, first, stride, isUniform: areUniform[index] as boolean };
    });
    const slice = { scanner, tiling, start, left, inputs: cursors.splice(0, inputs.length), outputs: cursors };
    if (radix) {
      const isWhole = tile.index.add(ahead).add(1).lt(tiles).and(left.gt(0));
      when(ahead.ne(0).and(isWhole), () => prefetch(slice, ahead.to('int64').mul(tileLength(tiling))));
    }
    scanTile(slice, indices, tree, tile);
  };
  // Such a kernel just fits the registers that four blocks leave it, and the compiler would take a few more.
  const isLean = run > 1 && dtypes.length === 2 && wordCountOf(scanner) <= 2;
  return libraryKernel('scan', params, body, { block: blockThreads, blocksPerMultiprocessor: isLean ? 4 : undefined });
}

function scanTile(slice: ThreadSlice, indices: ThreadIndices, tree: TileTree, tile: ScanTile): void {
  const { scanner, tiling } = slice;
  const runs = loadRuns(slice).map((states) => scanRun(scanner, states));
  const runTotals = runs.map((states) => states.at(-1) as State);
  const inWarp = scanChunks(scanner, tiling, indices, runTotals);
  const results = runs.map((states, chunk) => {
    const before = inWarp.before[chunk] as State;
    const inclusive = states.map((state) => scanner.combine(before, state));
    return scanner.isExclusive ? [before, ...inclusive.slice(0, -1)] : inclusive;
  });

  const inBlock = scanWarps(scanner, tiling, indices, inWarp.total);
  const beforeWarp = tiling.radix
    ? scanner.combine(lookBack(scanner, tiling, indices, tree, tile, inBlock.total), inBlock.before)
    : inBlock.before;
  for (const [chunk, states] of results.entries()) {
    const complete = states.map((state) => scanner.combine(beforeWarp, state));
    storeRun(slice, chunk, complete);
  }
}

function scanRun(scanner: Scanner, states: readonly State[]): State[] {
  const scanned: State[] = [];
  for (const state of states) {
    const earlier = scanned.at(-1);
    scanned.push(earlier ? scanner.combine(earlier, state) : state);
  }
  return scanned;
}

/** From each warp's total, the state of the warps before it on its line, and that of them all. */
function scanWarps(
  scanner: Scanner,
  { columns, warps }: ScanTiling,
  indices: ThreadIndices,
  own: State,
): { before: State; total: State } {
  if (warps === 1) return { before: scanner.identity(), total: own };
  const totals = new SharedStates(scanner, warpCount * columns);
  when(indices.position.eq(0), () => totals.set(indices.warpIndex.mulAdd(columns, indices.column), own));
  barrier();
  const first = indices.warpIndex.sub(indices.rank).mulAdd(columns, indices.column);
  const ofEachWarp = Array.from({ length: warps }, (_, rank) => totals.at(first.add(rank * columns)));
  const running = scanRun(scanner, ofEachWarp);
  const total = running.pop() as State;
  const before = running.reduce(
    (chosen, state, rank) => selectEach(indices.rank.gt(rank), state, chosen),
    scanner.identity(),
  );
  return { before, total };
}
