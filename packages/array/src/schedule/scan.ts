// From arrays to a launch of the scan kernel.

import { type DType, dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { Addressing, widestAccess } from '../codegen/addressing.ts';
import { convertElement } from '../codegen/element.ts';
import { scanKernel } from '../codegen/scan/kernel.ts';
import { treeLength } from '../codegen/scan/look-back.ts';
import { type Scanner, wordCountOf } from '../codegen/scan/scanner.ts';
import { blockThreads, tileLength, tileLines, tilingOf } from '../codegen/scan/tiling.ts';
import { checkOut, outsOverlap } from '../core/checks.ts';
import { axisOf, broadcastShapes, collapseAxes, sizeOf } from '../core/layout.ts';
import type { NDArray } from '../core/ndarray.ts';
import { clobbers, overlaps } from '../core/overlap.ts';
import { LayoutCache } from './layout-cache.ts';
import { limitsOf } from './limits.ts';
import { overwritingProgram, type Program } from './program.ts';
import { Temporaries } from './temporaries.ts';

/** All of a launch that depends only on the scanner and the layouts. */
interface ScanPlan {
  readonly program: Program;
  readonly bands: number;
  readonly tiles: number;
  /** The words of the look-back tree, which one tile does without. */
  readonly treeWords: number;
  /** What is read by one tile of every band. */
  readonly stepBytes: number;
  readonly layoutArgs: readonly unknown[];
}

const plans = new WeakMap<Scanner, LayoutCache<ScanPlan>>();
const maxPlans = 256;

/**
 * Scans along `axis`. The arrays are the scanner's inputs and then its outputs, all of one shape. An output shares no
 * memory with an input, unless the two are the same elements.
 */
export function runScan(stream: StreamState, scanner: Scanner, arrays: readonly NDArray[], axis: number): void {
  const { shape, size } = arrays[0] as NDArray;
  if (size === 0) return;
  if (!plans.has(scanner)) plans.set(scanner, new LayoutCache(maxPlans));
  const cache = plans.get(scanner) as LayoutCache<ScanPlan>;
  const plan = cache.get(arrays, axis) ?? cache.set(arrays, planScan(scanner, arrays, axis), axis);
  const { program, bands, tiles, treeWords, stepBytes, layoutArgs } = plan;
  // A tile waits for the slowest load of all before it, and a load from the cache is never slow. So a block prefetches,
  // but no more than this share of the cache, or it would be evicted before its use.
  const tilesAhead = Math.floor(limitsOf(stream).l2Bytes / 16 / stepBytes);
  const length = shape[axis] as number;

  using temporaries = new Temporaries(stream);
  const tree = treeWords > 0 ? temporaries.zeros([treeWords], 'uint64') : null;
  const launchSize = { grid: bands * tiles, block: blockThreads };
  program.launch(stream, launchSize, tree, bands, tiles, tilesAhead, length, size / length, ...arrays, ...layoutArgs);
}

function planScan(scanner: Scanner, arrays: readonly NDArray[], axis: number): ScanPlan {
  const { shape, size } = arrays[0] as NDArray;
  const length = shape[axis] as number;
  const others = linesOf(arrays, axis);
  const lines = new Addressing(others.shape, others.strides);
  const areUniform = arrays.map(({ strides }, index) => index < scanner.inputs.length && strides[axis] === 0);
  const varying = arrays.filter((_, index) => !areUniform[index]);
  const tiling = tilingOf({
    length,
    adjacent: adjacentLines(varying, axis),
    maxRun: Math.min(...varying.map((x) => longestRun(x, axis))),
    wordCount: wordCountOf(scanner),
  });
  const bands = Math.ceil(size / length / tileLines(tiling));
  const tiles = Math.ceil(length / tileLength(tiling));
  const elementBytes = scanner.inputs.reduce((sum, dtype) => sum + dtypes[dtype].bytes, 0);
  const key = `scan ${scanner.key} ${JSON.stringify(tiling)} ${lines.key} ${areUniform}`;
  return {
    program: overwritingProgram(key, () => scanKernel(scanner, tiling, lines, areUniform)),
    bands,
    tiles,
    treeWords: tiles > 1 ? treeLength(scanner, tiling, bands, tiles) : 0,
    stepBytes: bands * elementBytes * tileLength(tiling) * tileLines(tiling),
    layoutArgs: [...arrays.map(({ strides }) => strides[axis]), ...lines.args],
  };
}

/** The other axes, in the order in which the first array has them in memory. */
function linesOf(arrays: readonly NDArray[], axis: number): ReturnType<typeof collapseAxes> {
  const { shape, strides } = arrays[0] as NDArray;
  const reach = (each: number): number => Math.abs(strides[each] as number) || Number.MAX_VALUE;
  const axes = [...shape.keys()].filter((each) => each !== axis).sort((a, b) => reach(b) - reach(a));
  const stridesOfEach = arrays.map((x) => x.strides);
  return collapseAxes(shape, stridesOfEach, axes);
}

/** How many lines lie between one element of a line and the next. */
function adjacentLines(arrays: readonly NDArray[], axis: number): number {
  const counts = arrays.map(({ shape, strides }) => {
    const step = Math.abs(strides[axis] as number);
    return sizeOf(shape.filter((_, each) => strides[each] !== 0 && Math.abs(strides[each] as number) < step));
  });
  const most = Math.max(...counts);
  // Where the arrays disagree, each gets some lanes, and the output, which is the last, gets eight.
  return counts.includes(1) ? Math.min(most, counts.at(-1) === 1 ? 4 : 8) : most;
}

/** How many elements along `axis` one aligned access can take, in every line. */
function longestRun(x: NDArray, axis: number): number {
  const starts = x.strides.filter((_, each) => each !== axis && x.shape[each] !== 1);
  return x.strides[axis] === 1 ? widestAccess(x, starts) : 1;
}

/** Scans arrays that broadcast together, along an axis or else flattened, into `outs` or else into new arrays. */
export function applyScan(
  call: string,
  stream: StreamState,
  scanner: Scanner,
  inputs: readonly NDArray[],
  axis: number | undefined,
  outs: readonly NDArray[] | undefined,
): readonly NDArray[] {
  const shapes = inputs.map((x) => x.shape);
  const common = broadcastShapes(call, shapes);
  const shape = axis === undefined || common.length === 0 ? [sizeOf(common)] : common;
  const along = axisOf(call, axis === undefined ? 0 : axis, shape.length);
  for (const [index, out] of outs?.entries() ?? []) checkOut(call, out, shape, scanner.outputs[index] as DType);
  if (outs?.some((out, index) => outs.slice(0, index).some((other) => overlaps(out, other)))) throw outsOverlap(call);

  using temporaries = new Temporaries(stream);
  const sources = inputs.map((x) => {
    const source = temporaries.reshaped(temporaries.broadcast(x, common), shape);
    return outs?.some((out) => clobbers(out, source)) ? temporaries.copy(source) : source;
  });
  const results = outs ?? scanner.outputs.map((dtype) => temporaries.empty(shape, dtype));
  runScan(stream, outs ? storingAs(scanner, outs) : scanner, [...sources, ...results], along);
  return temporaries.release(results);
}

function storingAs(scanner: Scanner, outs: readonly NDArray[]): Scanner {
  const outputs = outs.map(({ dtype }) => dtype);
  if (outputs.every((dtype, index) => dtype === scanner.outputs[index])) return scanner;
  return {
    ...scanner,
    key: `${scanner.key} as ${outputs}`,
    outputs,
    finish: (state) => scanner.finish(state).map((element, index) => convertElement(element, outputs[index] as DType)),
  };
}
