import { MAX_ELEMENTS, type MatrixShape } from '../../numbers/fragments.ts';
import type { Product } from '../../numbers/matrix-product.ts';
import type { Collective } from '../../runtime/warp.ts';
import { Matrix } from './matrix.ts';
import type { RegisterMatrix } from './register-matrix.ts';
import { wholeWarp } from './whole-warp.ts';

/** A, B, and C, which becomes D. */
type Operands = readonly [a: Matrix, b: Matrix, c: Matrix];

let scratch: Operands | undefined;

/** The operands of the next product, with no taints. Threads run one at a time, so there is one set. */
export function takeOperands(): Operands {
  scratch ??= [new Matrix(MAX_ELEMENTS), new Matrix(MAX_ELEMENTS), new Matrix(MAX_ELEMENTS)];
  for (const matrix of scratch) matrix.clearTaints();
  return scratch;
}

/**
 * Turns C into `A * B + C`. An undefined factor taints only its own row or column of sums, since kernels often multiply
 * whole tiles at a matrix's edge and store only a part.
 */
export function multiply(shape: MatrixShape, product: Product, [a, b, c]: Operands): void {
  product(shape, a.values, b.values, c.values);
  if (!a.isTainted && !b.isTainted) return;
  const { m, n, k } = shape;
  const [ofRows, ofColumns] = [new Int32Array(m), new Int32Array(n)];
  for (let at = 0; at < m * k; at++) ofRows[Math.floor(at / k)] ||= a.taints[at] as number;
  for (let at = 0; at < k * n; at++) ofColumns[at % n] ||= b.taints[at] as number;
  for (let at = 0; at < m * n; at++) {
    c.taint(at, (ofRows[Math.floor(at / n)] || ofColumns[at % n] || c.taints[at]) as number);
  }
}

/** One `mma` or `wmma.mma`. */
export function warpProduct(
  name: string,
  shape: MatrixShape,
  product: Product,
  [d, ...sources]: readonly [d: RegisterMatrix, a: RegisterMatrix, b: RegisterMatrix, c: RegisterMatrix],
): Collective {
  return wholeWarp(name, (warp) => {
    const operands = takeOperands();
    for (const [index, source] of sources.entries()) source.gather(warp, operands[index] as Matrix);
    multiply(shape, product, operands);
    d.scatter(warp, operands[2]);
  });
}
