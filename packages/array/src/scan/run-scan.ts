// From arrays to a launch of the scan kernel.

import { fill, spanKey } from '@cu/context/internal';
import { Addressing } from '../device/addressing.ts';
import { dtypes } from '../dtype.ts';
import { collapse, sizeOf } from '../layout.ts';
import type { NDArray } from '../ndarray.ts';
import { allocate, type Place } from '../place.ts';
import { program } from '../program.ts';
import { boardLength } from './look-back.ts';
import { scanKernel } from './scan-kernel.ts';
import { type Scanner, wordCountOf } from './scanner.ts';
import { blockThreads, tileLength, tileLines, tilingOf } from './tiling.ts';

const zeroWord = new Uint8Array(4);

/**
 * Scans along `axis`. The arrays are the scanner's inputs and then its outputs, all of one shape. An output shares no
 * memory with an input, unless the two are the same elements.
 */
export function runScan(place: Place, scanner: Scanner, arrays: readonly NDArray[], axis: number): void {
  const { shape, size } = arrays[0] as NDArray;
  if (size === 0) return;
  const length = shape[axis] as number;
  const lineCount = size / length;
  const others = linesOf(arrays, axis);
  const lines = new Addressing(others.shape, others.strides);
  const tiling = tilingOf({
    length,
    adjacent: adjacentLines(arrays, axis),
    maxRun: Math.min(...arrays.map((x) => longestRun(x, axis))),
    wordCount: wordCountOf(scanner),
  });
  const bands = Math.ceil(lineCount / tileLines(tiling));
  const tiles = Math.ceil(length / tileLength(tiling));

  using board = tiles > 1 ? allocate(place, [boardLength(scanner, tiling, bands, tiles)], 'uint64') : null;
  if (board) fill(board[spanKey], zeroWord, place);
  const key = `scan ${scanner.key} ${JSON.stringify(tiling)} ${lines.key}`;
  program(key, () => scanKernel(scanner, tiling, lines)).launch(
    place,
    { grid: bands * tiles, block: blockThreads },
    ...[board, bands, tiles, length, lineCount],
    ...arrays,
    ...arrays.map(({ strides }) => strides[axis]),
    ...lines.args,
  );
}

/** The other axes, in the order in which the first array has them in memory. */
function linesOf(arrays: readonly NDArray[], axis: number): ReturnType<typeof collapse> {
  const { shape, strides } = arrays[0] as NDArray;
  const reach = (each: number): number => Math.abs(strides[each] as number) || Number.MAX_VALUE;
  const axes = [...shape.keys()].filter((each) => each !== axis).sort((a, b) => reach(b) - reach(a));
  const pick = (values: readonly number[]): number[] => axes.map((each) => values[each] as number);
  return collapse(
    pick(shape),
    arrays.map((x) => pick(x.strides)),
  );
}

/** How many lines lie between one element of a line and the next. Where the arrays disagree, each gets some lanes. */
function adjacentLines(arrays: readonly NDArray[], axis: number): number {
  const counts = arrays.map(({ shape, strides }) => {
    const step = Math.abs(strides[axis] as number);
    return sizeOf(shape.filter((_, each) => strides[each] !== 0 && Math.abs(strides[each] as number) < step));
  });
  const most = Math.max(...counts);
  return counts.includes(1) ? Math.min(most, (globalThis as any).__scan?.mixed ?? 4) : most;
}

/** How many elements along `axis` one aligned access can take, in every line. */
function longestRun({ shape, strides, pointer, dtype }: NDArray, axis: number): number {
  if (strides[axis] !== 1) return 1;
  const { bytes } = dtypes[dtype];
  const starts = [pointer / bytes, ...strides.filter((_, each) => each !== axis && shape[each] !== 1)];
  let run = 16 / bytes;
  while (run > 1 && starts.some((start) => start % run !== 0)) run /= 2;
  return run;
}
