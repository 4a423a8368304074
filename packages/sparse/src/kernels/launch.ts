// Chooses and launches the kernels of a product.

import type { NDArray } from '@cu/array';
import { allocate, chooseStream, overwritingProgram, program, workingType } from '@cu/array/internal';
import type { StreamState } from '@cu/context/internal';
import { warpSize } from '@cu/kernel/internal';
import { blockWarps, carryKernel } from './carry.ts';
import { matrixKernel } from './matrix.ts';
import { blockThreads, cutIntoTiles, type Rows } from './tiles.ts';
import { vectorKernel } from './vector.ts';

/** The entries of a matrix, and their columns. Without columns, they are only summed. */
export interface Entries extends Rows {
  readonly data: NDArray;
  readonly indices?: NDArray<'int32'>;
}

/** Overwrites `y`, in whose dtype it sums. All are contiguous, and neither the entries nor `y` are empty. */
export function multiply(stream: StreamState, y: NDArray, entries: Entries, x?: NDArray): void {
  const { data, indices = data, indptr, tileRows } = entries;
  const types = { data: data.dtype, x: x?.dtype, sum: y.dtype };
  const width = y.shape[1] ?? 1;
  const lanes = Math.min(warpSize, 2 ** Math.ceil(Math.log2(width)));
  const tileCount = tileRows.size - 1;
  const blocks = tileCount * Math.ceil(width / lanes);
  const tiles = [indptr, tileRows, indptr.size - 1 + data.size];

  using carries = allocate(stream, [tileCount, width], y.dtype);
  const key = `sparse_product ${types.data} ${types.x} ${types.sum} ${lanes}`;
  const product = overwritingProgram(key, () => (lanes === 1 ? vectorKernel(types) : matrixKernel(types, lanes)));
  product.launch(stream, { grid: blocks, block: blockThreads }, y, carries, data, indices, x ?? data, width, ...tiles);
  if (tileCount === 1) return;
  const carry = program(`sparse_carry ${y.dtype} ${lanes}`, () => carryKernel(y.dtype, lanes));
  const size = { grid: Math.ceil(blocks / blockWarps), block: blockThreads };
  carry.launch(stream, size, y, carries, width, tileCount, ...tiles);
}

/** The sums of the runs of `data` that start at `indptr`. There must be data, and a run. Call it in a scope. */
export function sumRuns(data: NDArray, indptr: NDArray<'int32'>): NDArray {
  const stream = chooseStream('sparse', [data]);
  const sums = allocate(stream, [indptr.size - 1], workingType(data.dtype));
  multiply(stream, sums, { data, ...cutIntoTiles(indptr, data.size) });
  return sums.dtype === data.dtype ? sums : sums.astype(data.dtype);
}
