// Sums that are rounded only once, built from rounding to odd: Boldo and Melquiond, "Emulation of FMA and correctly
// rounded sums".

import { fusedExactly } from './exact.ts';
import { FORMATS } from './formats.ts';
import { asDouble, asWords, doubleOf, floatOf, wide, withScratch } from './scratch.ts';

/**
 * The sum if a double holds it, and otherwise whichever neighbour has an odd last bit. Rounding that to a narrower
 * format, in any direction, gives what rounding the exact sum would.
 */
export function sumToOdd(a: number, b: number): number {
  const sum = a + b;
  const error = errorOfSum(a, b, sum);
  if (error === 0 || Number.isNaN(error)) return sum;
  asDouble[0] = sum;
  const lo = asWords[0] as number;
  const hi = asWords[1] as number;
  if (error > 0 === sum > 0) return doubleOf(lo | 1, hi);
  return doubleOf((lo - 1) | 1, lo === 0 ? hi - 1 : hi);
}

/** `fma.rn.f32`, from bits to bits. */
export const fusedFloat = withScratch((words, floats, doubles) => (a: number, b: number, c: number): number => {
  words[0] = a;
  words[1] = b;
  const product = (floats[0] as number) * (floats[1] as number);
  words[0] = c;
  const addend = floats[0] as number;
  let sum = product + addend;
  doubles[0] = sum;
  // A second rounding can only mislead where the first was inexact, and has landed halfway between two floats.
  if ((words[0] & 0xfffffff) === 0 && (sum - product !== addend || sum - addend !== product)) {
    if (Number.isNaN(sum)) return 0x7fffffff;
    sum = sumToOdd(product, addend);
  }
  floats[0] = sum;
  return words[0];
});

/** `fma.rn.ftz.f32`, from bits to bits. */
export function fusedFloatFlushed(a: number, b: number, c: number): number {
  const { f32 } = FORMATS;
  const bits = fusedFloat(f32.flush(a), f32.flush(b), f32.flush(c));
  if ((bits & 0x7fffffff) !== 0x800000) return f32.flush(bits);
  // The smallest normal float may have been rounded up from a sum that is to be flushed.
  const sum = sumToOdd(floatOf(f32.flush(a)) * floatOf(f32.flush(b)), floatOf(f32.flush(c)));
  return f32.encode(f32.flushResult(sum, 'rn'), 'rn');
}

/** `a * b + c`, rounded once to the nearest double. */
export function fusedToNearest(a: number, b: number, c: number): number {
  const product = a * b;
  const size = Math.abs(product);
  if (a === 0 || b === 0) return product + c;
  const isModerate = size > 1e-270 && size + Math.abs(a) + Math.abs(b) + Math.abs(c) < 1e290;
  if (!isModerate) return fusedExactly(a, b, c, 'rn');
  const sum = c + product;
  return sum + sumToOdd(errorOfSum(c, product, sum), errorOfProduct(a, b, product));
}

/** `fma.rn.f64`, from bits to bits. */
export function fusedDouble(aLo: number, aHi: number, bLo: number, bHi: number, cLo: number, cHi: number): number {
  asDouble[0] = fusedToNearest(doubleOf(aLo, aHi), doubleOf(bLo, bHi), doubleOf(cLo, cHi));
  return wide(asWords[0] as number, asWords[1] as number);
}

/** Knuth's two-sum. */
function errorOfSum(a: number, b: number, sum: number): number {
  const part = sum - a;
  return a - (sum - part) + (b - part);
}

/** Dekker's product, exact unless a step overflows or underflows. */
function errorOfProduct(a: number, b: number, product: number): number {
  const aTop = topHalf(a);
  const bTop = topHalf(b);
  return aTop * bTop - product + aTop * (b - bTop) + (a - aTop) * bTop + (a - aTop) * (b - bTop);
}

function topHalf(value: number): number {
  const scaled = value * (2 ** 27 + 1);
  return scaled - (scaled - value);
}
