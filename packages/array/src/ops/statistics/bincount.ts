// How often each whole number occurs, or the sum of the weights that go with it.

import { cudaError, type DType, dtypes, invalid } from '@cu/base';
import type { IntegerType } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { Addressing } from '../../codegen/addressing.ts';
import { CheckArgument, foundLate } from '../../codegen/device-check.ts';
import { counting, countOf } from '../../codegen/tally/table.ts';
import { checkReal } from '../../core/checks.ts';
import { shapeOf } from '../../core/layout.ts';
import { type NDArray, viewOf } from '../../core/ndarray.ts';
import { isWhole } from '../../core/promotion.ts';
import { paramGroup } from '../../schedule/grid-stride.ts';
import { tally } from '../../schedule/tally.ts';
import type { Temporaries } from '../../schedule/temporaries.ts';
import { type IndexReader, readIndices } from '../indexing/indices.ts';
import { scatter } from '../indexing/scatter.ts';
import { Targets } from '../indexing/targets.ts';

/** NumPy's `bincount`, with a length that is known. */
export function bincount(temporaries: Temporaries, x: NDArray, length: number, weights?: NDArray): NDArray {
  const call = 'array.bincount';
  if (!isWhole(x.dtype)) {
    const remedy = "Convert it with astype('int64'), or use histogram().";
    throw cudaError('CU_WRONG_DTYPE', `${call} needs integers, and was given an array of ${x.dtype}.`, remedy);
  }
  const least = Math.min(x.size, 1);
  if (!Number.isSafeInteger(length) || length < least) {
    const remedy = 'For as many bins as NumPy makes, pass Number(await x.max().item()) + 1.';
    throw invalid(call, `the count of bins, a whole number of at least ${least}`, length, remedy);
  }
  shapeOf(call, length);
  const bins = binNumbers(call, x.dtype === 'bool' ? temporaries.copy(x, 'uint8') : x, length);
  if (weights) return sumWeights(call, temporaries, bins, length, weights, 'float64');
  return asCounts(x.size === 0 ? temporaries.zeros([length], 'uint64') : countBins(temporaries, bins, length));
}

/** A tally's table, as the signed counts that users get. */
export function asCounts(table: NDArray): NDArray<'int64'> {
  return viewOf(table, table, 'int64');
}

/** Integers as indices into `length` bins. Unlike other indices, a negative one is out of range. */
export function binNumbers(call: string, array: NDArray, length: number): IndexReader {
  const check = binCheck(call, dtypes[array.dtype].kind === 'int', length);
  return {
    ...paramGroup([`const ${array.dtype as IntegerType}*`, 'uint64', 'uint64*'], [array, length, check], 'bins'),
    array,
    read: (params, body) => readIndices('raise', params, body, (bin) => bin.to('int64').to('uint64')),
  };
}

function binCheck(call: string, isSigned: boolean, length: number): CheckArgument {
  return new CheckArgument((bits) =>
    cudaError(
      'CU_INDEX_OUT_OF_RANGE',
      `${call} was given the value ${isSigned ? BigInt.asIntN(64, bits) : bits}, and its bins are for 0 to ${length - 1}.`,
      foundLate,
      'Ask for more bins, or clip() the values.',
    ),
  );
}

/** The sum of the weights of each bin. They broadcast to the shape of `bins`. */
export function sumWeights(
  call: string,
  temporaries: Temporaries,
  bins: IndexReader,
  length: number,
  weights: NDArray,
  dtype: DType,
): NDArray {
  checkReal(call, weights);
  const sums = temporaries.zeros([length], dtype);
  const targets = Targets.ofSlices(call, sums, bins, [0, 1], weights);
  if (targets.count > 0) scatter(temporaries, sums, targets, weights, 'add');
  return viewOf(sums, sums);
}

function countBins(temporaries: Temporaries, bins: IndexReader, length: number): NDArray {
  const addressing = Addressing.of(bins.array);
  return tally(temporaries, {
    name: 'bincount',
    count: bins.array.size,
    indexType: addressing.indexType,
    rule: counting,
    dtype: 'uint64',
    slotCount: length,
    depth: 8,
    perMultiprocessor: 1,
    groups: { bins, addressing },
    trace(params, each) {
      bins.read(params.bins, (binAt) =>
        each((position) => {
          const { index, isValid } = binAt(addressing.offsets(params.addressing, position)[0] as AnyValue);
          return () => countOf(index, isValid);
        }),
      );
    },
  });
}
