// Checks of the arrays that a call is given.

import { type CudaError, checkFlag, cudaError, type DType, dtypes, invalid, tokenType } from '@cu/base';
import { holdKey, shareOf } from '@cu/context/internal';
import { pick, type Shape, sameShape, showShape } from './layout.ts';
import { isNDArray, type NDArray } from './ndarray.ts';
import { overlapsItself } from './overlap.ts';
import { castsSameKind } from './promotion.ts';

/** Throws unless `value` is an array that can be used. */
export function checkArray(call: string, value: unknown): asserts value is NDArray {
  if (!isNDArray(value)) throw notAnArray(call, value);
  checkUsable(call, value);
}

/** Throws unless `x`, which messages call `what`, is an array of one axis, and that has `length` if one is given. */
export function checkVector(call: string, what: string, x: unknown, length?: number): asserts x is NDArray {
  checkArray(call, x);
  if (x.ndim === 1 && x.size === (length ?? x.size)) return;
  const need = length === undefined ? 'one axis' : `the shape [${length}]`;
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} needs ${need} for ${what}, and was given the shape ${showShape(x.shape)}.`,
  );
}

/** An option that is true or false. */
export function flagOf(call: string, key: string, value: unknown, byDefault = false): boolean {
  if (value === undefined) return byDefault;
  checkFlag(call, key, value);
  return value;
}

/** Throws if `x` has ended. */
export function checkUsable(call: string, x: NDArray): void {
  if (!x.disposed) return;
  const { ended } = x[holdKey];
  if (ended !== 'disposed') shareOf(x);
  throw cudaError(
    'CU_DISPOSED',
    `${call} cannot use an array that has been disposed (${x.dtype}, shape ${showShape(x.shape)}).`,
    ...howDisposed(x),
  );
}

const maxSourceLength = 100;

function howDisposed({ scope }: NDArray): string[] {
  if (!scope?.source) {
    return ['That was by its dispose(), or by a `using` declaration at the end of its block, and not by a cu.scope.'];
  }
  const source = scope.source.replace(/\s+/g, ' ');
  return [
    `It ended with the cu.scope of ${source.length > maxSourceLength ? `${source.slice(0, maxSourceLength)} ...` : source}`,
    'To use it after that scope, return it from there, or give it to cu.keep.',
  ];
}

/** Throws if several elements of `x` are one in memory, as in a broadcast view. */
export function checkWritable(call: string, x: NDArray): void {
  if (x.isContiguous || !overlapsItself(x)) return;
  const isBroadcast = x.strides.some((stride, axis) => stride === 0 && (x.shape[axis] as number) > 1);
  throw cudaError(
    'CU_READ_ONLY',
    `${call} cannot write to ${isBroadcast ? 'a broadcast view' : 'a view whose strides overlap'} (shape ${showShape(x.shape)}, strides ${showShape(x.strides)}).`,
    'Several of its elements are one in memory. Write to the array that it is a view of, or to a copy().',
  );
}

/** The error for an argument that should have been an array. */
export function notAnArray(call: string, value: unknown): CudaError {
  const remedy = tokenType(value)
    ? 'Call NDArray.adopt(token) first, and pass what that returns.'
    : 'Make one with cu.array(values), or cu.wrap(buffer).';
  return invalid(call, 'an NDArray', value, remedy);
}

/** Throws unless `out` can take a result of this shape and dtype. */
export function checkOut(call: string, out: NDArray, shape: Shape, dtype: DType): void {
  checkArray(call, out);
  checkWritable(call, out);
  if (!sameShape(out.shape, shape)) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} has a result of shape ${showShape(shape)}, and "out" has the shape ${showShape(out.shape)}.`,
    );
  }
  if (!castsSameKind(dtype, out.dtype)) {
    throw cudaError(
      'CU_WRONG_DTYPE',
      `${call} cannot store its ${dtype} result in an "out" of ${out.dtype}.`,
      'Convert the result with astype().',
    );
  }
}

/** The error for several results that would be written to the same memory. */
export function outsOverlap(call: string): CudaError {
  return cudaError('CU_INVALID_ARGUMENT', `${call} cannot write two results to arrays that overlap.`);
}

/** Throws if any is complex. */
export function checkReal(call: string, ...arrays: readonly NDArray[]): void {
  const complex = arrays.find(({ dtype }) => dtypes[dtype].kind === 'complex');
  if (!complex) return;
  throw cudaError('CU_WRONG_DTYPE', `${call} is not defined for ${complex.dtype}.`, 'Take real() or abs() first.');
}

/** Throws if these axes of `shape` have no elements. */
export function checkNotEmpty(call: string, shape: Shape, axes: readonly number[]): void {
  if (!pick(shape, axes).includes(0)) return;
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} has no answer for no elements, and axes ${showShape(axes)} of shape ${showShape(shape)} have none.`,
  );
}
