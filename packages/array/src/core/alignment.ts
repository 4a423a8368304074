import { dtypes } from '@cu/base';
import type { NDArray } from './ndarray.ts';

/** How many elements one aligned load can take from the start of `x`, and from any sum of `steps` past it. */
export function widestAccess({ pointer, dtype }: NDArray, steps: readonly number[]): number {
  const { bytes } = dtypes[dtype];
  const starts = [pointer / bytes, ...steps];
  let width = 16 / bytes;
  while (width > 1 && starts.some((start) => start % width !== 0)) width /= 2;
  return width;
}

/** How many bytes past a multiple of 16 an array starts. */
export function misalignmentOf(x: NDArray): number {
  return x.pointer & 15;
}
