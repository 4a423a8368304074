// The operations on real values for which NumPy's meaning is not the device's. Floats here are float32 or float64.

import { constant, loopWhile, select, variable, when } from '@cu/kernel';
import { type AnyValue, scalarTypes, unsignedOf } from '@cu/kernel/internal';

function isSigned(value: AnyValue): boolean {
  return scalarTypes[value.type as 'int32'].kind === 'int';
}

/** C's quotient and remainder, but both 0 for a divisor of 0, and wrapped for the least integer over -1. */
export function truncatedDivision(a: AnyValue, b: AnyValue): [quotient: AnyValue, remainder: AnyValue] {
  const isZero = b.eq(0);
  const isMinusOne = isSigned(b) ? b.eq(-1) : constant('bool', false);
  const divisor: AnyValue = select(isZero.or(isMinusOne), 1, b);
  const quotient = a.div(divisor);
  return [select(isZero, 0, select(isMinusOne, a.neg(), quotient)), a.sub(quotient.mul(divisor))];
}

/** Python's `divmod` of integers: the quotient is rounded down, and the remainder has the sign of the divisor. */
export function integerDivmod(a: AnyValue, b: AnyValue): [quotient: AnyValue, remainder: AnyValue] {
  const [quotient, remainder] = truncatedDivision(a, b);
  if (!isSigned(a)) return [quotient, remainder];
  const isOver = remainder.ne(0).and(remainder.xor(b).lt(0));
  return [select(isOver, quotient.sub(1), quotient), select(isOver, remainder.add(b), remainder)];
}

/** Python's `divmod` of floats. It starts from the remainder, which is exact, so 1 // 0.1 is 9. */
export function floatDivmod(a: AnyValue, b: AnyValue): [quotient: AnyValue, remainder: AnyValue] {
  const zero: AnyValue = constant(a.type, 0);
  const [ratio, left] = [a.div(b), a.fmod(b)];
  const isOver = left.ne(0).and(left.lt(0).xor(b.lt(0)));
  const nearly = a.sub(left).div(b).sub(isOver.to(a.type));
  const below = nearly.floor();
  const quotient = select(nearly.eq(0), zero.copySign(ratio), below.add(nearly.sub(below).gt(0.5).to(a.type)));
  return [select(b.eq(0), ratio, quotient), select(left.eq(0), zero.copySign(b), select(isOver, left.add(b), left))];
}

/** Squares `base` for each bit of an unsigned `exponent`, and calls `multiply` for those that are set. */
export function forBitsOf(exponent: AnyValue, multiply: () => void, square: () => void): void {
  const bits = variable(exponent.type, exponent);
  loopWhile(
    () => bits.ne(0),
    () => {
      when(bits.and(1).ne(0), multiply);
      square();
      bits.set(bits.shr(1));
    },
  );
}

/** A power of integers, which wraps. With a negative exponent it is rounded towards zero. */
export function integerPow(a: AnyValue, b: AnyValue): AnyValue {
  const [power, base] = [variable(a.type, 1), variable(a.type, a)];
  forBitsOf(
    b.to(unsignedOf(b.type)),
    () => power.set(power.mul(base)),
    () => base.set(base.mul(base)),
  );
  return isSigned(a) ? select(b.lt(0).and(a.abs().ne(1)), 0, power.get()) : power.get();
}

const inverse = (a: AnyValue): AnyValue => constant(a.type, 1).div(a);
const square = (a: AnyValue): AnyValue => a.mul(a);
const timesRoot = (a: AnyValue): AnyValue => a.mul(a.sqrt());

/** To a power that is not whole, C takes -0 as 0 and -Infinity as Infinity, which a square root does not. */
function rootBase(a: AnyValue): AnyValue {
  return select(a.eq(Number.NEGATIVE_INFINITY), Number.POSITIVE_INFINITY, a.add(0));
}

/**
 * The powers of floats that are a few instructions, by exponent, with the special cases of C's `pow`. Each is within
 * 4 ulp, and is ordered so that a step overflows or underflows only if the result does.
 */
export const fixedPowers: ReadonlyMap<number, (a: AnyValue) => AnyValue> = new Map([
  [-3, (a: AnyValue) => inverse(a).div(square(a))],
  [-2, (a) => inverse(a).div(a)],
  [-1.5, (a) => timesRoot(inverse(rootBase(a)))],
  [-1, inverse],
  [-0.5, (a) => inverse(rootBase(a).sqrt())],
  [0.5, (a) => rootBase(a).sqrt()],
  [1, (a) => a],
  [1.5, (a) => timesRoot(rootBase(a))],
  [2, square],
  [3, (a) => square(a).mul(a)],
  [4, (a) => square(square(a))],
]);

/** -1, 0 or 1, or NaN for NaN. */
export function realSign(a: AnyValue): AnyValue {
  return select(a.ne(a), a, a.gt(0).to(a.type).sub(a.lt(0).to(a.type)));
}

/** The fraction and the whole part, each with the sign of `a`. */
export function modf(a: AnyValue): AnyValue[] {
  const whole = a.trunc();
  const fraction: AnyValue = select(a.isInf(), 0, a.sub(whole));
  return [fraction.copySign(a), whole];
}
