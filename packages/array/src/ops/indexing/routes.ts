// Which element of an array each index stands for. Reading by index and storing by index have the same routes.

import { cudaError } from '@cu/base';
import { axisOf, broadcastStrides, type Layout, type Shape, shapeOf, showShape } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';

/** How each element of a result finds its index, and its place in the source. */
export interface Route {
  readonly shape: Shape;
  readonly indexStrides: readonly number[];
  readonly sourceStrides: readonly number[];
  /** The axes of the source that an index counts through, in C order. */
  readonly indexed: readonly [start: number, end: number];
}

/** The axes that the indices of `take` count through: one, or without `axis` all. */
export function indexedAxes(call: string, x: NDArray, axis: number | undefined): Route['indexed'] {
  // NumPy lets an array of no axes count as having one.
  const start = axis === undefined ? 0 : axisOf(call, axis, x.ndim || 1);
  return [start, axis === undefined || x.ndim === 0 ? x.ndim : start + 1];
}

/** The route of `take`, in which the axes of the indices replace the indexed ones. */
export function routeOfSlices(call: string, x: Layout, indices: Layout, indexed: Route['indexed']): Route {
  const [start, end] = indexed;
  const replaced = (all: Shape, middle: Shape): number[] => all.toSpliced(start, end - start, ...middle);
  const still = (axes: Shape): number[] => axes.map(() => 0);
  return {
    shape: shapeOf(call, replaced(x.shape, indices.shape)),
    indexStrides: replaced(still(x.shape), indices.strides),
    sourceStrides: replaced(x.strides, still(indices.shape)),
    indexed,
  };
}

/** The route of `takeAlongAxis`. */
export function routeAlong(call: string, x: Layout, indices: NDArray, axis: number): Route {
  const fits = (length: number, each: number): boolean =>
    each === axis || length === 1 || [1, length].includes(x.shape[each] as number);
  if (indices.ndim !== x.shape.length || !indices.shape.every(fits)) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} cannot use indices of shape ${showShape(indices.shape)} along axis ${axis} of the shape ${showShape(x.shape)}.`,
      'They need as many axes as the array, and the others must broadcast with it.',
    );
  }
  const lengths = indices.shape.map((length, each) =>
    each === axis || length !== 1 ? length : (x.shape[each] as number),
  );
  const shape = shapeOf(call, lengths);
  return {
    shape,
    indexStrides: broadcastStrides(indices, shape),
    sourceStrides: broadcastStrides(x, shape).with(axis, 0),
    indexed: [axis, axis + 1],
  };
}
