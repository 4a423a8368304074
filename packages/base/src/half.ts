// The 16-bit floats, which the host holds as their bits because Node 20 has no typed array of them.

import { floatFormats } from './dtype.ts';

type Half = 'float16' | 'bfloat16';

/** The bits of the nearest half, or the even one of two; nothing for a finite number that would round to infinity. */
export function encodeHalf(dtype: Half, value: number): number | undefined {
  const { fractionBits, bias } = floatFormats[dtype];
  const infinity = (2 * bias + 1) << fractionBits;
  if (Number.isNaN(value)) return 0x7fff;
  const sign = value < 0 || Object.is(value, -0) ? 0x8000 : 0;
  const magnitude = Math.abs(value);
  if (magnitude === Number.POSITIVE_INFINITY) return sign | infinity;

  // log2 can be out by one next to a power of two, and there both exponents round to that power.
  const exponent = Math.max(Math.floor(Math.log2(magnitude)), 1 - bias);
  const scaled = magnitude * 2 ** (fractionBits - exponent);
  const nearest = Math.round(scaled);
  const significand = nearest - scaled === 0.5 ? nearest & ~1 : nearest;
  // The significand's leading one, and any carry out of it, add to the exponent.
  const bits = ((exponent + bias - 1) << fractionBits) + significand;
  return bits < infinity ? sign | bits : undefined;
}

/** The number that a half's bits stand for. */
export function decodeHalf(dtype: Half, bits: number): number {
  const { fractionBits, bias } = floatFormats[dtype];
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits & 0x7fff) >> fractionBits;
  const fraction = (bits & ((1 << fractionBits) - 1)) / (1 << fractionBits);
  if (exponent === 2 * bias + 1) return fraction === 0 ? sign * Number.POSITIVE_INFINITY : Number.NaN;
  return sign * (exponent === 0 ? fraction * 2 ** (1 - bias) : (1 + fraction) * 2 ** (exponent - bias));
}
