// The ways to make a matrix from arrays. Each waits for the device, to check the positions and to count the entries.

import type { DType, NDArray } from '@cu/array';
import { checkArray, checkNoExtra, checkVector, composeAsync, showShape } from '@cu/array/internal';
import { checkOptions, checkSignal, cudaError, invalid } from '@cu/base';
import type { StreamOptions, WaitOptions } from '@cu/context';
import { assemble, assembleRows, type Build, checkPositions, type Positions } from './entries.ts';
import { CsrMatrix, checkCapacity, type MatrixShape } from './matrix.ts';
import { inRange, partsOf } from './parts.ts';

/**
 * How to make a matrix from its entries.
 *
 * Positions are arrays of any integer type, in any order, and values have any type. Repeated entries are summed, in an
 * order that is the same on every run. A zero that is given, or that a sum comes to, is stored. A position outside the
 * shape is `CU_INDEX_OUT_OF_RANGE`.
 *
 * Each call takes `stream` and `signal`, and copies the values that its arguments have at the call. It waits for the
 * device, so it cannot be captured in a graph. The longer side of a matrix and its number of entries must together be
 * under 2^31 - 1.
 */
export interface BuildOptions extends StreamOptions, WaitOptions {
  /** The counts of rows and of columns. The default is the least that holds the entries. */
  readonly shape?: readonly number[];
}

/** Whether `shape` is two lengths. */
export function isMatrixShape(shape: unknown): shape is MatrixShape {
  return Array.isArray(shape) && shape.length === 2 && [...shape].every((n) => Number.isInteger(n) && n >= 0);
}

function begin(call: string, options: BuildOptions | undefined, extra: readonly unknown[]): Build {
  checkNoExtra(call, extra);
  checkOptions(call, options, ['shape', 'stream', 'signal']);
  const { shape, signal } = options ?? {};
  checkSignal(call, signal);
  if (shape !== undefined && !isMatrixShape(shape)) throw invalid(call, '[rows, columns] for "shape"', shape);
  return { call, shape: shape && [...shape], signal };
}

/** The matrix with `values[i]` in row `rows[i]` and column `columns[i]`. Repeated entries are summed, in a fixed order. */
export async function fromCoordinates<D extends DType>(
  rows: Positions,
  columns: Positions,
  values: NDArray<D>,
  options?: BuildOptions,
  ...extra: []
): Promise<CsrMatrix<D>> {
  const call = 'sparse.fromCoordinates';
  const build = begin(call, options, extra);
  checkVector(call, 'values', values);
  checkPositions(call, 'rows', rows, values.size);
  checkPositions(call, 'columns', columns, values.size);
  return composeAsync(call, [rows, columns, values], options, () => assemble(build, rows, columns, values));
}

/** The matrix whose row `i` has the entries from `indptr[i]` up to `indptr[i + 1]`, in any order. The arrays are copied. */
export async function fromCsr<D extends DType>(
  indptr: Positions,
  indices: Positions,
  data: NDArray<D>,
  options: BuildOptions & { readonly shape: readonly number[] },
  ...extra: []
): Promise<CsrMatrix<D>> {
  const call = 'sparse.fromCsr';
  const build = begin(call, options, extra);
  const { shape } = build;
  if (!shape) throw invalid(call, 'the option { shape: [rows, columns] }', options);
  checkVector(call, 'data', data);
  checkPositions(call, 'indices', indices, data.size);
  checkPositions(call, 'indptr', indptr, shape[0] + 1);
  return composeAsync(call, [indptr, indices, data], options, () => assembleRows(build, shape, indptr, indices, data));
}

/** The matrix of the elements of `x` that are not zero. A NaN is one of them. */
export async function fromDense<D extends DType>(
  x: NDArray<D>,
  options?: StreamOptions & WaitOptions,
  ...extra: []
): Promise<CsrMatrix<D>> {
  const call = 'sparse.fromDense';
  checkOptions(call, options, ['stream', 'signal']);
  const { signal } = begin(call, options, extra);
  checkArray(call, x);
  const { shape } = x;
  if (!isMatrixShape(shape)) {
    throw cudaError('CU_SHAPE_MISMATCH', `${call} needs an array with two axes, and was given ${showShape(shape)}.`);
  }
  checkCapacity(call, shape, 0);
  return composeAsync(call, [x], options, async () => {
    // A scope puts this copy off, so it is mostly never made.
    const values = x.copy();
    const [rows, columns] = (await x.nonzero({ dtype: 'int32', signal })) as [NDArray<'int32'>, NDArray<'int32'>];
    checkCapacity(call, shape, rows.size);
    const data = values.take(rows.astype('int64').mul(BigInt(shape[1])).add(columns), inRange);
    return CsrMatrix.of(shape, partsOf(shape[0], rows, columns, data));
  });
}
