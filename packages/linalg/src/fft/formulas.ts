// The elementwise steps of transforms. Each is made once, since launches are cached by a formula's identity.

import type { DType } from '@cu/array';
import {
  type ComplexValue,
  conjugateElement,
  constantElement,
  convertElement,
  type Formula,
  mapParts,
  mulElements,
  partType,
  selectElement,
  Trie,
} from '@cu/array/internal';
import { select } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';

function formulas<Types extends DType[]>(
  name: string,
  make: (...types: Types) => Omit<Formula, 'key'>,
): (...types: Types) => Formula {
  const known = new Trie<Formula>();
  return (...types) => {
    let node = known;
    for (const dtype of types) node = node.at(dtype);
    node.value ??= { key: `fft ${name} ${types}`, ...make(...types) };
    return node.value;
  };
}

/** An element times a real scalar, converted. */
export const scaled = formulas('scaled', (from: DType, to: DType) => ({
  inputs: [from],
  scalars: [partType(from)],
  outputs: [to],
  evaluate([x], [factor]) {
    const product = mapParts(x as ComplexValue, (part) => part.mul(factor as AnyValue));
    return [convertElement(product, to)];
  },
}));

/** The product of two complex numbers. */
export const product = formulas('product', (dtype: DType) => ({
  inputs: [dtype, dtype],
  scalars: [],
  outputs: [dtype],
  evaluate: ([a, b]) => [mulElements(a as ComplexValue, b as ComplexValue)],
}));

/** The conjugate of a complex number. */
export const conjugate = formulas('conjugate', (dtype: DType) => ({
  inputs: [dtype],
  scalars: [],
  outputs: [dtype],
  evaluate: (inputs) => inputs.map(conjugateElement),
}));

/** exp(2πi k / period) at position k. The period is negative for a forward transform. */
export const roots = formulas('roots', (dtype: DType) => ({
  inputs: [],
  scalars: ['int64'],
  outputs: [dtype],
  usesIndex: true,
  evaluate: (_, [period], k) => [
    convertElement(rootOfUnity(k as AnyValue, constantElement('int64', 1) as AnyValue, period as AnyValue), dtype),
  ],
}));

/** `gain` times exp(2πi k² / period), where k is the distance to the nearer of 0 and `wrap`. From k = |period| / 2 on, 0. */
export const chirp = formulas('chirp', (dtype: DType) => ({
  inputs: [],
  scalars: ['int64', 'int64', 'float64'],
  outputs: [dtype],
  usesIndex: true,
  evaluate(_, scalars, index) {
    const [period, wrap, gain] = scalars as [AnyValue, AnyValue, AnyValue];
    const k = wrap.sub(index as AnyValue).min(index as AnyValue);
    const value = mapParts(rootOfUnity(k, k, period), (part) => part.mul(gain));
    return [selectElement(k.add(k).lt(period.abs()), convertElement(value, dtype), constantElement(dtype, 0))];
  },
}));

/**
 * exp(2πi a b / period) in double precision. Whole quarter turns are taken off in integers, so the error does not grow with
 * the angle. What is left is small, and so comes out right even if the products wrap.
 */
function rootOfUnity(a: AnyValue, b: AnyValue, period: AnyValue): ComplexValue {
  const real = (value: AnyValue): AnyValue => value.to('float64');
  const quarters = real(a).mul(real(b)).mul(4).div(real(period)).round().to('int64');
  const rest = a.mul(b).mul(4).sub(quarters.mul(period));
  const angle = real(rest)
    .div(real(period))
    .mul(Math.PI / 2);
  const [cos, sin] = [angle.cos(), angle.sin()];
  const [isOdd, isOpposite] = [quarters.and(1).ne(0), quarters.and(2).ne(0)];
  const turned = { re: select(isOdd, sin.neg(), cos), im: select(isOdd, cos, sin) };
  return mapParts(turned, (part) => select(isOpposite, part.neg(), part)) as ComplexValue;
}
