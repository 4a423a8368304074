// Copies in which an array, or each of its elements, comes several times.

import { cudaError, type DType, invalid, isInteger } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import type { StreamState } from '@cu/context/internal';
import type { IntegerType } from '@cu/kernel';
import { foundLate } from '../../codegen/device-check.ts';
import type { IndexDType } from '../../core/dtype.ts';
import { flatten } from '../../core/host-items.ts';
import { axisOf, broadcastStrides, type Shape, shapeOf, showShape } from '../../core/layout.ts';
import { isNDArray, type NDArray, viewOf } from '../../core/ndarray.ts';
import { Temporaries } from '../../schedule/temporaries.ts';
import { empty, zeros } from '../creation/filled.ts';
import { array } from '../creation/upload.ts';
import { where } from '../elementwise/methods.ts';
import { refuseNegative } from '../elementwise/negative.ts';
import { scan } from '../scan/user.ts';
import { checkCount, compose, indexTypeFor, positions } from './compose.ts';

/** How elements are repeated. */
export interface RepeatOptions extends StreamOptions {
  /** Without it, the elements are taken in C order, and the result has one axis. */
  readonly axis?: number;
  /** The length of the result's axis. Counts on the device need it, so that the call does not have to wait for their sum. */
  readonly total?: number;
}

/** The methods that repeat. */
export interface Repeating<D extends DType> {
  /**
   * Each element `counts` times in a row: one count for all, or one for each position along the axis.
   *
   * Several counts are a list, a typed array, or an array of integers.
   * For an array, give the sum of the counts as `total`, since the result's shape must be known at the call. If a count
   * is negative or the counts do not sum to `total`, each read of the result throws `CU_INVALID_ARGUMENT`.
   *
   * With a count for each position, it is not fused in a scope.
   */
  repeat(counts: number | ArrayLike<number> | NDArray<IntegerType>, options?: RepeatOptions): NDArray<D>;
  /** The whole array, `counts` times along each axis. The counts are for the last axes, and may add axes. */
  tile(counts: number | readonly number[], options?: StreamOptions): NDArray<D>;
}

const repeatCall = 'array.repeat';

/** A copy in `shape` of the elements of `x` that these axes go through. */
function copyThrough(x: NDArray, shape: Shape, axes: readonly (readonly [length: number, stride: number])[]): NDArray {
  if (shape.includes(0)) return empty(shape, x.dtype, { context: x.context });
  const long = axes.filter(([length]) => length > 1);
  const layout = { shape: long.map(([length]) => length), strides: long.map(([, stride]) => stride), offset: x.offset };
  return viewOf(x, layout).copy().reshape(shape);
}

function repeatEvenly(x: NDArray, axis: number, count: number): NDArray {
  const shape = shapeOf(repeatCall, x.shape.with(axis, (x.shape[axis] as number) * count));
  const axes = x.shape.map((length, each) => [length, x.strides[each] as number] as const);
  return copyThrough(x, shape, axes.toSpliced(axis + 1, 0, [count, 0]));
}

const newRunningMax = (dtype: 'int32') => scan({ dtype, identity: 0, combine: (a, b) => a.max(b) });
const runningMaxima: Partial<Record<IndexDType, ReturnType<typeof newRunningMax>>> = {};

/** `counts` has one for each position along the axis. If they are wrong, the kernels still stay in bounds. */
function repeatUnevenly(x: NDArray, axis: number, counts: NDArray, total: number): NDArray {
  const dtype = indexTypeFor(counts.size);
  runningMaxima[dtype] ??= newRunningMax(dtype as 'int32');
  // Each position is put at the start of its run. Empty runs start where the next does, and `put` keeps the last.
  const starts = counts.cumsum().sub(counts) as NDArray<'int64'>;
  const marks = zeros(total + 1, dtype, { context: x.context });
  marks.put(starts, positions(x, 0, counts.size, dtype), { mode: 'clip' });
  return x.take(runningMaxima[dtype](marks.slice([0, total])), { axis, mode: 'clip' });
}

/** Up to this many positions of a result, the host finds where each comes from sooner than kernels can be launched. */
const maxHostIndices = 2 ** 15;

function sourcesOf(counts: readonly number[], total: number): Int32Array {
  const sources = new Int32Array(total);
  for (let source = 0, end = 0; end < total; source++) {
    for (let left = counts[source] as number; left > 0; left--) sources[end++] = source;
  }
  return sources;
}

/** Counts from the host, checked. */
function hostCounts(given: unknown): { shape: Shape; counts: number[] } {
  const { shape, items } = flatten(repeatCall, given);
  const counts: number[] = [];
  for (let index = 0; index < items.length; index++) {
    const count = typeof items[index] === 'bigint' ? Number(items[index]) : items[index];
    checkCount(repeatCall, 'a count', count);
    counts.push(count);
  }
  return { shape, counts };
}

/** Counts on the device as `int64`, with an error for each read if they are wrong. */
function deviceCounts(stream: StreamState, given: NDArray, length: number, total: number): NDArray {
  const counts = given.astype('int64').broadcastTo(length);
  const areRight = counts.sum().eq(total).logicalAnd(counts.le(total));
  const problem = `${repeatCall} was given counts that are negative, or whose sum is not the "total" of ${total}.`;
  return refuseNegative('check_counts', stream, where(areRight, counts, -1), () =>
    cudaError('CU_INVALID_ARGUMENT', problem, foundLate),
  );
}

function checkCountsFit(shape: Shape, length: number): void {
  if (shape.length <= 1 && [1, length].includes(shape[0] ?? 1)) return;
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${repeatCall} cannot use counts of shape ${showShape(shape)} for an axis of length ${length}.`,
    'Give one count, or one for each position.',
  );
}

function checkTotal(total: number | undefined, sum: number): void {
  if (total !== undefined && total !== sum)
    throw invalid(repeatCall, `the sum of the counts, ${sum}, for "total"`, total);
}

function repeat(stream: StreamState, x: NDArray, axis: number, given: unknown, total: number | undefined): NDArray {
  const length = x.shape[axis] as number;
  if (!isNDArray(given)) {
    const { shape, counts } = hostCounts(given);
    checkCountsFit(shape, length);
    const sum = counts.reduce((a, b) => a + b, 0) * (counts.length === 1 ? length : 1);
    checkTotal(total, sum);
    if (counts.length <= 1) return repeatEvenly(x, axis, counts[0] ?? 0);
    shapeOf(repeatCall, x.shape.with(axis, sum));
    if (sum > maxHostIndices) return repeatUnevenly(x, axis, array(counts, 'int64', { context: x.context }), sum);
    using temporaries = new Temporaries(stream);
    return x.take(temporaries.uploadData(sourcesOf(counts, sum), 'int32'), { axis, mode: 'clip' });
  }
  if (!isInteger(given.dtype)) {
    const problem = `${repeatCall} needs integers for counts, and was given an array of ${given.dtype}.`;
    throw cudaError('CU_WRONG_DTYPE', problem, "Convert it with astype('int64').");
  }
  checkCountsFit(given.shape, length);
  if (total === undefined) {
    const remedy = "Where it is not known, use { total: await counts.sum().item({ as: 'number' }) }.";
    throw invalid(repeatCall, 'the length of the result as "total", for counts on the device', total, remedy);
  }
  checkCount(repeatCall, '"total"', total);
  shapeOf(repeatCall, x.shape.with(axis, total));
  if (length > 0) return repeatUnevenly(x, axis, deviceCounts(stream, given, length, total), total);
  checkTotal(total, 0);
  return x.copy();
}

/** The implementation of `Repeating`. */
export const repeating = {
  repeat(this: NDArray, counts: unknown, options?: RepeatOptions): NDArray {
    return compose(repeatCall, [this, counts], options, ['axis', 'total'], (stream) => {
      const { axis = 0, total } = options ?? {};
      const x = options?.axis === undefined || this.ndim === 0 ? this.reshape(this.size) : this;
      return repeat(stream, x, axisOf(repeatCall, axis, x.ndim), counts, total);
    });
  },

  tile(this: NDArray, given: number | readonly number[], options?: StreamOptions): NDArray {
    const call = 'array.tile';
    return compose(call, [this, given], options, [], () => {
      const listed = [given].flat();
      for (const count of listed) checkCount(call, 'a count', count);
      const ndim = Math.max(this.ndim, listed.length);
      const extended = (some: Shape): Shape => [...new Array<number>(ndim - some.length).fill(1), ...some];
      const [lengths, counts] = [extended(this.shape), extended(listed)];
      const strides = broadcastStrides(this, lengths);
      const shape = lengths.map((length, axis) => length * (counts[axis] as number));
      const axes = lengths.flatMap((length, axis) => [
        [counts[axis] as number, 0] as const,
        [length, strides[axis] as number] as const,
      ]);
      return copyThrough(this, shapeOf(call, shape), axes);
    });
  },
};
