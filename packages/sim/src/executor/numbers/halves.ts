// Quick arithmetic on the formats of 16 bits, by tables. It has next to no branches, since V8 throws away the optimised
// code of a whole kernel whenever it takes a branch for the first time.

import { attached } from '../../util/collections.ts';
import type { Format } from './formats.ts';
import { sumToOdd } from './fused.ts';
import { withScratch } from './scratch.ts';

/** The GPU's NaN, in either format. */
export const HALF_NAN = 0x7fff;

/** The bits of fraction in the upper word of a double. */
const UPPER_FRACTION_BITS = 20;
/** A significand that loses this many bits rounds to zero. */
const ALL_BITS = UPPER_FRACTION_BITS + 2;

/** Every number of a format, by its bits. */
export const valuesOf = attached((format: Format) => {
  const values = new Float32Array(2 * format.signBit);
  for (let bits = 0; bits < format.signBit; bits++) {
    const value = format.decode(bits);
    values[bits] = value;
    values[format.signBit | bits] = -value;
  }
  return values;
});

/**
 * How to round a double to the nearest number of a format, by the double's sign and exponent. The low five bits of an
 * entry are one less than the count of bits that the significand's upper word loses. The rest is `2 * base + 1`, where
 * `base` is what the rounded significand is added to, and the 1 is the half that rounds it.
 */
export const roundingsOf = attached(({ fractionBits, signBit, infinity, minExponent }: Format) => {
  const firstNormal = 1023 + minExponent;
  const roundings = new Int32Array(1 << 12);
  for (let exponent = 0; exponent < 1 << 11; exponent++) {
    // The significand's leading one, and any carry out of it, add to the exponent.
    const base = Math.max(exponent - firstNormal, 0) << fractionBits;
    const overflows = base + (1 << fractionBits) >= infinity;
    const lost = UPPER_FRACTION_BITS - fractionBits + Math.max(firstNormal - exponent, 0);
    const entry = overflows ? (infinity << 6) | (ALL_BITS - 1) : (base << 6) | (Math.min(lost, ALL_BITS) - 1);
    roundings[exponent] = entry | 32;
    roundings[(1 << 11) | exponent] = entry | 32 | (signBit << 6);
  }
  return roundings;
});

/** The bits of the double in the scratch buffer, rounded to nearest. `encodeHalf` writes out the same steps. */
export const roundScratch = withScratch((words, _, doubles) => (roundings: Int32Array): number => {
  const entry = roundings[(words[1] as number) >>> 20] as number;
  const significand = ((words[1] as number) & 0xfffff) | 0x100000 | +(words[0] !== 0);
  const bits = (((significand + (((significand >> entry) >> 1) & 1) - 1) >> entry) + (entry >> 5)) >> 1;
  return Number.isNaN(doubles[0]) ? HALF_NAN : bits;
});

/** `fma.rn`, from bits to bits, given the tables of the format. */
export const fusedHalf = withScratch(
  (_words, _floats, doubles) =>
    (values: Float32Array, roundings: Int32Array, a: number, b: number, c: number): number => {
      const product = (values[a] as number) * (values[b] as number);
      const addend = values[c] as number;
      const sum = product + addend;
      doubles[0] = sum - product === addend && sum - addend === product ? sum : sumToOdd(product, addend);
      return roundScratch(roundings);
    },
);
