// Double precision in any rounding, worked out exactly with BigInt. It is slow, and serves only the rare cases:
// directed rounding, and a fused multiply-add near overflow or underflow.

import { type Rounding, roundsUp } from './formats.ts';
import { asDouble, asWords } from './scratch.ts';

/** `significand * 2 ** exponent` */
type Exact = readonly [significand: bigint, exponent: number];

const MIN_EXPONENT = -1074;

/** `a * b + c`, rounded once. */
export function fusedExactly(a: number, b: number, c: number, rounding: Rounding): number {
  if (!Number.isFinite(a) || !Number.isFinite(b)) return a * b + c;
  if (!Number.isFinite(c)) return c;
  const total = sum(product(a, b), exact(c));
  if (total[0] !== 0n) return round(total, rounding);
  return rounding === 'rm' ? -(-a * b - c) : a * b + c;
}

/** `a * b`, rounded. */
export function multiplyExactly(a: number, b: number, rounding: Rounding): number {
  return isOrdinary(a) && isOrdinary(b) ? round(product(a, b), rounding) : a * b;
}

/** `a / b`, rounded. */
export function divideExactly(a: number, b: number, rounding: Rounding): number {
  if (!isOrdinary(a) || !isOrdinary(b)) return a / b;
  const [[x, xExponent], [y, yExponent]] = [exact(a), exact(b)];
  const dividend = x << 128n;
  const quotient = dividend / y;
  // One more bit, set for any remainder, keeps an inexact quotient off every boundary of rounding.
  const sticky = dividend % y === 0n ? 0n : signOf(quotient);
  return round([2n * quotient + sticky, xExponent - yExponent - 129], rounding);
}

/** The square root, rounded. */
export function rootExactly(a: number, rounding: Rounding): number {
  const nearest = Math.sqrt(a);
  if (!isOrdinary(nearest)) return nearest;
  const [residue] = sum(exact(a), product(-nearest, nearest));
  const [significand, exponent] = exact(nearest);
  return round([8n * significand + signOf(residue), exponent - 3], rounding);
}

const isOrdinary = (value: number) => Number.isFinite(value) && value !== 0;
const signOf = (value: bigint) => BigInt(Math.sign(Number(value)));

/** A finite double as `significand * 2 ** exponent`. */
export function exact(value: number): Exact {
  asDouble[0] = value;
  const top = asWords[1] as number;
  const biased = (top >> 20) & 0x7ff;
  const magnitude = ((top & 0xfffff) + (biased === 0 ? 0 : 0x100000)) * 2 ** 32 + ((asWords[0] as number) >>> 0);
  return [BigInt(top < 0 ? -magnitude : magnitude), Math.max(biased - 1, 0) + MIN_EXPONENT];
}

function product(a: number, b: number): Exact {
  const [[x, xExponent], [y, yExponent]] = [exact(a), exact(b)];
  return [x * y, xExponent + yExponent];
}

function sum([x, xExponent]: Exact, [y, yExponent]: Exact): Exact {
  const exponent = Math.min(xExponent, yExponent);
  return [(x << BigInt(xExponent - exponent)) + (y << BigInt(yExponent - exponent)), exponent];
}

function round([significand, exponent]: Exact, rounding: Rounding): number {
  const negative = significand < 0n;
  const magnitude = negative ? -significand : significand;
  const lastPlace = Math.max(magnitude.toString(2).length + exponent - 53, MIN_EXPONENT);
  // Two more bits stand for all that is dropped: the half, and whether anything lies below it.
  const shift = BigInt(lastPlace - exponent - 2);
  const kept = (magnitude >> shift) | (shift > 0n && magnitude % (1n << shift) !== 0n ? 1n : 0n);
  const whole = Number(kept >> 2n);
  const rounded = roundsUp(rounding, negative, whole % 2 === 1, Number(kept & 3n) / 4) ? whole + 1 : whole;
  const value = rounded * 2 ** lastPlace;
  const held = value === Infinity && !roundsUp(rounding, negative, true, 0.75) ? Number.MAX_VALUE : value;
  return negative ? -held : held;
}
