// The edges of a histogram's bins, and which bin a value is in.

import { cudaError, type DType, floatFormats, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { type ConstPointer, constant, select, type Value, variable, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { argumentCheck, reportBadValue } from '../../codegen/device-check.ts';
import { countLeading } from '../../codegen/sort/search.ts';
import { checkReal, checkVector } from '../../core/checks.ts';
import { flatten } from '../../core/host-items.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { meanType, promote, workingType } from '../../core/promotion.ts';
import { computeAll } from '../../lazy/perform.ts';
import { scope } from '../../lazy/scope.ts';
import { checkOnDevice } from '../../schedule/data-check.ts';
import { launchGridStride, paramGroup } from '../../schedule/grid-stride.ts';
import type { Temporaries } from '../../schedule/temporaries.ts';
import { arrayOf } from '../search/operands.ts';

type Float = 'float32' | 'float64';

/** Bins are numbered in 32 bits. */
const maxBins = 2 ** 30;

/** The edges of `count` bins of one width, over `range` or else over all of `x`. They are rounded as NumPy's are. */
export function evenEdges(
  call: string,
  temporaries: Temporaries,
  x: NDArray,
  count: number,
  range: unknown,
  on: StreamOptions,
): NDArray<Float> {
  if (!Number.isInteger(count) || count < 1 || count > maxBins) {
    throw invalid(call, `a whole number from 1 to 2^30, or the edges, for "bins"`, count);
  }
  const dtype = edgeType(x.dtype);
  const isGiven = range !== undefined || x.size === 0;
  const type = isGiven ? 'float64' : dtype;
  const ends = isGiven
    ? paramGroup([type, type], checkedRange(call, range === undefined ? [0, 1] : range))
    : paramGroup([`const ${type}*`, `const ${type}*`], extremes(temporaries, x, type, on));
  const edges = temporaries.empty([count + 1], dtype);
  const check = argumentCheck(
    `${call} cannot divide its range into ${count} bins: it has a NaN or an infinity, or is too narrow for so many edges of ${dtype}.`,
    'Give a finite "range", or fewer bins.',
  );
  launchGridStride(temporaries.stream, {
    name: 'histogram_edges',
    count,
    indexType: 'uint32',
    groups: { ends, arrays: paramGroup([`${dtype}*`, 'uint32', 'uint64*'], [edges, count, check]) },
    trace(params, each) {
      const [results, bins, report] = params.arrays;
      const [least, most] = params.ends.map((end): AnyValue => (isGiven ? end : end.at(0))) as [AnyValue, AnyValue];
      const widening: AnyValue = least.eq(most).to(type).mul(0.5);
      const [first, last] = [least.sub(widening), most.add(widening)];
      const width = last.sub(first).div(bins.to(type));
      const edgeAt = (index: AnyValue): AnyValue =>
        select(index.eq(bins), last, index.to(type).mul(width).add(first)).to(dtype);
      const areGood = variable('bool', true);
      each((bin) => () => {
        const [lower, upper] = [edgeAt(bin), edgeAt(bin.add(1))];
        areGood.set(areGood.and(lower.lt(upper)).and(upper.sub(lower).isFinite()));
        results.set(bin.add(1), upper);
        when(bin.eq(0), () => results.set(0, lower));
      });
      when(areGood.not(), () => reportBadValue(report, constant('uint64', 0)));
    },
  });
  return edges;
}

/** The least and the greatest element, from one pass. */
function extremes(temporaries: Temporaries, x: NDArray, dtype: Float, on: StreamOptions): NDArray[] {
  const both = scope(() => [x.min(on).astype(dtype, on), x.max(on).astype(dtype, on)]).map((end) =>
    temporaries.add(end),
  );
  computeAll(both);
  return both;
}

function checkedRange(call: string, range: unknown): readonly number[] {
  if (Array.isArray(range) && range.length === 2 && range.every(Number.isFinite) && range[0] <= range[1]) return range;
  throw invalid(call, 'two finite numbers, the lower first, for "range"', range);
}

/** The dtype in which `histogram` returns edges, for elements or edges of `dtype`. */
export function edgeType(dtype: DType): Float {
  return workingType(meanType(dtype)) as Float;
}

/** A copy of the edges that a user gave, as floats that also hold the values of `x`, or as 64-bit integers, which none holds. */
export function givenEdges(
  call: string,
  temporaries: Temporaries,
  x: NDArray,
  bins: unknown,
  on: StreamOptions,
): NDArray {
  const given = arrayOf(call, temporaries, bins, x);
  checkReal(call, given);
  checkVector(call, 'the edges', given);
  if (given.size < 2 || given.size > maxBins) throw invalid(call, 'from 2 to 2^30 edges for "bins"', given.size);
  const common = promote(x.dtype, given.dtype);
  const edges = temporaries.copy(given, common === 'int64' || common === 'uint64' ? common : edgeType(common));
  const unsorted = [`${call} needs edges that ascend, with no NaN.`, 'Sort them first.'] as const;
  if (isNDArray(bins)) {
    const ascend = temporaries.add(scope(() => edges.slice([0, -1]).le(edges.slice([1]), on)));
    checkOnDevice(temporaries.stream, edges, ascend, argumentCheck(...unsorted));
  } else {
    const items = Array.from(flatten(call, bins).items) as number[];
    if (!items.slice(1).every((edge, index) => (items[index] as number) <= edge))
      throw cudaError('CU_INVALID_ARGUMENT', ...unsorted);
  }
  return edges;
}

/** In a kernel: the bin of a value, and whether it is in any. A bin has its lower edge, and the last has both. */
export type BinFinder = (value: AnyValue) => { bin: Value<'uint32'>; isInside: Value<'bool'> };

/** In a kernel: the finder for `count` bins. */
export function binFinder(edges: ConstPointer<Float>, count: Value<'uint32'>, areEven: boolean): BinFinder {
  const { type } = edges;
  const [first, last]: [AnyValue, AnyValue] = [edges.at(0), edges.at(count)];
  const search = (value: AnyValue): Value<'uint32'> =>
    countLeading(count, (place) => edges.at(place).le(value))
      .max(1)
      .sub(1);
  const isWithin = (value: AnyValue): Value<'bool'> => value.ge(first).and(value.le(last));
  if (!areEven) return (given) => ({ bin: search(given.to(type)), isInside: isWithin(given.to(type)) });
  const scale: AnyValue = count.to(type).div(last.sub(first));
  const epsilon = 2 ** -floatFormats[type].fractionBits;
  // In bins: the error of an edge, and that of the scaling.
  const maxError: AnyValue = first
    .abs()
    .max(last.abs())
    .mulAdd(scale, count.to(type))
    .mul(4 * epsilon);
  const [safeDistance, lastBin] = [maxError.neg().add(0.5), count.sub(1)];
  return (given) => {
    const value: AnyValue = given.to(type);
    const isInside = isWithin(value);
    const scaled: AnyValue = value.sub(first).mul(scale);
    const bin = variable('uint32', scaled.to('uint32').min(lastBin));
    // Only a value so near an edge that rounding could matter is compared with the edges.
    const isSafe = scaled.sub(bin.to(type)).sub(0.5).abs().lt(safeDistance);
    when(isInside.and(isSafe.not()), () => {
      const [lower, upper] = [edges.offset(bin).at(0), edges.offset(bin).at(1)];
      when(value.lt(lower).or(value.ge(upper).and(bin.lt(lastBin))), () => bin.set(search(value)));
    });
    return { bin, isInside };
  };
}
