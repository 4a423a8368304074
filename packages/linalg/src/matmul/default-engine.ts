// Which engine is faster for a product. The rule is fixed, so that a program gives the same bits on every run.

import { sizeOf } from '@cu/array/internal';
import { type DType, isHalf } from '@cu/base';
import type { Target } from '../target.ts';
import type { Product } from './problem/product.ts';
import { needsCopies, suitsTensorCores } from './tensor/plan.ts';
import { choosePartition } from './tensor/tiling.ts';

/** Up to this many terms in each sum, and multiplications in all, calling cuBLAS takes the host longer than the work takes us. */
const [maxSmallTerms, maxSmallProducts] = [128, 2 ** 21];

/** The device that the rule was measured on. Only its architecture has its best instructions in our kernels. */
const h100: Target = { architecture: 90, multiprocessors: 132, sharedBytes: 227 << 10, l2Bytes: 50 << 20 };

/** From this many multiplications on, copying unaligned factors for our kernels takes less time than cuBLAS loses on them. */
const minWorkToRepayCopies = 2 ** 28;
/** How much of its rounds of tiles a product must fill. cuBLAS has more sizes of tile, and so wastes less on the others. */
const minFill = 0.9;

/** Gives the test of whether our kernels are at least as fast as cuBLAS on an architecture. `input` is what they would read. */
export function kernelsAreFaster(product: Product, input: DType): (architecture: number) => boolean {
  const { batch, a, b, c } = product;
  const work = sizeOf(batch) * c.rows * c.columns * a.columns;
  if (a.columns <= maxSmallTerms && work <= maxSmallProducts) return () => true;
  const isFaster = isHalf(input) && a.dtype === input && b.dtype === input && halvesAreFaster(product, work);
  return (architecture) => isFaster && architecture === h100.architecture;
}

function halvesAreFaster(product: Product, work: number): boolean {
  const { batch, a, c } = product;
  if (Math.min(c.rows, c.columns) === 1) return batch.length === 0;
  if (!suitsTensorCores(product, h100.architecture, false)) return false;
  if (needsCopies(product)) return work >= minWorkToRepayCopies;
  if (a.columns <= maxSmallTerms) return true;
  const { tiling, parts, tiles } = choosePartition(product, h100);
  const slots = Math.ceil(tiles / h100.multiprocessors) * h100.multiprocessors;
  return parts === 1 && tiling.columns > 128 && work / a.columns >= minFill * slots * tiling.rows * tiling.columns;
}
