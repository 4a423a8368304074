import * as cu from '@cu/array';
import { noise } from './input.ts';

const checksumLength = 4;

/**
 * Four numbers for each result: its size, the bytes of an element if it is not an integer, its norm, and its product with
 * a fixed random vector. Two such products differ by about the norm of the results' difference, wherever that lies.
 */
export function checksums(results: readonly cu.NDArray[]): number[] {
  return results.flatMap((result) =>
    cu.scope(() => {
      const parts = result.dtype.startsWith('complex') ? cu.stack([result.real(), result.imag()]) : result;
      const values = parts.astype('float64').ravel();
      const elementBytes = /float|complex/.test(result.dtype) ? result.byteLength / result.size : 0;
      return [result.size, elementBytes, values.norm().itemSync(), values.dot(noise(values.size, 0, -1, 1)).itemSync()];
    }),
  );
}

/** The greatest distance between two contenders' results, as a fraction of the norm. It is NaN if they cannot be compared. */
export function distance(ours: readonly number[], theirs: readonly number[]): number {
  if (ours.length !== theirs.length) return Number.NaN;
  const distances = ours.map((value, i) => {
    const [field, difference] = [i % checksumLength, Math.abs(value - (theirs[i] as number))];
    if (difference === 0) return 0;
    return field < 2 ? Number.NaN : difference / (ours[i - field + 2] as number);
  });
  return Math.max(...distances);
}

/** The values of `count` elements at even steps, from the first to the last. */
export function sampleElements(result: cu.NDArray, count: number): number[] {
  const positions = Array.from({ length: count }, (_, i) => Math.floor((i * (result.size - 1)) / (count - 1)));
  return cu.scope(() => [...result.take(positions).astype('float64').dataSync()]);
}

/**
 * The index of the first element in which two contenders differ, or -1. `tolerance` is a fraction of the element's size plus the
 * root mean square of all, since a sum that is near 0 has the error of a typical one.
 */
export function firstDifference(ours: readonly number[], theirs: readonly number[], tolerance: number): number {
  const typical = Math.hypot(...theirs) / Math.sqrt(theirs.length);
  return theirs.findIndex(
    (value, i) => !(Math.abs((ours[i] as number) - value) <= tolerance * (Math.abs(value) + typical)),
  );
}
