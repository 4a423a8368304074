// The scanners of `cumsum` and `cumprod`.

import { type DType, floatFormats } from '@cu/base';
import { constant, type Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { partTypes } from '../../core/dtype.ts';
import { isWhole, workingType } from '../../core/promotion.ts';
import { Trie } from '../../core/trie.ts';
import { addElements, equalElements, mulElements } from '../arithmetic.ts';
import {
  constantElement,
  convertElement,
  type Element,
  elementOf,
  isComplexValue,
  mapParts,
  partsOf,
  selectElement,
} from '../element.ts';
import type { Scanner, State } from './scanner.ts';

type Arithmetic = Pick<Scanner, 'types' | 'identity' | 'combine'> & {
  toState(element: Element): State;
  toElement(state: State): Element;
};

function plain(dtype: DType, identity: () => Element, combine: (a: Element, b: Element) => Element): Arithmetic {
  return {
    types: partTypes([dtype]),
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

const scanners = new Trie<Scanner>();

/** The scanner of `cumsum` or `cumprod`, from elements of `input` to results of `dtype`. */
export function scannerOf(name: keyof typeof arithmetics, input: DType, dtype: DType): Scanner {
  const node = scanners.at(name).at(input).at(dtype);
  node.value ??= newScanner(name, input, dtype);
  return node.value;
}

function newScanner(name: keyof typeof arithmetics, input: DType, dtype: DType): Scanner {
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

// A product of floats is kept as a fraction and a power of two. A scan multiplies later elements with each other before it
// knows the earlier ones: as plain floats they could overflow, and after a zero that would give NaN for NumPy's zero.
const formats = {
  float32: { bits: 'int32', ...floatFormats.float32 },
  float64: { bits: 'int64', ...floatFormats.float64 },
} as const;

type Float = keyof typeof formats;
type Exponent = Value<'int32'>;

/** Two of these can be added. */
const maxExponent = 2 ** 29;

const within = (exponent: Exponent, limit: number): Exponent => exponent.min(limit).max(-limit);

function powerOfTwo(type: Float, exponent: Exponent): AnyValue {
  const { bits, fractionBits, bias } = formats[type];
  return exponent.add(bias).to(bits).shl(fractionBits).bitsAs(type);
}

/** The state of `element` times 2 to the `exponent`: its parts, the larger of them near 1, and then an exponent. */
function scaled(element: Element, exponent: Exponent = constant('int32', 0)): State {
  const parts = partsOf(element);
  const largest = parts.map((part) => part.abs()).reduce((a, b) => a.max(b));
  const { bits, fractionBits, bias } = formats[largest.type as Float];
  const excess = within(largest.bitsAs(bits).shr(fractionBits).to('int32').sub(bias), bias - 1);
  const factor = powerOfTwo(largest.type, excess.neg());
  return [...parts.map((part) => part.mul(factor)), within(exponent.add(excess), maxExponent)];
}

/** The product of two states of `dtype`. */
function scaledProduct(dtype: DType, earlier: State, later: State): State {
  const [a, b] = [elementOf(earlier.slice(0, -1)), elementOf(later.slice(0, -1))];
  let product = mulElements(a, b);
  if (isComplexValue(a)) {
    // 1 + 0i is the identity, and must not give an infinity a NaN for its other part.
    const one = constantElement(dtype, 1);
    product = selectElement(equalElements(a, one), b, selectElement(equalElements(b, one), a, product));
  }
  return scaled(product, (earlier.at(-1) as Exponent).add(later.at(-1) as Exponent));
}

/** The element that a state stands for, rounded once. */
function unscaled(state: State): Element {
  const type: Float = (state[0] as AnyValue).type;
  const exponent = within(state.at(-1) as Exponent, 2 * (formats[type].bias - 1));
  const half = exponent.shr(1);
  const [first, second] = [powerOfTwo(type, half), powerOfTwo(type, exponent.sub(half))];
  return mapParts(elementOf(state.slice(0, -1)), (part) => part.mul(first).mul(second));
}
