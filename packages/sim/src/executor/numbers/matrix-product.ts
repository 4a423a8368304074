// The arithmetic of the tensor cores. The PTX ISA leaves its order and rounding open; this is as measured on sm_90.

import { fusedExactly } from './exact.ts';
import { FORMATS, Format, type Rounding } from './formats.ts';
import type { Element, MatrixShape } from './fragments.ts';
import { fusedToNearest } from './fused.ts';
import { asDouble, asWords, doubleOf } from './scratch.ts';

/** Turns C into `A * B + C`. All three are row-major. */
export type Product = (shape: MatrixShape, a: Float64Array, b: Float64Array, c: Float64Array) => void;

/** A product that takes the terms of each sum in order, and then finishes it. */
function termByTerm(step: (x: number, y: number, sum: number) => number, finish = (sum: number) => sum): Product {
  return ({ m, n, k }, a, b, c) => {
    for (let at = 0; at < m * n; at++) {
      const [row, column] = [Math.floor(at / n), at % n];
      let sum = c[at] as number;
      for (let term = 0; term < k; term++) sum = step(a[row * k + term] as number, b[term * n + column] as number, sum);
      c[at] = finish(sum);
    }
  };
}

/** The product of integers, whose sums wrap or saturate. */
export function integerProduct(saturates: boolean): Product {
  const clamp = (sum: number) => Math.max(-(2 ** 31), Math.min(sum, 2 ** 31 - 1));
  return termByTerm((x, y, sum) => sum + x * y, saturates ? clamp : undefined);
}

/** The products of single bits, by the operation that stands for multiplying. */
export const BIT_PRODUCTS = {
  and: termByTerm((x, y, sum) => sum + (x & y)),
  xor: termByTerm((x, y, sum) => sum + (x ^ y)),
};

/** The product of doubles, which is a chain of fused multiply-adds. */
export function doubleProduct(rounding: Rounding): Product {
  return termByTerm(rounding === 'rn' ? fusedToNearest : (x, y, sum) => fusedExactly(x, y, sum, rounding));
}

/** Below the exponent of any term, even as one factor of two. */
const EXPONENT_OF_ZERO = -1024;

/** What adds the products of floats narrower than a double. */
interface Adder {
  /** How many bits it keeps below the largest exponent of its terms, and the least exponent that it aligns to. */
  readonly keptBits: number;
  readonly minAligned: number;
  /** The sum's. */
  readonly format: Format;
  readonly rounding: Rounding;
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
const aExponents = new Int32Array(MAX_FACTORS);
/** B is transposed, so that the terms of a sum are neighbours. */
const bExponents = new Int32Array(MAX_FACTORS);
const bColumns = new Float64Array(MAX_FACTORS);

function exponentOf(value: number, minNormal: number): number {
  asDouble[0] = value;
  return value === 0 ? EXPONENT_OF_ZERO : Math.max((((asWords[1] as number) >> 20) & 0x7ff) - 1023, minNormal);
}

const minNormalOf = ({ smallest }: Format): number => Math.round(Math.log2(smallest));
const formatOf = ({ name }: Element): Format => FORMATS[name as keyof typeof FORMATS];

/**
 * The adder takes the sum so far and a group of exact products at once, cuts each off below the largest exponent among
 * them, and rounds only the total. A product's exponent is the sum of its factors', even if their significands multiply
 * to 2 or more.
 */
function alignedProduct(aFormat: Format, bFormat: Format, adder: Adder, groupLength: number): Product {
  const { keptBits, minAligned, format, rounding } = adder;
  const [minA, minB, minSum] = [minNormalOf(aFormat), minNormalOf(bFormat), minNormalOf(format)];
  return ({ m, n, k }, a, b, c) => {
    for (let at = 0; at < m * k; at++) aExponents[at] = exponentOf(a[at] as number, minA);
    for (let column = 0, at = 0; column < n; column++) {
      for (let term = 0; term < k; term++, at++) {
        bColumns[at] = b[term * n + column] as number;
        bExponents[at] = exponentOf(bColumns[at] as number, minB);
      }
    }
    for (let at = 0; at < m * n; at++) {
      const rowStart = Math.floor(at / n) * k;
      const columnStart = (at % n) * k;
      let sum = c[at] as number;
      for (let first = 0; first < k; first += groupLength) {
        let largest = Math.max(exponentOf(sum, minSum), minAligned);
        for (let term = first; term < first + groupLength; term++) {
          const exponent = (aExponents[rowStart + term] as number) + (bExponents[columnStart + term] as number);
          largest = Math.max(largest, exponent);
        }
        // An infinity has the exponent 1024, and stays what it is at any scale.
        const scale = doubleOf(0, (1023 + keptBits - Math.min(largest, 512)) << 20);
        let total = Math.trunc(sum * scale);
        for (let term = first; term < first + groupLength; term++) {
          total += Math.trunc((a[rowStart + term] as number) * (bColumns[columnStart + term] as number) * scale);
        }
        total /= scale;
        // Though it rounds towards zero, it overflows to infinity; and it never gives -0.
        sum = format.decode(format.encode(Math.abs(total) < 2 ** 128 ? total : total * Infinity, rounding)) + 0;
      }
      c[at] = sum;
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
