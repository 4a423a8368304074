// The tensor cores' products of integers and doubles. The PTX ISA leaves the order of terms open; this is as on sm_90.

import { fusedExactly } from './exact.ts';
import type { Rounding } from './formats.ts';
import type { MatrixShape } from './fragments.ts';
import { fusedToNearest } from './fused.ts';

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
