import { checkDType, checkOptions, type DType } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { scannerOf } from '../../codegen/scan/cumulative.ts';
import { checkArray } from '../../core/checks.ts';
import { chooseStream } from '../../core/choose-stream.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { promote, type SumType, sumType } from '../../core/promotion.ts';
import { applyScan } from '../../schedule/scan.ts';
import type { KeepsFloat } from '../generic-floats.ts';

/** Which way a scan goes. */
export interface ScanOptions extends StreamOptions {
  /** Without it, the elements are taken in C order, and the result has one axis. */
  readonly axis?: number;
}

/** `cumsum` or `cumprod`. */
interface Running<D extends DType> {
  <O extends DType>(options: ScanOptions & { readonly dtype?: DType; readonly out: NDArray<O> }): NDArray<O>;
  <R extends DType>(options: ScanOptions & { readonly dtype: R }): NDArray<R>;
  (options?: ScanOptions): NDArray<SumType[D]>;
}

/** The running totals of an array. */
export interface Cumulative<D extends DType> {
  /** The sum of the elements up to and including each. Bools and integers give 64-bit integers unless `dtype` is set. */
  readonly cumsum: KeepsFloat<ScanOptions> & Running<D>;
  /** The product of the elements up to and including each, with the dtypes of `cumsum`. */
  readonly cumprod: KeepsFloat<ScanOptions> & Running<D>;
}

type Options = ScanOptions & { readonly dtype?: DType; readonly out?: NDArray };

function accumulate(name: 'cumsum' | 'cumprod', x: NDArray, options: Options | undefined): NDArray {
  const call = `array.${name}`;
  checkOptions(call, options, ['axis', 'dtype', 'out', 'stream']);
  const out = options?.out;
  const stream = chooseStream(call, [x, out], options);
  if (out !== undefined) checkArray(call, out);
  const { axis, dtype = out ? promote(x.dtype, out.dtype) : sumType(x.dtype) } = options ?? {};
  checkDType(call, dtype);
  return applyScan(call, stream, scannerOf(name, x.dtype, dtype), [x], axis, out && [out])[0] as NDArray;
}

/** The implementation of `Cumulative`. */
export const cumulative = {
  cumsum(this: NDArray, options?: Options): NDArray {
    return accumulate('cumsum', this, options);
  },

  cumprod(this: NDArray, options?: Options): NDArray {
    return accumulate('cumprod', this, options);
  },
};
