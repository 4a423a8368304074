// Which engine is faster for a product. The rule is fixed, so that a program gives the same bits on every run.

import { sizeOf } from '@cu/array/internal';
import { type DType, isHalf } from '@cu/base';
import type { Product } from './problem/product.ts';
import { suitsTensorCores } from './tensor/plan.ts';

/** Up to this many terms in each sum, and multiplications in all, calling cuBLAS takes the host longer than the work takes us. */
const [maxSmallTerms, maxSmallProducts] = [128, 2 ** 21];

/** The architecture whose best instructions our kernels use. On others, cuBLAS is taken to be faster. */
const hopper = 90;

/** Gives the test of whether our kernels are at least as fast as cuBLAS on an architecture. */
export function kernelsAreFaster(product: Product, input: DType): (architecture: number) => boolean {
  const { batch, a, c } = product;
  const isSmall = a.columns <= maxSmallTerms && sizeOf(batch) * c.rows * c.columns * a.columns <= maxSmallProducts;
  const winsOnHopper = isHalf(input) && a.dtype === input && suitsTensorCores(product, hopper, false);
  return (architecture) => isSmall || (architecture === hopper && winsOnHopper);
}
