// The 16-bit floats, which the host holds as their bits because Node 20 has no typed array of them.

import { floatFormats } from './dtype.ts';

/** The dtypes of 16-bit floats. */
export type Half = 'float16' | 'bfloat16';

/** The bits of a half's NaN, as a GPU makes it, and of a float32's infinity. */
const [nan, floatInfinity] = [0x7fff, 0x7f800000];

/** The bits of the nearest half, or the even one of two; nothing for a finite number that would round to infinity. */
export function encodeHalf(dtype: Half, value: number): number | undefined {
  const { fractionBits, bias } = floatFormats[dtype];
  const infinity = (2 * bias + 1) << fractionBits;
  if (Number.isNaN(value)) return nan;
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

/** Rounds each float to the nearest half, or the even one of two, as a GPU does. What is too large becomes infinite. */
export function encodeHalves(dtype: Half, floats: Float32Array, halves: Uint16Array): void {
  const words = new Int32Array(floats.buffer, floats.byteOffset, floats.length);
  if (dtype === 'float16') {
    for (let index = 0; index < words.length; index++) halves[index] = toFloat16(words[index] as number);
  } else for (let index = 0; index < words.length; index++) halves[index] = toBfloat16(words[index] as number);
}

function toBfloat16(word: number): number {
  return (word & 0x7fffffff) > floatInfinity ? nan : (word + 0x7fff + ((word >> 16) & 1)) >> 16;
}

function toFloat16(word: number): number {
  const [sign, magnitude] = [(word >> 16) & 0x8000, word & 0x7fffffff];
  if (magnitude > floatInfinity) return nan;
  // From this exponent on a half is normal, and keeps all but 13 bits. Each step below it loses one more.
  const exponent = (magnitude >> 23) - 113;
  const lost = exponent >= 0 ? 13 : Math.min(25, 13 - exponent);
  const bits = (magnitude & 0x7fffff) + (exponent >= 0 ? (exponent + 1) << 23 : 1 << 23);
  return sign | Math.min(0x7c00, (bits + (1 << (lost - 1)) - 1 + ((bits >> lost) & 1)) >> lost);
}

const tables: Partial<Record<Half, Float32Array>> = {};

/** Gives each half's value. */
export function decodeHalves(dtype: Half, halves: Uint16Array, floats: Float32Array): void {
  tables[dtype] ??= new Float32Array(1 << 16).map((_, bits) => decodeHalf(dtype, bits));
  const table = tables[dtype];
  for (let index = 0; index < halves.length; index++) floats[index] = table[halves[index] as number] as number;
}
