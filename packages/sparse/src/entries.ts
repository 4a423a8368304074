// From entries in any order to a matrix. These run in a scope, and take their arguments' values before they first wait.

import * as cu from '@cu/array';
import { checkVector, chooseStream, computeAll, replayed, showShape } from '@cu/array/internal';
import { cudaError, isInteger } from '@cu/base';
import { sumRuns } from './kernels/launch.ts';
import { rowsOf } from './kernels/search.ts';
import { cutIntoTiles } from './kernels/tiles.ts';
import { CsrMatrix, checkCapacity, type MatrixShape } from './matrix.ts';
import { inRange, partsOf, sortedWithOrder } from './parts.ts';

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

/** Runs the work between two waits as `replayed` does, so `fn` may depend on nothing but `args`. */
function stage<T>(name: string, args: readonly unknown[], fn: () => T): T {
  return replayed(name, chooseStream(name, args), args, fn);
}

/** Several numbers as one array, which takes one wait to read. */
function together(scalars: readonly cu.NDArray[]): cu.NDArray<'float64'> {
  return cu.stack(scalars.map((x) => x.astype('float64')));
}

const extremesOf = (x: Positions): cu.NDArray[] => (x.size === 0 ? [] : [x.min(), x.max()]);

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
  const { call, signal } = build;
  const { rows, columns, values, facts } = stage('sparse entries', [givenRows, givenColumns, givenValues], () => {
    const [rows, columns] = [givenRows.astype('int32'), givenColumns.astype('int32')];
    const isNext = later(rows)
      .eq(earlier(rows))
      .logicalAnd(later(columns).gt(earlier(columns)));
    const isInOrder = later(rows).gt(earlier(rows)).logicalOr(isNext).all();
    const facts = together([isInOrder, ...extremesOf(givenRows), ...extremesOf(givenColumns)]);
    return { rows, columns, values: givenValues.copy() as cu.NDArray<D>, facts };
  });
  const [isSorted, ...found] = await facts.data({ signal });
  const shape = [lengthOf(build, 0, found), lengthOf(build, 1, found.slice(2))] as const;
  checkCapacity(call, shape, values.size);
  if (isSorted) return CsrMatrix.of(shape, partsOf(shape[0], rows, columns, values));

  const width = BigInt(shape[1]);
  const { keys, sorted, isBoundary } = stage('sparse sort', [rows, columns, values, shape], () => {
    // The sort takes a pass for each byte of a key. It is stable, so repeated entries stay in the order that they came in.
    const keyType = shape[0] * shape[1] <= 2 ** 32 ? 'uint32' : 'uint64';
    const unsorted = rows.astype(keyType).mul(width).add(columns.astype(keyType));
    // A product past 2^53 is rounded, perhaps down.
    const { keys, order } = sortedWithOrder(unsorted, shape[0] * shape[1] > 2 ** 53 ? 2 ** 64 : shape[0] * shape[1]);
    const ends = cu.ones([1], 'bool', { context: values.context });
    const isBoundary = cu.concatenate([ends, later(keys).ne(earlier(keys)), ends]);
    return { keys, sorted: values.take(order, inRange), isBoundary };
  });
  const [starts] = (await isBoundary.nonzero({ dtype: 'int32', signal })) as [cu.NDArray<'int32'>];
  const parts = stage('sparse sum', [keys, sorted, starts, shape], () => {
    const hasRepeats = starts.size <= sorted.size;
    const distinct = hasRepeats ? keys.take(earlier(starts), inRange) : keys;
    const [row, column] = [distinct.floorDiv(width).astype('int32'), distinct.mod(width).astype('int32')];
    computeAll([row, column]);
    return partsOf(shape[0], row, column, hasRepeats ? (sumRuns(sorted, starts) as cu.NDArray<D>) : sorted);
  });
  return CsrMatrix.of(shape, parts);
}

/** As `assemble`, for compressed rows. Those that are in order, as most are, are only copied. */
export async function assembleRows<D extends cu.DType>(
  build: Build,
  shape: MatrixShape,
  givenStarts: Positions,
  givenColumns: Positions,
  values: cu.NDArray<D>,
): Promise<CsrMatrix<D>> {
  const { call, signal } = build;
  const entryCount = values.size;
  checkCapacity(call, shape, entryCount);
  const { facts, ...parts } = stage('sparse rows', [givenStarts, givenColumns, values], () => {
    const [indptr, indices, data] = [givenStarts.astype('int32'), givenColumns.astype('int32'), values.copy()];
    const facts = together([...factsOf(givenStarts), fallsInRows(indptr, indices), ...extremesOf(givenColumns)]);
    computeAll([indptr, indices, data, facts]);
    return { data: data as cu.NDArray<D>, indices, ...cutIntoTiles(indptr, entryCount), facts };
  });
  const [falls, ...found] = checkStarts(call, await facts.data({ signal }), entryCount);
  lengthOf(build, 1, found);
  if (falls === 0) return CsrMatrix.of(shape, parts);
  return assemble(build, rowsOf(parts.indptr, entryCount), parts.indices, parts.data);
}

/** The row of each of `entryCount` entries, once `indptr` is known to be valid for them. */
export async function expandRows({ call, signal }: Build, indptr: Positions, entryCount: number): Promise<Positions> {
  checkCapacity(call, [indptr.size - 1, 0], entryCount);
  const starts = indptr.astype('int32');
  checkStarts(call, await together(factsOf(indptr)).data({ signal }), entryCount);
  return rowsOf(starts, entryCount);
}

/** What `checkStarts` needs to know of an `indptr`. */
function factsOf(indptr: Positions): cu.NDArray[] {
  return [indptr.slice(0), indptr.slice(-1), later(indptr).ge(earlier(indptr)).all()];
}

/** Checks the numbers that `factsOf` gave, and returns those after them. */
function checkStarts(call: string, [first, last, isRising, ...others]: Float64Array, entryCount: number): number[] {
  if (first === 0 && last === entryCount && isRising) return others;
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} needs an indptr that goes from 0 to the number of entries, ${entryCount}, and never falls.`,
    isRising ? `It goes from ${first} to ${last}.` : 'It falls.',
  );
}

/** How many entries have a column that is not after that of the entry before them in their row. */
function fallsInRows(indptr: cu.NDArray<'int32'>, columns: cu.NDArray<'int32'>): cu.NDArray {
  const everywhere = later(columns).le(earlier(columns)).sum();
  if (columns.size === 0) return everywhere;
  const starts = earlier(indptr);
  const followsAnother = starts.gt(0).logicalAnd(starts.lt(later(indptr)));
  const isFall = columns.take(starts, inRange).le(columns.take(starts.sub(1), inRange));
  return everywhere.sub(followsAnother.logicalAnd(isFall).sum());
}
