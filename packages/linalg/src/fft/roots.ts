// Roots of unity, computed where they are used. That costs fewer cycles than a pass waits for memory, and needs no table.

import { type ComplexValue, mapParts } from '@cu/array/internal';
import { constant, select } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';

/** The type of a complex number's parts. */
export type Real = 'float32' | 'float64';

/** A signed count of steps in a whole turn, and its reciprocal as a float. */
export interface Period {
  readonly steps: AnyValue;
  readonly reciprocal: AnyValue;
}

/** The degrees at which Taylor's series are exact to rounding, for an eighth of a turn. */
const degrees = { float32: { sin: 9, cos: 10 }, float64: { sin: 17, cos: 16 } };

/** `a * b`, in four instructions. */
export function multiply(a: ComplexValue, b: ComplexValue): ComplexValue {
  return { re: a.re.mulAdd(b.re, a.im.mul(b.im).neg()), im: a.re.mulAdd(b.im, a.im.mul(b.re)) };
}

/**
 * exp(-2πi k / period), in the type of the reciprocal. Whole quarter turns are taken off in integers, so the error does not
 * grow with the angle. What is left is small, and so comes out right even if the products wrap.
 */
export function rootOfUnity(k: AnyValue, { steps, reciprocal }: Period): ComplexValue {
  const type = reciprocal.type as Real;
  const quarters = k.to(type).mul(reciprocal.mul(4)).round().to(k.type);
  const rest = k.mul(4).sub(quarters.mul(steps)).to(type).mul(reciprocal);
  const square = rest.mul(rest);
  const [sin, cos] = [series(square, degrees[type].sin).mul(rest), series(square, degrees[type].cos)];
  const isOdd = quarters.and(1).ne(0);
  const turned = { re: select(isOdd, sin, cos), im: select(isOdd, cos, sin) };
  const isNegative = [quarters.add(1).and(2).ne(0), quarters.and(2).eq(0)];
  return mapParts(turned, (part, at) => select(isNegative[at] as AnyValue, part.neg(), part)) as ComplexValue;
}

/** cos(πx/2) for an even degree, or sin(πx/2) / x for an odd one, from x². */
function series(square: AnyValue, degree: number): AnyValue {
  let term = degree % 2 === 0 ? 1 : Math.PI / 2;
  const terms = [term];
  for (let power = (degree % 2) + 2; power <= degree; power += 2) {
    term *= -((Math.PI / 2) ** 2) / (power * (power - 1));
    terms.push(term);
  }
  const highest: AnyValue = constant(square.type, terms.pop() as number);
  return terms.reduceRight((sum, each) => sum.mulAdd(square, each), highest);
}

/**
 * The powers 1 to `radix - 1` of `rootOfUnity(k, period)`. A power has that multiple of its base's error, so the fourth is
 * a second base.
 */
export function twiddles(k: AnyValue, period: Period, radix: number): ComplexValue[] {
  const powers = [rootOfUnity(k, period)];
  const power = (exponent: number) => powers[exponent - 1] as ComplexValue;
  for (let exponent = 2; exponent < radix; exponent++) {
    const low = exponent < 4 ? 1 : exponent % 4 || 4;
    const isBase = exponent === 4 && radix > 5;
    const [a, b] = exponent === 4 ? [2, 2] : [low, exponent - low];
    powers.push(isBase ? rootOfUnity(k.mul(4), period) : multiply(power(a), power(b)));
  }
  return powers;
}
