// Arrays with given values and random strides, for property tests.

import * as cu from '@cu/array';
import { fused } from './unfused.ts';

export const sizeOf = (shape) => shape.reduce((a, b) => a * b, 1);

/** A seeded function that gives whole numbers below a bound. */
export function randomFrom(seed) {
  let state = seed;
  return (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
}

/** The index along each axis of a position that is counted in C order. */
export function unravel(position, shape) {
  return shape.map((length, axis) => Math.floor(position / sizeOf(shape.slice(axis + 1))) % length);
}

/** The reverse of `unravel`. An axis of 1 broadcasts. */
export const ravel = (indices, shape) =>
  shape.reduce((sum, length, axis) => sum * length + (indices[axis] % length), 0);

/** The items of an array in C order, as numbers. */
export const valuesOf = (x) => [x.toArraySync()].flat(Infinity).map((item) => Number(item.re ?? item));

/** An array of these values. Half are contiguous; the others have their axes shuffled, stepped, flipped and offset. */
export function scattered(values, shape, dtype, random) {
  if (random(2)) return cu.array(values, dtype, { shape });
  const order = [...shape.keys()];
  for (const axis of shape.keys()) order.push(...order.splice(random(shape.length - axis), 1));
  const cuts = order.map((axis) => ({ length: shape[axis], start: random(2), step: [1, 1, 2, -1][random(4)] }));
  const view = cu
    .zeros(
      cuts.map(({ length, start, step }) => start + length * Math.abs(step)),
      dtype,
    )
    .slice(...cuts.map(({ start }) => [start]))
    .slice(...cuts.map(({ step }) => [null, null, step]))
    .transpose(shape.map((_, axis) => order.indexOf(axis)));
  // While a scope has only recorded the write, reads of the view take its contiguous source.
  fused(() => view.assign(cu.array(values, dtype, { shape })));
  return view;
}
