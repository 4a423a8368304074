// The tensor cores' products of floats narrower than a double. The PTX ISA leaves their order and rounding open; this is
// as measured on sm_90.

import { FORMATS, Format, powerOfTwo, roundToEven } from './formats.ts';
import type { Element, MatrixShape } from './fragments.ts';
import type { Product } from './matrix-product.ts';
import { asDouble, asWords } from './scratch.ts';

/** Below the exponent of any term, even as one factor of two. */
const EXPONENT_OF_ZERO = -1024;

/** What adds the products of floats narrower than a double. */
interface Adder {
  /** How many bits it keeps below the largest exponent of its terms, and the least exponent that it aligns to. */
  readonly keptBits: number;
  readonly minAligned: number;
  /** The sum's. */
  readonly format: Format;
  readonly rounding: 'rn' | 'rz';
}

const ADDERS = {
  f16: { keptBits: 25, minAligned: -21, format: FORMATS.f16, rounding: 'rn' },
  f32: { keptBits: 25, minAligned: -133, format: FORMATS.f32, rounding: 'rz' },
} as const satisfies Record<string, Adder>;

/** The sums of 8-bit floats have only 13 bits of fraction. */
const BYTE_ADDERS = {
  f16: { ...ADDERS.f16, keptBits: 13 },
  f32: { ...ADDERS.f32, keptBits: 13, format: new Format({ fractionBits: 13, bias: 127 }) },
} as const satisfies Record<string, Adder>;

const MAX_FACTORS = 32 * 256;
const scratch = {
  aExponents: new Int32Array(MAX_FACTORS),
  /** B is transposed, so that the terms of a sum are neighbours. */
  bExponents: new Int32Array(MAX_FACTORS),
  bColumns: new Float64Array(MAX_FACTORS),
};

/** An infinity or a NaN stays what it is at any scale, so it gets an exponent that the table of powers can serve. */
function exponentOf(value: number, minExponent: number): number {
  if (value === 0) return EXPONENT_OF_ZERO;
  asDouble[0] = value;
  return Math.max(Math.min((((asWords[1] as number) >> 20) & 0x7ff) - 1023, 256), minExponent);
}

const formatOf = ({ name }: Element): Format => FORMATS[name as keyof typeof FORMATS];

/** Even an adder that rounds towards zero overflows to infinity, and none gives -0. */
function roundSum(total: number, { format, rounding }: Adder, minExponent: number): number {
  if (total === 0) return 0;
  const lastPlace = exponentOf(total, minExponent) - format.fractionBits;
  const units = total * powerOfTwo(-lastPlace);
  const rounded = (rounding === 'rz' ? Math.trunc(units) : roundToEven(units)) * powerOfTwo(lastPlace);
  return Math.abs(rounded) > format.largest ? rounded * Infinity : rounded + 0;
}

/** The larger of two small integers, with no branch to mispredict. */
function larger(x: number, y: number): number {
  const excess = (x - y) | 0;
  return (x - (excess & (excess >> 31))) | 0;
}

/**
 * The adder takes the sum so far and a group of exact products at once, cuts each off below the largest exponent among
 * them, and rounds only the total. A product's exponent is the sum of its factors', even if their significands multiply
 * to 2 or more.
 */
function alignedProduct(aFormat: Format, bFormat: Format, adder: Adder, groupLength: number): Product {
  const { keptBits, minAligned } = adder;
  const [minA, minB, minSum] = [aFormat.minExponent, bFormat.minExponent, adder.format.minExponent];
  return ({ m, n, k }, a, b, c) => {
    const { aExponents, bExponents, bColumns } = scratch;
    for (let at = 0; at < m * k; at++) aExponents[at] = exponentOf(a[at] as number, minA);
    for (let column = 0, at = 0; column < n; column++) {
      for (let term = 0; term < k; term++, at++) {
        bColumns[at] = b[term * n + column] as number;
        bExponents[at] = exponentOf(bColumns[at] as number, minB);
      }
    }
    for (let first = 0; first < k; first += groupLength) {
      for (let row = 0, at = 0; row < m; row++) {
        const start = row * k + first;
        const end = start + groupLength;
        for (let column = 0; column < n; column++, at++) {
          const sum = c[at] as number;
          let largest = larger(exponentOf(sum, minSum), minAligned);
          for (let i = start, j = column * k + first; i < end; i++, j++) {
            largest = larger(largest, ((aExponents[i] as number) + (bExponents[j] as number)) | 0);
          }
          const scale = powerOfTwo(keptBits - largest);
          let total = Math.trunc(sum * scale);
          for (let i = start, j = column * k + first; i < end; i++, j++) {
            total += Math.trunc((a[i] as number) * (bColumns[j] as number) * scale);
          }
          c[at] = roundSum(total * powerOfTwo(largest - keptBits), adder, minSum);
        }
      }
    }
  };
}

/** The product of floats narrower than a double, `groupLength` terms at a time. */
export function narrowProduct(a: Element, b: Element, sum: keyof typeof ADDERS, groupLength: number): Product {
  return alignedProduct(formatOf(a), formatOf(b), (a.bits === 8 ? BYTE_ADDERS : ADDERS)[sum], groupLength);
}

/**
 * What sm_90 makes of an `mma` of 8-bit floats: a product of halves for the low pair of each register, another for the
 * high pair, and then an ordinary addition of C.
 */
export function widenedProduct({ m, n, k }: MatrixShape, sum: keyof typeof ADDERS): Product {
  const halves = alignedProduct(FORMATS.f16, FORMATS.f16, ADDERS[sum], k / 2);
  const { format } = ADDERS[sum];
  const termAt = (index: number): number => 4 * ((index % (k / 2)) >> 1) + (index < k / 2 ? 0 : 2) + (index & 1);
  const [left, right, sums] = [new Float64Array(m * k), new Float64Array(k * n), new Float64Array(m * n)];
  return (shape, a, b, c) => {
    for (let at = 0; at < m * k; at++) left[at] = a[at - (at % k) + termAt(at % k)] as number;
    for (let at = 0; at < k * n; at++) right[at] = b[termAt(Math.floor(at / n)) * n + (at % n)] as number;
    halves(shape, left, right, sums.fill(0));
    for (let at = 0; at < m * n; at++)
      c[at] = format.decode(format.encode((c[at] as number) + (sums[at] as number), 'rn'));
  };
}
