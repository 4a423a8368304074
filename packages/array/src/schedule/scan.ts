// From arrays to a launch of the scan kernel.

import { type DType, dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { Addressing, widestAccess } from '../codegen/addressing.ts';
import { convertElement } from '../codegen/element.ts';
import { scanKernel } from '../codegen/scan/kernel.ts';
import { treeLength } from '../codegen/scan/look-back.ts';
import { type Scanner, wordCountOf } from '../codegen/scan/scanner.ts';
import { blockThreads, type ScanTiling, tileLength, tileLines, tilingOf } from '../codegen/scan/tiling.ts';
import { checkOut, outsOverlap } from '../core/checks.ts';
import { axisOf, broadcastShapes, collapseAxes, sizeOf } from '../core/layout.ts';
import type { NDArray } from '../core/ndarray.ts';
import { clobbers, overlaps } from '../core/overlap.ts';
import { limitsOf } from './limits.ts';
import { overwritingProgram } from './program.ts';
import { Temporaries } from './temporaries.ts';

/**
 * Scans along `axis`. The arrays are the scanner's inputs and then its outputs, all of one shape. An output shares no
 * memory with an input, unless the two are the same elements.
 */
export function runScan(stream: StreamState, scanner: Scanner, arrays: readonly NDArray[], axis: number): void {
  const { shape, size } = arrays[0] as NDArray;
  if (size === 0) return;
  const length = shape[axis] as number;
  const lineCount = size / length;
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
  const bands = Math.ceil(lineCount / tileLines(tiling));
  const tiles = Math.ceil(length / tileLength(tiling));

  using temporaries = new Temporaries(stream);
  const tree = tiles > 1 ? temporaries.zeros([treeLength(scanner, tiling, bands, tiles)], 'uint64') : null;
  const key = `scan ${scanner.key} ${JSON.stringify(tiling)} ${lines.key} ${areUniform}`;
  overwritingProgram(key, () => scanKernel(scanner, tiling, lines, areUniform)).launch(
    stream,
    { grid: bands * tiles, block: blockThreads },
    ...[tree, bands, tiles, tilesAhead(stream, scanner, tiling, bands), length, lineCount],
    ...arrays,
    ...arrays.map(({ strides }) => strides[axis]),
    ...lines.args,
  );
}

/**
 * How far ahead along its lines a block prefetches. A tile waits for the slowest load of all before it, and a load from
 * the cache is never slow. Much more than this share of the cache is evicted before it is used.
 */
function tilesAhead(stream: StreamState, { inputs }: Scanner, tiling: ScanTiling, bands: number): number {
  const bytes = inputs.reduce((sum, dtype) => sum + dtypes[dtype].bytes, 0) * tileLength(tiling) * tileLines(tiling);
  return Math.floor(limitsOf(stream).l2Bytes / 16 / (bands * bytes));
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
