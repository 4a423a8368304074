// NumPy's sum, product and order of two elements of one dtype, which maps, reductions and scans all use.

import { constant, type Value } from '@cu/kernel';
import { type AnyValue, propagatingNaN, scalarTypes } from '@cu/kernel/internal';
import { type ComplexValue, type Element, isComplexValue, mapParts, partsOf, selectElement } from './element.ts';

type Truth = Value<'bool'>;

/** `a + b`, which for bools is `or`. */
export function addElements(a: Element, b: Element): Element {
  const others = partsOf(b) as [AnyValue, AnyValue];
  return mapParts(a, (part, i) => (part.type === 'bool' ? part.or(others[0]) : part.add(others[i] as AnyValue)));
}

/** `a - b` */
export function subElements(a: Element, b: Element): Element {
  const others = partsOf(b);
  return mapParts(a, (part, i) => part.sub(others[i] as AnyValue));
}

/** `a * b`, which for bools is `and`. */
export function mulElements(a: Element, b: Element): Element {
  if (!isComplexValue(a)) return a.type === 'bool' ? a.and(b as AnyValue) : a.mul(b as AnyValue);
  const { re, im } = b as ComplexValue;
  return { re: a.re.mul(re).sub(a.im.mul(im)), im: a.re.mul(im).add(a.im.mul(re)) };
}

/** `a * b + sum`, of numbers, with no product rounded by itself. */
export function mulAddElements(a: Element, b: Element, sum: Element): Element {
  if (!isComplexValue(a)) return a.mulAdd(b as AnyValue, sum as AnyValue);
  const [{ re, im }, total] = [b as ComplexValue, sum as ComplexValue];
  return { re: a.im.neg().mulAdd(im, a.re.mulAdd(re, total.re)), im: a.im.mulAdd(re, a.re.mulAdd(im, total.im)) };
}

/** The complex conjugate. A real element is its own. */
export function conjugateElement(a: Element): Element {
  return isComplexValue(a) ? { re: a.re, im: a.im.neg() } : a;
}

/** The absolute value, which is real. */
export function magnitude(x: Element): AnyValue {
  return isComplexValue(x) ? x.re.hypot(x.im) : x.abs();
}

/** Whether any part is NaN. */
export function isNaNElement(a: Element): Truth {
  if (isComplexValue(a)) return a.re.ne(a.re).or(a.im.ne(a.im));
  return isFloatValue(a) ? a.ne(a) : constant('bool', false);
}

/** `a == b` */
export function equalElements(a: Element, b: Element): Truth {
  if (!isComplexValue(a)) return a.eq(b as AnyValue);
  return a.re.eq((b as ComplexValue).re).and(a.im.eq((b as ComplexValue).im));
}

/** `a < b`, or another such test. Complex numbers go by their real parts and then their imaginary; a NaN fails. */
export function compareElements(test: 'lt' | 'le' | 'gt' | 'ge', a: Element, b: Element): Truth {
  if (!isComplexValue(a)) return a[test](b as AnyValue);
  const { re, im } = b as ComplexValue;
  const byReal = test === 'lt' || test === 'le' ? a.re.lt(re) : a.re.gt(re);
  const byImaginary = a.re.eq(re).and(a.im[test](im));
  return byReal.and(a.im.eq(a.im)).and(im.eq(im)).or(byImaginary);
}

/** The lesser, or a NaN if there is one. */
export function minElements(a: Element, b: Element): Element {
  return extreme('le', a, b);
}

/** The greater, or a NaN if there is one. */
export function maxElements(a: Element, b: Element): Element {
  return extreme('ge', a, b);
}

function extreme(test: 'le' | 'ge', a: Element, b: Element): Element {
  if (isComplexValue(a)) return selectElement(compareElements(test, a, b).or(isNaNElement(a)), a, b);
  if (isFloatValue(a)) return propagatingNaN(test === 'le' ? 'min' : 'max', a, b as AnyValue);
  if (a.type === 'bool') return test === 'le' ? a.and(b as AnyValue) : a.or(b as AnyValue);
  return test === 'le' ? a.min(b as AnyValue) : a.max(b as AnyValue);
}

function isFloatValue(value: Value): boolean {
  return scalarTypes[value.type].kind === 'float';
}
