import { checkDType, checkOptions, cudaError, type DType, dtypes, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import type { StreamState } from '@cu/context/internal';
import { conversion } from '../codegen/formula.ts';
import { checkArray } from '../core/checks.ts';
import { chooseStream } from '../core/choose-stream.ts';
import { formOf } from '../core/forms.ts';
import type { Form } from '../core/layout.ts';
import {
  axesOf,
  axisOf,
  broadcastStrides,
  canBroadcast,
  type Layout,
  listedAxes,
  permuted,
  type Shape,
  type ShapeLike,
  shapeOf,
  showShape,
} from '../core/layout.ts';
import { type NDArray, viewIn, viewOf } from '../core/ndarray.ts';
import { type Index, reshaped, resolveShape, sliced } from '../core/slicing.ts';
import { perform } from '../lazy/perform.ts';
import { mapCall } from '../schedule/immediate.ts';

type Axes = number | readonly number[];

/** The methods of an array that give another on the same memory. A view keeps that memory until it is disposed itself. */
export interface Views<D extends DType> {
  /** NumPy's `x[1, 2:8:2, ..., None]` is `x.slice(1, [2, 8, 2], '...', null)`. */
  slice(...indices: Index[]): NDArray<D>;
  /** The elements in another shape, of which one length may be -1. It is a copy only if no strides can give that. */
  reshape(shape: ShapeLike, options?: StreamOptions): NDArray<D>;
  /** The elements along one axis, contiguous. It is a copy unless they are contiguous already. */
  ravel(options?: StreamOptions): NDArray<D>;
  /** The axes in another order, by default reversed. */
  transpose(axes?: readonly number[]): NDArray<D>;
  /** A new view with the axes reversed. */
  readonly T: NDArray<D>;
  /** Two axes exchanged. */
  swapAxes(a: number, b: number): NDArray<D>;
  /** The elements repeated to fill `shape`. Such a view cannot be written to. */
  broadcastTo(shape: ShapeLike): NDArray<D>;
  /** The elements backwards along these axes, by default all. */
  flip(axis?: Axes): NDArray<D>;
  /** Without these axes of length 1, by default all such. */
  squeeze(axis?: Axes): NDArray<D>;
  /** With new axes of length 1, at these positions of the result. */
  expandDims(axis: Axes): NDArray<D>;
  /**
   * The same bytes as another type. If that has another size, the last axis must be contiguous, and its length changes.
   *
   * Elements must stay aligned to their size.
   */
  view<E extends DType>(dtype: E): NDArray<E>;
}

function reinterpreted(call: string, x: NDArray, dtype: DType): Layout {
  const { bytes } = dtypes[dtype];
  const ratio = dtypes[x.dtype].bytes / bytes;
  if (ratio === 1) return x;
  const refusal = `${call} cannot read ${x.dtype} of shape ${showShape(x.shape)} as ${dtype}.`;
  const length = (x.shape.at(-1) ?? Number.NaN) * ratio;
  if (!Number.isInteger(length)) {
    const need = x.ndim === 0 ? 'an axis: call reshape(1) first' : `a last axis whose bytes are a multiple of ${bytes}`;
    throw cudaError('CU_SHAPE_MISMATCH', refusal, `It needs ${need}.`);
  }
  const shape = x.shape.with(-1, length);
  if (x.size === 0) return { shape, strides: shape.map(() => 1), offset: 0 };
  const strides = x.strides.map((stride, axis) => (x.shape[axis] === 1 ? 0 : stride * ratio)).with(-1, 1);
  const offset = x.offset * ratio;
  const isAligned =
    (x.lazy !== undefined || x.misalignment % bytes === 0) && [offset, ...strides].every(Number.isInteger);
  if (isAligned && (x.shape.at(-1) === 1 || x.strides.at(-1) === 1)) return { shape, strides, offset };
  throw cudaError(
    'CU_NOT_CONTIGUOUS',
    refusal,
    `Each row must be contiguous, and start at a multiple of ${bytes} bytes. Call copy() first.`,
  );
}

/** The implementation of `Views`. */
export const views = {
  slice(this: NDArray, ...indices: Index[]): NDArray {
    const call = 'array.slice';
    checkArray(call, this);
    return viewOf(this, sliced(call, this, indices));
  },

  reshape(this: NDArray, given: ShapeLike, options?: StreamOptions): NDArray {
    const call = 'array.reshape';
    if (typeof options === 'number') throw invalid(call, 'the shape as one list, such as [2, 3]', options);
    checkOptions(call, options, ['stream']);
    const stream = chooseStream(call, [this], options);
    const shape = resolveShape(call, this.shape, given);
    const layout = reshaped(this, shape);
    return layout ? viewOf(this, layout) : copyInShape(stream, this, shape);
  },

  ravel(this: NDArray, options?: StreamOptions): NDArray {
    const call = 'array.ravel';
    checkOptions(call, options, ['stream']);
    const stream = chooseStream(call, [this], options);
    const shape = [this.size];
    return this.isContiguous
      ? viewOf(this, { shape, strides: [1], offset: this.offset })
      : copyInShape(stream, this, shape);
  },

  transpose(this: NDArray, axes?: readonly number[]): NDArray {
    const call = 'array.transpose';
    checkArray(call, this);
    const { ndim } = this;
    if (axes === undefined) return viewIn(this, transposed(this.form));
    const order = Array.isArray(axes) ? listedAxes(call, axes, ndim) : undefined;
    if (order?.length !== ndim) {
      throw invalid(call, `a list of all the axes of shape ${showShape(this.shape)}`, axes);
    }
    return viewOf(this, permuted(this, order));
  },

  swapAxes(this: NDArray, a: number, b: number): NDArray {
    const call = 'array.swapAxes';
    checkArray(call, this);
    const [one, other] = [axisOf(call, a, this.ndim), axisOf(call, b, this.ndim)];
    return viewOf(this, permuted(this, [...this.shape.keys()].with(one, other).with(other, one)));
  },

  broadcastTo(this: NDArray, given: ShapeLike): NDArray {
    const call = 'array.broadcastTo';
    checkArray(call, this);
    const shape = shapeOf(call, given);
    if (canBroadcast(this.shape, shape)) {
      return viewOf(this, { shape, strides: broadcastStrides(this, shape), offset: this.offset });
    }
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} cannot broadcast the shape ${showShape(this.shape)} to ${showShape(shape)}.`,
      "Counting from the last axis, each of the array's lengths must be the new one, or 1.",
    );
  },

  flip(this: NDArray, axis?: Axes): NDArray {
    const call = 'array.flip';
    checkArray(call, this);
    const axes = axesOf(call, axis, this.ndim);
    const indices = this.shape.map((_, each): Index => (axes.includes(each) ? [null, null, -1] : []));
    return viewOf(this, sliced(call, this, indices));
  },

  squeeze(this: NDArray, axis?: Axes): NDArray {
    const call = 'array.squeeze';
    checkArray(call, this);
    const { shape } = this;
    const axes = axesOf(call, axis, this.ndim);
    const long = axes.find((each) => shape[each] !== 1);
    if (axis !== undefined && long !== undefined) {
      throw cudaError(
        'CU_SHAPE_MISMATCH',
        `${call} cannot drop axis ${long} of shape ${showShape(shape)}: it is not 1.`,
      );
    }
    const kept = [...shape.keys()].filter((each) => shape[each] !== 1 || !axes.includes(each));
    return viewOf(this, permuted(this, kept));
  },

  expandDims(this: NDArray, axis: Axes): NDArray {
    const call = 'array.expandDims';
    checkArray(call, this);
    const added = Array.isArray(axis) ? axis : [axis];
    const length = this.ndim + added.length;
    const axes = axesOf(call, added, length);
    const indices = Array.from({ length }, (_, each): Index => (axes.includes(each) ? null : []));
    return viewOf(this, sliced(call, this, indices));
  },

  view(this: NDArray, dtype: DType): NDArray {
    const call = 'array.view';
    checkArray(call, this);
    checkDType(call, dtype);
    return viewOf(this, reinterpreted(call, this, dtype), dtype);
  },
};

/** A program transposes the same few forms again and again, as in `matmul(x, w.T)`. */
const transposes = new WeakMap<Form, Form>();

function transposed(form: Form): Form {
  if (!transposes.has(form)) transposes.set(form, formOf(permuted(form, [...form.shape.keys()].reverse()), form.dtype));
  return transposes.get(form) as Form;
}

function copyInShape(stream: StreamState, x: NDArray, shape: Shape): NDArray {
  using copy = perform(stream, mapCall('copy', conversion([x.dtype]), x.shape, [x]), x.shape)[0] as NDArray;
  return viewOf(copy, reshaped(copy, shape) as Layout);
}
