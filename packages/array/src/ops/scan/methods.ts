import { checkDType, checkOptions } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { addElements, mulElements } from '../../codegen/arithmetic.ts';
import {
  constantElement,
  convertElement,
  type Element,
  elementOf,
  mapParts,
  partCount,
  partsOf,
  partType,
} from '../../codegen/element.ts';
import type { DType } from '../../core/dtype.ts';
import type { KeepsFloat } from '../generic-floats.ts';
import { promote } from '../../core/promotion.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { checkArray, placeOf } from '../../core/place.ts';
import { isWhole, type SumType, sumType, workingType } from '../../core/result-types.ts';
import { applyScan } from './apply-scan.ts';
import { scaled, scaledProduct, unscaled } from '../../codegen/scan/scaled-product.ts';
import type { Scanner, State } from '../../codegen/scan/scanner.ts';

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
type Arithmetic = Pick<Scanner, 'types' | 'identity' | 'combine'> & {
  toState(element: Element): State;
  toElement(state: State): Element;
};

function plain(dtype: DType, identity: () => Element, combine: (a: Element, b: Element) => Element): Arithmetic {
  return {
    types: new Array(partCount(dtype)).fill(partType(dtype)),
    identity: () => partsOf(identity()),
    combine: (earlier, later) => partsOf(combine(elementOf(earlier), elementOf(later))),
    toState: partsOf,
    toElement: elementOf,
  };
}

const arithmetics = {
  cumsum(dtype: DType): Arithmetic {
    // -0 is the float that changes no sum.
    const zero = (): Element => mapParts(constantElement(dtype, 0), (part) => (isWhole(dtype) ? part : part.neg()));
    return plain(dtype, zero, addElements);
  },

  cumprod(dtype: DType): Arithmetic {
    const product = plain(dtype, () => constantElement(dtype, 1), mulElements);
    if (isWhole(dtype)) return product;
    return {
      types: [...product.types, 'int32'],
      identity: () => scaled(constantElement(dtype, 1)),
      combine: (earlier, later) => scaledProduct(dtype, earlier, later),
      toState: (element) => scaled(element),
      toElement: unscaled,
    };
  },
};

/** The scanner of `cumsum` or `cumprod`, from elements of `input` to results of `dtype`. */
export function scannerOf(name: keyof typeof arithmetics, input: DType, dtype: DType): Scanner {
  const working = workingType(dtype);
  const { toState, toElement, ...arithmetic } = arithmetics[name](working);
  return {
    ...arithmetic,
    key: `${name} ${input} ${dtype}`,
    inputs: [input],
    outputs: [dtype],
    isExclusive: false,
    map: ([element]) => toState(convertElement(convertElement(element as Element, dtype), working)),
    finish: (state) => [convertElement(toElement(state), dtype)],
  };
}

function accumulate(name: keyof typeof arithmetics, x: NDArray, options: Options | undefined): NDArray {
  const call = `array.${name}`;
  checkOptions(call, options, ['axis', 'dtype', 'out', 'stream']);
  const out = options?.out;
  const place = placeOf(call, [x, out], options);
  if (out !== undefined) checkArray(call, out);
  const { axis, dtype = out ? promote(x.dtype, out.dtype) : sumType(x.dtype) } = options ?? {};
  checkDType(call, dtype);
  return applyScan(call, place, scannerOf(name, x.dtype, dtype), [x], axis, out && [out])[0] as NDArray;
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
