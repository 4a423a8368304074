// The arithmetic of the tensor cores. The PTX ISA leaves its order and rounding open; this is as measured on sm_90.

import { fusedExactly } from './exact.ts';
import { FORMATS, type Rounding } from './formats.ts';
import type { Element, MatrixShape } from './fragments.ts';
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
  return termByTerm((x, y, sum) => fusedExactly(x, y, sum, rounding));
}

/** How many bits the adder keeps below the largest exponent of its terms. */
const ADDER_BITS = 25;
/** Below the exponent of any term, even as one factor of two. */
const EXPONENT_OF_ZERO = -1024;

/** The sum's format and rounding, its least normal exponent, and the least exponent that the adder aligns to. */
const ADDERS = {
  f16: { format: FORMATS.f16, rounding: 'rn', minNormal: -14, minAligned: -21 },
  f32: { format: FORMATS.f32, rounding: 'rz', minNormal: -126, minAligned: -133 },
} as const;

const aExponents = new Int32Array(512);
const bExponents = new Int32Array(512);

function exponentOf(value: number, minNormal: number): number {
  asDouble[0] = value;
  return value === 0 ? EXPONENT_OF_ZERO : Math.max((((asWords[1] as number) >> 20) & 0x7ff) - 1023, minNormal);
}

/**
 * The product of floats narrower than a double. The adder takes the sum so far and a group of exact products at once,
 * cuts each off below the largest exponent among them, and rounds only the total. A product's exponent is the sum of
 * its factors', even if their significands multiply to 2 or more.
 */
export function narrowProduct(factor: Element, sumsHalves: boolean): Product {
  const { format, rounding, minNormal, minAligned } = ADDERS[sumsHalves ? 'f16' : 'f32'];
  const minFactor = ADDERS[factor.name === 'f16' ? 'f16' : 'f32'].minNormal;
  const groupLength = factor.name === 'tf32' ? 4 : 16;
  return ({ m, n, k }, a, b, c) => {
    for (let at = 0; at < m * k; at++) aExponents[at] = exponentOf(a[at] as number, minFactor);
    for (let at = 0; at < k * n; at++) bExponents[at] = exponentOf(b[at] as number, minFactor);
    for (let at = 0; at < m * n; at++) {
      const rowStart = Math.floor(at / n) * k;
      const column = at % n;
      let sum = c[at] as number;
      for (let first = 0; first < k; first += groupLength) {
        let largest = Math.max(exponentOf(sum, minNormal), minAligned);
        for (let term = first; term < first + groupLength; term++) {
          largest = Math.max(
            largest,
            (aExponents[rowStart + term] as number) + (bExponents[term * n + column] as number),
          );
        }
        // An infinity has the exponent 1024, and stays what it is at any scale.
        const scale = doubleOf(0, (1023 + ADDER_BITS - Math.min(largest, 512)) << 20);
        let total = Math.trunc(sum * scale);
        for (let term = first; term < first + groupLength; term++) {
          total += Math.trunc((a[rowStart + term] as number) * (b[term * n + column] as number) * scale);
        }
        total /= scale;
        // Though it rounds towards zero, it overflows to infinity; and it never gives -0.
        sum = format.decode(format.encode(Math.abs(total) < 2 ** 128 ? total : total * Infinity, rounding)) + 0;
      }
      c[at] = sum;
    }
  };
}
