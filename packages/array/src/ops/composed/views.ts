// Views that are made of other views.

import { checkOptions, cudaError, type DType, invalid } from '@cu/base';
import { checkNoExtra } from '../../core/arguments.ts';
import { checkArray } from '../../core/checks.ts';
import {
  axisOf,
  broadcastShapes as commonShape,
  listedAxes,
  type Shape,
  type ShapeLike,
  shapeOf,
  showShape,
} from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { checkAxisCount, sliceAlong } from './compose.ts';

type Axes = number | readonly number[];

/** Where an array is cut. */
export interface SplitOptions {
  /** By default the first. */
  readonly axis?: number;
}

/** More methods that give arrays on the same memory. Each view is disposed by itself. */
export interface ComposedViews<D extends DType> {
  /** A view with the axes `source` moved to `destination`, and the others in their order. */
  moveAxis(source: Axes, destination: Axes): NDArray<D>;
  /** A view with the last two axes exchanged. */
  matrixTranspose(): NDArray<D>;
  /** Views of a number of equal parts, or of the parts between the positions in a list. */
  split(parts: number | readonly number[], options?: SplitOptions): NDArray<D>[];
  /** A view for each position along an axis, without that axis: the reverse of `stack`. */
  unstack(options?: SplitOptions): NDArray<D>[];
}

/** Each view is an object on the host's heap. */
const maxViews = 2 ** 22;

function beginCut(call: string, x: NDArray, options: SplitOptions | undefined): [axis: number, length: number] {
  checkArray(call, x);
  checkOptions(call, options, ['axis']);
  const { axis: wanted = 0 } = options ?? {};
  const axis = axisOf(call, wanted, x.ndim);
  return [axis, x.shape[axis] as number];
}

function listOfViews(call: string, length: number, viewAt: (index: number) => NDArray): NDArray[] {
  if (length <= maxViews) return Array.from({ length }, (_, index) => viewAt(index));
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} would make ${length} arrays, and makes at most ${maxViews}.`,
    'Take them one at a time, with slice().',
  );
}

/** The implementation of `ComposedViews`. */
export const composedViews = {
  moveAxis(this: NDArray, source: Axes, destination: Axes): NDArray {
    const call = 'array.moveAxis';
    checkArray(call, this);
    const [from, to] = [listedAxes(call, source, this.ndim), listedAxes(call, destination, this.ndim)];
    if (from.length !== to.length) throw invalid(call, `a destination for each of ${showShape(from)}`, destination);
    const others = [...this.shape.keys()].filter((axis) => !from.includes(axis));
    return this.transpose(this.shape.map((_, place) => from[to.indexOf(place)] ?? (others.shift() as number)));
  },

  matrixTranspose(this: NDArray): NDArray {
    const call = 'array.matrixTranspose';
    checkArray(call, this);
    checkAxisCount(call, this, 2);
    return this.swapAxes(-2, -1);
  },

  split(this: NDArray, parts: number | readonly number[], options?: SplitOptions): NDArray[] {
    const call = 'array.split';
    const [axis, length] = beginCut(call, this, options);
    if (Array.isArray(parts) && Array.from(parts).every(Number.isInteger)) {
      return listOfViews(call, parts.length + 1, (at) =>
        sliceAlong(this, axis, [parts[at - 1] ?? 0, parts[at] ?? null]),
      );
    }
    if (typeof parts !== 'number' || !Number.isInteger(parts) || parts < 1) {
      throw invalid(call, 'a count of 1 or more parts, or a list of whole numbers to cut at', parts);
    }
    if (length % parts !== 0) {
      throw cudaError(
        'CU_SHAPE_MISMATCH',
        `${call} cannot cut axis ${axis} of shape ${showShape(this.shape)} into ${parts} equal parts.`,
        'For unequal parts, give a list of the positions to cut at.',
      );
    }
    const step = length / parts;
    return listOfViews(call, parts, (at) => sliceAlong(this, axis, [at * step, (at + 1) * step]));
  },

  unstack(this: NDArray, options?: SplitOptions): NDArray[] {
    const call = 'array.unstack';
    const [axis, length] = beginCut(call, this, options);
    return listOfViews(call, length, (at) => sliceAlong(this, axis, at));
  },
};

/** The shape that all of these broadcast to. */
export function broadcastShapes(...shapes: readonly ShapeLike[]): Shape {
  const call = 'cu.broadcastShapes';
  return commonShape(
    call,
    shapes.map((shape) => shapeOf(call, shape)),
  );
}

/** A view of each array, in the shape that they all broadcast to. */
export function broadcastArrays<const A extends readonly NDArray[]>(
  arrays: A,
  ...extra: []
): { -readonly [K in keyof A]: A[K] } {
  const call = 'cu.broadcastArrays';
  checkNoExtra(call, extra);
  if (!Array.isArray(arrays)) throw invalid(call, 'a list of arrays', arrays);
  for (const x of arrays) checkArray(call, x);
  const shape = commonShape(
    call,
    arrays.map((x) => x.shape),
  );
  return arrays.map((x) => x.broadcastTo(shape)) as { -readonly [K in keyof A]: A[K] };
}
