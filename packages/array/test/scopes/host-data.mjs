// Elements on the host: those that programs upload, and the meaning of those that they read back.

import { arrayTypes } from '../numpy/read-recording.mjs';
import { Random } from './generator/random.mjs';

const single = new Float32Array(1);
const singleBits = new Uint32Array(single.buffer);

/** How each 16-bit float is made, by dropping bits, and read. */
const halves = {
  bfloat16: {
    encode(number) {
      single[0] = number;
      return singleBits[0] >>> 16;
    },
    decode(bits) {
      singleBits[0] = bits << 16;
      return single[0];
    },
  },
  float16: {
    encode(number) {
      if (Number.isNaN(number)) return 0x7e00;
      single[0] = number;
      const rebiased = ((singleBits[0] & 0x7fffffff) >>> 13) - ((127 - 15) << 10);
      return ((singleBits[0] >>> 16) & 0x8000) | Math.min(Math.max(rebiased, 0), 0x7c00);
    },
    decode(bits) {
      const [sign, exponent, fraction] = [bits & 0x8000 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
      if (exponent === 31) return fraction ? NaN : sign * Infinity;
      return sign * (exponent ? 1024 + fraction : 2 * fraction) * 2 ** (exponent - 25);
    },
  },
};

const extremeFloats = [NaN, Infinity, -Infinity, -0, 0, 1e-40, 3e38, -65504, 1e-7, 2 ** 24];
const extremeIntegers = [127, -128, 255, 32767, -32768, 2 ** 31 - 1, -(2 ** 31), 2 ** 53, -(2 ** 63), -1];

/** Flat data of zeros, as `data()` would give it. */
export function emptyData(count, dtype) {
  return new arrayTypes[dtype](dtype.startsWith('complex') ? 2 * count : count);
}

/** Flat data whose numbers come from `next`. */
export function dataFrom(count, dtype, next) {
  const encode = halves[dtype]?.encode ?? (dtype.endsWith('int64') ? BigInt : Number);
  return emptyData(count, dtype).map(() => encode(next()));
}

/** Whole numbers from -9 to 9; or `'fractions'` in that range; or `'extremes'` of the dtype among the whole numbers. */
export function hostData(count, dtype, seed, kind) {
  const random = new Random(seed);
  const extremes = dtype.includes('int') ? extremeIntegers : extremeFloats;
  return dataFrom(count, dtype, () => {
    if (dtype === 'bool') return random.between(0, 1);
    if (kind === 'fractions') return 18 * random.fraction() - 9;
    if (kind === 'extremes' && random.chance(Math.min(0.25, 8 / count))) return random.oneOf(extremes);
    return random.between(dtype.startsWith('uint') ? 0 : -9, 9);
  });
}

/** Flat data as numbers or bigints, of which no two have the same value unless they had the same bits or are NaN. */
export function numbersOf(data, dtype) {
  return dtype in halves ? Float32Array.from(data, halves[dtype].decode) : data;
}
