// The reductions and running totals that leave NaNs out. Each replaces them, in the kernel that reduces, by what does not count.

import { checkDType, cudaError, type DType, dtypes, invalid } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { foundLate } from '../../codegen/device-check.ts';
import { checkNotEmpty } from '../../core/checks.ts';
import { type IndexDType, type Item, indexDTypeOf } from '../../core/dtype.ts';
import { axisOf, pick, sizeOf } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { isWhole, type MeanType, type SpreadType, type SumType, spreadType, sumType } from '../../core/promotion.ts';
import { where } from '../elementwise/methods.ts';
import { refuseNegative } from '../elementwise/negative.ts';
import type { KeepsFloat } from '../generic-floats.ts';
import type { AxisOptions, SpreadOptions } from '../reduce/methods.ts';
import type { ScanOptions } from '../scan/methods.ts';
import { compose, converted, indexTypeFor, overAxes, widened } from './compose.ts';
import type { Typed } from './totals.ts';

type Giving<R extends DType, Options> = KeepsFloat<Options> & ((options?: Options) => NDArray<R>);

/** The methods that pass over NaNs. Their dtypes are those of the methods that do not. */
export interface NanSkipping<D extends DType> {
  /** The sum, with NaN as 0. */
  readonly nanSum: KeepsFloat<AxisOptions> & Typed<SumType[D], AxisOptions>;
  /** The product, with NaN as 1. */
  readonly nanProd: KeepsFloat<AxisOptions> & Typed<SumType[D], AxisOptions>;
  /** The mean of those that are not NaN, or NaN if there are none. */
  readonly nanMean: Giving<MeanType[D], AxisOptions>;
  /** The variance of those that are not NaN, or NaN if there are no more than `ddof`. */
  readonly nanVar: Giving<SpreadType[D], SpreadOptions>;
  /** The root of `nanVar`. */
  readonly nanStd: Giving<SpreadType[D], SpreadOptions>;
  /** The least that is not NaN, or NaN if all are. */
  nanMin(options?: AxisOptions): NDArray<D>;
  /** The greatest that is not NaN, or NaN if all are. */
  nanMax(options?: AxisOptions): NDArray<D>;
  /** The index of the first least that is not NaN. If all are, each read of the result throws. */
  readonly nanArgmin: Typed<'int64', AxisOptions, IndexDType>;
  /** The index of the first greatest that is not NaN. If all are, each read of the result throws. */
  readonly nanArgmax: Typed<'int64', AxisOptions, IndexDType>;
  /** `cumsum`, with NaN as 0. */
  readonly nanCumsum: KeepsFloat<ScanOptions> & Typed<SumType[D], ScanOptions>;
  /** `cumprod`, with NaN as 1. */
  readonly nanCumprod: KeepsFloat<ScanOptions> & Typed<SumType[D], ScanOptions>;
}

type Options = SpreadOptions & { readonly dtype?: DType };
type Along = ReturnType<typeof overAxes>;
type Body = (call: string, x: NDArray, options: Options, stream: StreamState) => NDArray;
type Spec = readonly [keys: readonly string[], body: Body];

const axisKeys = ['axis', 'keepDims'];

function replaced(x: NDArray, item: Item): NDArray {
  return isWhole(x.dtype) ? x : where(x.isNaN(), item, x);
}

/** `x` with its NaNs at the far end of the order from `end`. */
function pushedAway(x: NDArray, end: 'min' | 'max'): NDArray {
  const far = end === 'min' ? Number.POSITIVE_INFINITY : Number.NEGATIVE_INFINITY;
  return replaced(x, dtypes[x.dtype].kind === 'complex' ? { re: far, im: far } : far);
}

/** How many are not NaN, as the real floats of `x`. */
function countOf(x: NDArray, along: Along): NDArray {
  const dtype = indexTypeFor(sizeOf(pick(x.shape, along.axis)));
  const isNumber = x.isNaN().logicalNot();
  return isNumber.sum({ ...along, dtype }).astype(spreadType(x.dtype));
}

function meanOf(x: NDArray, along: Along): NDArray {
  return replaced(x, 0).sum(along).div(countOf(x, along));
}

function totalType(call: string, x: NDArray, { dtype = sumType(x.dtype) }: Options): DType {
  checkDType(call, dtype);
  return dtype;
}

const total = (name: 'sum' | 'prod', neutral: number): Spec => [
  [...axisKeys, 'dtype'],
  (call, x, options) =>
    replaced(x, neutral)[name]({ ...overAxes(call, x, options), dtype: totalType(call, x, options) }),
];

const running = (name: 'cumsum' | 'cumprod', neutral: number): Spec => [
  ['axis', 'dtype'],
  (call, x, options) => {
    const along = options.axis === undefined ? {} : { axis: axisOf(call, options.axis as number, x.ndim || 1) };
    return replaced(x, neutral)[name]({ ...along, dtype: totalType(call, x, options) });
  },
];

const mean: Body = (call, x, options) => {
  const along = overAxes(call, x, options);
  return isWhole(x.dtype) ? x.mean(along) : converted(meanOf(widened(x, x.dtype), along), x.dtype);
};

const spread = (name: 'var' | 'std'): Spec => [
  [...axisKeys, 'ddof'],
  (call, given, options) => {
    const [along, { ddof = 0 }] = [overAxes(call, given, options), options];
    if (!Number.isFinite(ddof)) throw invalid(call, 'a finite number for "ddof"', ddof);
    if (isWhole(given.dtype)) return given[name]({ ...along, ddof });
    const x = widened(given, given.dtype);
    const gaps = where(x.isNaN(), 0, x.sub(meanOf(x, { ...along, keepDims: true })));
    const squares = dtypes[x.dtype].kind === 'complex' ? gaps.real().square().add(gaps.imag().square()) : gaps.square();
    const divisor = countOf(x, along).sub(ddof);
    const variance = where(divisor.gt(0), squares.sum(along).div(divisor), Number.NaN);
    return converted(name === 'std' ? variance.sqrt() : variance, spreadType(given.dtype));
  },
];

const extreme = (end: 'min' | 'max'): Spec => [
  axisKeys,
  (call, x, options) => {
    const along = overAxes(call, x, options);
    checkNotEmpty(call, x.shape, along.axis);
    const found = pushedAway(x, end)[end](along);
    return isWhole(x.dtype) ? found : where(x.isNaN().all(along), Number.NaN, found);
  },
];

const position = (end: 'min' | 'max'): Spec => [
  [...axisKeys, 'dtype'],
  (call, x, options, stream) => {
    const along = overAxes(call, x, options);
    checkNotEmpty(call, x.shape, along.axis);
    const dtype = indexDTypeOf(call, sizeOf(pick(x.shape, along.axis)), options.dtype);
    const found = pushedAway(x, end)[`arg${end}`]({ ...along, dtype });
    if (isWhole(x.dtype) || found.size === 0) return found;
    return refuseNegative('check_found', stream, where(x.isNaN().all(along), -1, found), () =>
      cudaError(
        'CU_INVALID_ARGUMENT',
        `${call} has no answer for elements that are all NaN.`,
        foundLate,
        'Find such elements with x.isNaN().all({ axis }), and replace them first.',
      ),
    );
  },
];

const specs: Record<keyof NanSkipping<DType>, Spec> = {
  nanSum: total('sum', 0),
  nanProd: total('prod', 1),
  nanMean: [axisKeys, mean],
  nanVar: spread('var'),
  nanStd: spread('std'),
  nanMin: extreme('min'),
  nanMax: extreme('max'),
  nanArgmin: position('min'),
  nanArgmax: position('max'),
  nanCumsum: running('cumsum', 0),
  nanCumprod: running('cumprod', 1),
};

/** The implementation of `NanSkipping`. */
export const nanSkipping: object = Object.fromEntries(
  Object.entries(specs).map(([name, [keys, body]]) => {
    const call = `array.${name}`;
    function method(this: NDArray, options?: Options): NDArray {
      return compose(call, [this], options, keys, (stream) => body(call, this, options ?? {}, stream));
    }
    return [name, method];
  }),
);
