// Products of vectors and of tensors.

import { type NDArray, stack } from '@cu/array';
import { axisOf, broadcastShapes, converted, listedAxes, promote, showShape } from '@cu/array/internal';
import { type CudaError, cudaError, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { compose } from '../compose.ts';
import type { Promoting } from '../signatures.ts';
import { contract } from './contraction.ts';

type Axes = number | readonly number[];

/** The options of `tensordot`. */
export interface TensordotOptions extends StreamOptions {
  /** How many of the last axes of `a` are summed with the first of `b`, by default 2. Or the axes of each, paired in order. */
  readonly axes?: number | readonly [Axes, Axes];
}

/** The options of `cross`. */
export interface VectorOptions extends StreamOptions {
  /** The axis of each array that has the vectors, by default the last. The other axes are broadcast. */
  readonly axis?: number;
}

function mismatch(call: string, a: NDArray, b: NDArray, need: string): CudaError {
  return cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} cannot multiply the shapes ${showShape(a.shape)} and ${showShape(b.shape)}.`,
    need,
  );
}

function summedAxes(a: NDArray, b: NDArray, axes: NonNullable<TensordotOptions['axes']>): [number[], number[]] {
  const call = 'tensordot';
  if (typeof axes === 'number' && Number.isInteger(axes) && axes >= 0) {
    if (axes > Math.min(a.ndim, b.ndim)) throw mismatch(call, a, b, `Each needs ${axes} axes to sum over: see "axes".`);
    const first = Array.from({ length: axes }, (_, axis) => axis);
    return [first.map((axis) => axis + a.ndim - axes), first];
  }
  if (!Array.isArray(axes) || axes.length !== 2) throw invalid(call, 'a count, or two lists of axes, for "axes"', axes);
  return [listedAxes(call, axes[0], a.ndim), listedAxes(call, axes[1], b.ndim)];
}

/** The sum of products over some axes of each array. The result has the other axes of `a`, and then those of `b`. @function */
export const tensordot = ((a: NDArray, b: NDArray, options?: TensordotOptions) =>
  compose('tensordot', [a, b], [], options, ['axes'], () => {
    const [ofA, ofB] = summedAxes(a, b, options?.axes ?? 2);
    if (ofA.length !== ofB.length || ofA.some((axis, at) => a.shape[axis] !== b.shape[ofB[at] as number])) {
      throw mismatch('tensordot', a, b, `The axes ${showShape(ofA)} and ${showShape(ofB)} must have the same lengths.`);
    }
    const dtype = promote(a.dtype, b.dtype);
    const termOf = (x: NDArray, name: string, summed: number[]) => ({
      array: converted(x, dtype),
      labels: x.shape.map((_, axis) => (summed.includes(axis) ? `sum ${summed.indexOf(axis)}` : `${name} ${axis}`)),
    });
    const terms = [termOf(a, 'a', ofA), termOf(b, 'b', ofB)];
    return contract(
      terms,
      terms.flatMap(({ labels }) => labels).filter((label) => !label.startsWith('sum')),
    );
  })) as Promoting<TensordotOptions>;

/** The matrix of the products of each element of the vector `a` with each of the vector `b`. @function */
export const outer = ((a: NDArray, b: NDArray, options?: StreamOptions) =>
  compose('outer', [a, b], [], options, [], () => {
    if (a.ndim !== 1 || b.ndim !== 1)
      throw mismatch('outer', a, b, 'Each must have one axis: use ravel(), or tensordot.');
    return a.expandDims(1).mul(b);
  })) as Promoting;

/** Views of both arrays with their vectors along the last axis. */
function vectorsOf(call: string, a: NDArray, b: NDArray, axis: number): [NDArray, NDArray] {
  const [x, y] = [a, b].map((each) => each.moveAxis(axisOf(call, axis, each.ndim), -1)) as [NDArray, NDArray];
  if (x.shape.at(-1) !== y.shape.at(-1)) throw mismatch(call, a, b, `Their axes ${axis} must have the same length.`);
  broadcastShapes(call, [x.shape, y.shape]);
  return [x, y];
}

/** The cross products of vectors of three elements. @function */
export const cross = ((a: NDArray, b: NDArray, options?: VectorOptions) =>
  compose('cross', [a, b], [], options, ['axis'], () => {
    const axis = options?.axis ?? -1;
    const [x, y] = vectorsOf('cross', a, b, axis);
    if (x.shape.at(-1) !== 3) throw mismatch('cross', a, b, `Their axes ${axis} must have the length 3.`);
    const term = (i: number, j: number): NDArray => x.slice('...', i % 3).mul(y.slice('...', j % 3));
    return stack(
      [0, 1, 2].map((i) => term(i + 1, i + 2).sub(term(i + 2, i + 1))),
      { axis },
    );
  })) as Promoting<VectorOptions>;
