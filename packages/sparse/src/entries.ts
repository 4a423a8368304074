// From entries in any order to a matrix. These run in a scope, and take their arguments' values before they first wait.

import * as cu from '@cu/array';
import { checkVector, showShape } from '@cu/array/internal';
import { cudaError, isInteger } from '@cu/base';
import { sumRuns } from './kernels/launch.ts';
import { rowsOf } from './kernels/search.ts';
import { CsrMatrix, checkCapacity, type MatrixShape } from './matrix.ts';

/** Positions of any integer type. */
export type Positions = cu.NDArray<cu.IntegerType>;

/** What the steps of one call share. */
export interface Build {
  readonly call: string;
  /** Without it, the least that holds the entries. */
  readonly shape: MatrixShape | undefined;
  readonly signal: AbortSignal | undefined;
}

/** As `checkVector`, for integers. */
export function checkPositions(call: string, name: string, x: unknown, length?: number): asserts x is Positions {
  checkVector(call, name, x, length);
  if (isInteger(x.dtype)) return;
  const remedy = "Make them with cu.array(values, 'int32'), or convert them with astype().";
  throw cudaError('CU_WRONG_DTYPE', `${call} needs integers for ${name}, and was given ${x.dtype}.`, remedy);
}

/** Reads several numbers with one wait. */
async function readAll(scalars: readonly cu.NDArray[], signal: AbortSignal | undefined): Promise<number[]> {
  return [...(await cu.stack(scalars.map((x) => x.astype('float64'))).data({ signal }))];
}

const earlier = <D extends cu.DType>(x: cu.NDArray<D>): cu.NDArray<D> => x.slice([0, -1]);
const later = <D extends cu.DType>(x: cu.NDArray<D>): cu.NDArray<D> => x.slice([1]);

/** The length of an axis, given the least and the greatest of its positions. */
function lengthOf({ call, shape }: Build, axis: 0 | 1, [least = 0, greatest = -1]: readonly number[]): number {
  const length = shape?.[axis] ?? greatest + 1;
  if (least >= 0 && greatest < length) return length;
  throw cudaError(
    'CU_INDEX_OUT_OF_RANGE',
    `${call} was given an entry in ${axis === 0 ? 'row' : 'column'} ${least < 0 ? least : greatest}${shape ? `, and the shape is ${showShape(shape)}` : ''}.`,
    'Rows and columns are counted from 0, and cannot be negative.',
  );
}

/** Checks the entries, sorts them unless they are in order, and sums those that are repeated. */
export async function assemble<D extends cu.DType>(
  build: Build,
  givenRows: Positions,
  givenColumns: Positions,
  givenValues: cu.NDArray<D>,
): Promise<CsrMatrix<D>> {
  const [rows, columns, values] = [givenRows.astype('int32'), givenColumns.astype('int32'), givenValues.copy()];
  const isNext = later(rows)
    .eq(earlier(rows))
    .logicalAnd(later(columns).gt(earlier(columns)));
  const isInOrder = later(rows).gt(earlier(rows)).logicalOr(isNext).all();
  const extremes = values.size === 0 ? [] : [givenRows, givenColumns].flatMap((x) => [x.min(), x.max()]);
  const [isSorted, ...found] = await readAll([isInOrder, ...extremes], build.signal);
  const shape = [lengthOf(build, 0, found), lengthOf(build, 1, found.slice(2))] as const;
  checkCapacity(build.call, shape, values.size);
  if (isSorted) return CsrMatrix.fromSorted(shape, rows, columns, values as cu.NDArray<D>);

  // The sort takes a pass for each byte of a key. It is stable, so repeated entries stay in the order that they came in.
  const keyType = shape[0] * shape[1] <= 2 ** 32 ? 'uint32' : 'uint64';
  const unsorted = rows.astype(keyType).mul(BigInt(shape[1])).add(columns.astype(keyType));
  const order = unsorted.argsort({ dtype: 'int32' });
  const [keys, sorted] = [unsorted.take(order), values.take(order)];
  const ends = cu.ones([1], 'bool', { context: values.context });
  const isBoundary = cu.concatenate([ends, later(keys).ne(earlier(keys)), ends]);
  const [starts] = (await isBoundary.nonzero({ dtype: 'int32', signal: build.signal })) as [cu.NDArray<'int32'>];
  const data = starts.size > sorted.size ? sorted : sumRuns(sorted, starts);
  const distinct = keys.take(earlier(starts));
  const [row, column] = [distinct.floorDiv(BigInt(shape[1])), distinct.mod(BigInt(shape[1]))];
  return CsrMatrix.fromSorted(shape, row.astype('int32'), column.astype('int32'), data as cu.NDArray<D>);
}

/** The row of each of `entryCount` entries, once `indptr` is known to be valid for them. */
export async function expandRows({ call, signal }: Build, indptr: Positions, entryCount: number): Promise<Positions> {
  checkCapacity(call, [indptr.size - 1, 0], entryCount);
  const starts = indptr.astype('int32');
  const isRising = later(indptr).ge(earlier(indptr)).all();
  const [first, last, isValid] = await readAll([indptr.slice(0), indptr.slice(-1), isRising], signal);
  if (first === 0 && last === entryCount && isValid) return rowsOf(starts, entryCount);
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} needs an indptr that goes from 0 to the number of entries, ${entryCount}, and never falls.`,
    isValid ? `It goes from ${first} to ${last}.` : 'It falls.',
  );
}
