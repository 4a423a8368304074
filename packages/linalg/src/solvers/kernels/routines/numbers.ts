// Arithmetic on real or complex elements, for the routines.

import { conjugateElement, type Element, isComplexValue, mapParts, mulElements, partsOf } from '@cu/array/internal';
import { constant } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { unitOf } from '../../engine/precision.ts';

/** The real part. */
export function realOf(a: Element): AnyValue {
  return partsOf(a)[0] as AnyValue;
}

/** A real number as an element of the kind of `model`. */
export function like(model: Element, value: AnyValue | number): Element {
  const { type } = realOf(model);
  const re = typeof value === 'number' ? constant(type, value) : value;
  return isComplexValue(model) ? { re, im: constant(type, 0) } : re;
}

/** `-a` */
export function negated(a: Element): Element {
  return mapParts(a, (part) => part.neg());
}

/** `a` times a real number. */
export function scaled(a: Element, factor: AnyValue): Element {
  return mapParts(a, (part) => part.mul(factor));
}

/** `a - b * c`, fused. */
export function minusProduct(a: Element, b: Element, c: Element): Element {
  if (!isComplexValue(a)) return realOf(b).neg().mulAdd(realOf(c), a);
  const [bRe, bIm, cRe, cIm] = [...partsOf(b), ...partsOf(c)] as [AnyValue, AnyValue, AnyValue, AnyValue];
  const negative = bRe.neg();
  return {
    re: negative.mulAdd(cRe, bIm.mulAdd(cIm, a.re)),
    im: negative.mulAdd(cIm, bIm.neg().mulAdd(cRe, a.im)),
  };
}

/** `conj(a) * b` */
export function conjugateProduct(a: Element, b: Element): Element {
  return mulElements(conjugateElement(a), b);
}

/** `|a|²` */
export function squared(a: Element): AnyValue {
  return isComplexValue(a) ? a.re.mulAdd(a.re, a.im.mul(a.im)) : a.mul(a);
}

/** `|re| + |im|`, by which LAPACK chooses pivots. */
export function oneNorm(a: Element): AnyValue {
  return isComplexValue(a) ? a.re.abs().add(a.im.abs()) : a.abs();
}

/** `1 / value` */
export function reciprocal(value: AnyValue): AnyValue {
  return (constant(value.type, 1) as AnyValue).div(value);
}

/** A function that divides by `divisor`. A number over itself is exactly 1, so equal rows cancel to a zero pivot. */
export function dividerBy(divisor: Element): (a: Element) => Element {
  if (!isComplexValue(divisor)) return (a) => realOf(a).div(divisor);
  const scale = reciprocal(unitOf(oneNorm(divisor)));
  const near = scaled(divisor, scale);
  const length = realOf(conjugateProduct(near, near));
  return (a) => mapParts(conjugateProduct(near, scaled(a, scale)), (part) => part.div(length));
}

/** Adds two lists of values, for a `fold`. */
export function sums(a: readonly AnyValue[], b: readonly AnyValue[]): AnyValue[] {
  return a.map((value, index) => value.add(b[index] as AnyValue));
}
