// Elements by index.

import { cudaError } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import type { IndexMode } from '../../codegen/index-modes.ts';
import { axisOf, broadcastStrides, type Shape, shapeOf, showShape, sizeOf } from '../../core/layout.ts';
import { allocate, type NDArray, viewOf } from '../../core/ndarray.ts';
import { perform } from '../../lazy/perform.ts';
import { Temporaries } from '../../schedule/temporaries.ts';
import { IndexList } from './indices.ts';

/** How each element of a result finds its index, and its place in the source. */
interface Route {
  readonly shape: Shape;
  readonly indexStrides: readonly number[];
  readonly sourceStrides: readonly number[];
  /** The axes of the source that an index counts through, in C order. */
  readonly indexed: readonly [start: number, end: number];
}

/** NumPy's `take`. */
export function take(stream: StreamState, x: NDArray, given: unknown, axis?: number, mode?: IndexMode): NDArray {
  const call = 'array.take';
  // NumPy lets an array of no axes count as having one.
  const start = axis === undefined ? 0 : axisOf(call, axis, x.ndim || 1);
  const end = axis === undefined || x.ndim === 0 ? x.ndim : start + 1;
  using temporaries = new Temporaries(stream);
  const indices = new IndexList(call, temporaries, given, sizeOf(x.shape.slice(start, end)), mode);
  const { shape: indexShape, strides: indexStrides } = indices.array;
  const replaced = (all: Shape, middle: Shape): number[] => all.toSpliced(start, end - start, ...middle);

  const still = (axes: Shape): number[] => axes.map(() => 0);
  return gather(stream, x, indices, {
    shape: shapeOf(call, replaced(x.shape, indexShape)),
    indexStrides: replaced(still(x.shape), indexStrides),
    sourceStrides: replaced(x.strides, still(indexShape)),
    indexed: [start, end],
  });
}

/** NumPy's `take_along_axis`. */
export function takeAlongAxis(
  stream: StreamState,
  x: NDArray,
  given: unknown,
  wanted: number,
  mode?: IndexMode,
): NDArray {
  const call = 'array.takeAlongAxis';
  const axis = axisOf(call, wanted, x.ndim);
  using temporaries = new Temporaries(stream);
  const indices = new IndexList(call, temporaries, given, x.shape[axis] as number, mode);
  const indexShape = indices.array.shape;
  const fits = (length: number, each: number): boolean =>
    each === axis || length === 1 || [1, length].includes(x.shape[each] as number);
  if (indexShape.length !== x.ndim || !indexShape.every(fits)) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} cannot use indices of shape ${showShape(indexShape)} along axis ${axis} of the shape ${showShape(x.shape)}.`,
      'They need as many axes as the array, and the others must broadcast with it.',
    );
  }
  const lengths = indexShape.map((length, each) =>
    each === axis || length !== 1 ? length : (x.shape[each] as number),
  );
  const shape = shapeOf(call, lengths);

  return gather(stream, x, indices, {
    shape,
    indexStrides: broadcastStrides(indices.array, shape),
    sourceStrides: broadcastStrides(x, shape).with(axis, 0),
    indexed: [axis, axis + 1],
  });
}

function gather(stream: StreamState, x: NDArray, indices: IndexList, route: Route): NDArray {
  const { shape, indexStrides, sourceStrides, indexed } = route;
  if (sizeOf(shape) === 0) return allocate(stream, shape, x.dtype);
  const op = indices.gatherOf(x.dtype);
  using source = viewOf(x, {
    shape: [...shape, ...x.shape.slice(...indexed)],
    strides: [...sourceStrides, ...x.strides.slice(...indexed)],
    offset: x.offset,
  });
  using spread = viewOf(indices.array, { shape, strides: indexStrides, offset: indices.array.offset });
  return perform(stream, { op, shape, axes: 0, operands: [source, spread], scalars: [] }, shape)[0] as NDArray;
}
