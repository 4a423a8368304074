// The math that shapes random numbers. It uses only operations that IEEE 754 defines to the bit, so the results are the
// same on every device. The kernel language's own functions start from a device's approximations.

import { floatFormats } from '@cu/base';
import { select } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';

/** How many terms each series needs for a type's precision, and how the type is laid out. */
const formats = {
  float32: { log: 5, exp: 8, sine: 5, bits: 'int32', ...floatFormats.float32, rootOfHalf: 0x3f3504f3 },
  float64: { log: 10, exp: 14, sine: 9, bits: 'int64', ...floatFormats.float64, rootOfHalf: 0x3fe6a09e667f3bcdn },
} as const;

/** ln(2) in two parts, of which the first is exact in a float32. */
const ln2 = [0.693359375, -2.1219444005469057e-4] as const;

const formatOf = (x: AnyValue) => formats[x.type as keyof typeof formats];
const factorial = (n: number): number => (n < 2 ? 1 : n * factorial(n - 1));

/** The sum of `coefficient(k) * x ** k`, for the first `count` of them. */
export function polynomial(x: AnyValue, count: number, coefficient: (k: number) => number): AnyValue {
  let sum: AnyValue = x.mulAdd(coefficient(count - 1), coefficient(count - 2));
  for (let k = count - 3; k >= 0; k--) sum = sum.mulAdd(x, coefficient(k));
  return sum;
}

/** `log(a / b)` for a quotient between the square roots of 1/2 and 2. It is accurate however near they are. */
export function logOfRatio(a: AnyValue, b: AnyValue | number): AnyValue {
  return twiceAtanh(a.sub(b).div(a.add(b)));
}

/** `log((1 + s) / (1 - s))`, for a quotient in the same range. */
export function twiceAtanh(s: AnyValue): AnyValue {
  return polynomial(s.mul(s), formatOf(s).log, (k) => 2 / (2 * k + 1)).mul(s);
}

/** The logarithm of a positive, normal number. */
export function log(x: AnyValue): AnyValue {
  const { bits, fractionBits, rootOfHalf } = formatOf(x);
  const whole: AnyValue = x.bitsAs(bits);
  const exponent: AnyValue = whole.sub(rootOfHalf).shr(fractionBits);
  const fraction: AnyValue = whole.sub(exponent.shl(fractionBits)).bitsAs(x.type);
  return exponent.to('int32').to(x.type).mulAdd(Math.LN2, logOfRatio(fraction, 1));
}

/** `e ** x` */
export function exp(x: AnyValue): AnyValue {
  const bounded: AnyValue = x.min(800).max(-800);
  const n: AnyValue = bounded.mul(Math.LOG2E).round();
  const rest = ln2.reduce((r, part) => n.mulAdd(-part, r), bounded);
  return polynomial(rest, formatOf(x).exp, (k) => 1 / factorial(k)).ldexp(n.to('int32'));
}

/** A point on the unit circle, from a random word of the size of `type`. */
export function direction(type: keyof typeof formats, word: AnyValue): [AnyValue, AnyValue] {
  const { bits, sine: count } = formats[type];
  // The upper bits give an angle within an eighth of a turn of 0, and the lowest two which side of the circle it is on.
  const angle: AnyValue = word
    .or(3)
    .bitsAs(bits)
    .to(type)
    .mul(Math.PI / (bits === 'int32' ? 2 ** 33 : 2 ** 65));
  const square: AnyValue = angle.mul(angle).neg();
  const sine: AnyValue = polynomial(square, count, (k) => 1 / factorial(2 * k + 1)).mul(angle);
  const cosine = polynomial(square, count, (k) => 1 / factorial(2 * k));
  const side: AnyValue = select(word.and(1).eq(0), cosine, cosine.neg());
  const isLevel = word.and(2).eq(0);
  return [select(isLevel, side, sine), select(isLevel, sine, side)];
}
