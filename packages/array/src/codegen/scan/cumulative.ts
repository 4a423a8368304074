// The scanners of `cumsum` and `cumprod`.

import type { DType } from '@cu/base';
import { partCount, partType } from '../../core/dtype.ts';
import { isWhole, workingType } from '../../core/result-types.ts';
import { addElements, mulElements } from '../arithmetic.ts';
import { constantElement, convertElement, type Element, elementOf, mapParts, partsOf } from '../element.ts';
import { scaled, scaledProduct, unscaled } from './scaled-product.ts';
import type { Scanner, State } from './scanner.ts';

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
