// What follows from the singular values that are large enough to count.

import { concatenate, type DType, type FloatType, type NDArray, where } from '@cu/array';
import { canBroadcast, checkArray, isNDArray, promote, type SpreadType, showShape } from '@cu/array/internal';
import { cudaError, invalid } from '@cu/base';
import type { EngineOptions } from '../engine.ts';
import { adjoint, isComplex, sidesOf } from '../matrices.ts';
import type { Inexact, Solved } from '../signatures.ts';
import { Batch, columnsOf } from './batch.ts';
import type { Stack } from './engine/engine.ts';
import { epsilonOf, isSingle } from './engine/precision.ts';
import { product } from './engine/product.ts';
import { composeSolver } from './engine/request.ts';
import { decompose } from './factorizations.ts';
import { failOnZero } from './failures.ts';

/** The options of `lstsq`, `pinv` and `matrixRank`. */
export interface RankOptions extends EngineOptions {
  /**
   * A singular value counts as zero unless it exceeds the largest times this. An array is broadcast to the batch. By default
   * it is the precision's epsilon times the matrix's longer side, which in single precision counts for at most 256.
   */
  readonly rtol?: number | NDArray;
}

/** What `lstsq` gives. */
export interface LstsqResult<D extends DType = DType, R extends DType = DType> {
  solution: NDArray<D>;
  /** For each right-hand side, the sum of the squares of `b - a x`. */
  residuals: NDArray<R>;
  rank: NDArray<'int32'>;
  singularValues: NDArray<R>;
}

/** Without a bound, a float32 matrix of a million rows would lose every singular value under an eighth of its largest. */
const maxSingleSide = 256;

/** The tolerance for the matrices of `a`: a number, or an array of the shape `[batch, 1]`. */
function toleranceOf(batch: Batch, a: NDArray, rtol: RankOptions['rtol']): number | NDArray {
  const { call, working, shape } = batch;
  if (rtol === undefined) {
    const side = Math.max(...sidesOf(a));
    return epsilonOf(working) * (isSingle(working) ? Math.min(side, maxSingleSide) : side);
  }
  if (typeof rtol === 'number' && rtol >= 0) return rtol;
  if (!isNDArray(rtol) || isComplex(rtol)) throw invalid(call, 'a number from 0 up, or a real array, for "rtol"', rtol);
  checkArray(call, rtol);
  if (canBroadcast(rtol.shape, shape)) return rtol.broadcastTo(shape).reshape([batch.size, 1]);
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} cannot broadcast an "rtol" of shape ${showShape(rtol.shape)} to the batch, whose shape is ${showShape(shape)}.`,
  );
}

function countsOf(s: NDArray, tolerance: number | NDArray): NDArray<'bool'> {
  return s.gt(s.slice([], [0, 1]).mul(tolerance));
}

function rankOf(batch: Batch, counts: NDArray<'bool'>): NDArray<'int32'> {
  return counts.sum({ axis: 1, dtype: 'int32' }).reshape(batch.shape);
}

/** A solution, the singular values, and which of those count. */
interface Quotient {
  readonly x: Stack;
  readonly s: NDArray;
  readonly counts: NDArray<'bool'>;
}

/** The pseudo-inverse of `a`, times `b` if there is one. */
function divide(batch: Batch, a: Stack, b: Stack | undefined, tolerance: number | NDArray): Quotient {
  const [rows, columns] = sidesOf(a);
  if (a.size === 0 || rows <= 2 * columns) return bySvd(batch, a, b, tolerance);
  // The normal equations lose the singular values that a finer tolerance asks for. Those of an array are not known here.
  const isCoarse = typeof tolerance === 'number' && tolerance >= epsilonOf(a.dtype);
  if (isSingle(a.dtype) && isCoarse) return byNormalEquations(batch, a, b, tolerance);
  return b && sidesOf(b)[1] <= columns
    ? bySvd(batch, ...shortened(batch, a, b), tolerance)
    : bySvd(batch, a, b, tolerance);
}

/**
 * For single precision, by the eigenvectors of `aᴴ a` in double precision. Squaring the condition number costs that fewer
 * digits than it has to spare, and nearly all the work is one product.
 */
function byNormalEquations(batch: Batch, a: Stack, b: Stack | undefined, tolerance: number | NDArray): Quotient {
  const double = promote(a.dtype, 'float64');
  const wide = a.astype(double);
  const { values, vectors, converged } = batch.engine.eigh(product(adjoint(wide), wide), true);
  failOnZero(batch, 'unconverged', converged, [values, vectors as Stack]);
  const s = values.flip(1).maximum(0).sqrt();
  const [v, counts] = [(vectors as Stack).flip(2), countsOf(s, tolerance)];
  const projected = product(adjoint(v), b ? product(adjoint(wide), b.astype(double)) : adjoint(wide));
  const x = product(v, where(counts.expandDims(2), projected.div(s.square().expandDims(2)), false)).astype(a.dtype);
  return { x, s, counts };
}

function bySvd(batch: Batch, a: Stack, b: Stack | undefined, tolerance: number | NDArray): Quotient {
  const [s, u, vh] = decompose(batch, a, 'reduced') as [NDArray, Stack, Stack];
  const counts = countsOf(s, tolerance);
  const projected = b ? product(adjoint(u), b) : adjoint(u);
  const x = product(adjoint(vh), where(counts.expandDims(2), projected.div(s.expandDims(2)), false));
  return { x, s, counts };
}

/**
 * The `x` that minimizes the norm of `b - a x`, and of several such the least. `a` has any shape and rank, and `b` is as for
 * `solve`.
 */
export function lstsq<F extends FloatType>(
  a: NDArray<F>,
  b: NDArray<NoInfer<F>>,
  options?: RankOptions,
): LstsqResult<F, F>;
export function lstsq<A extends DType, B extends DType>(
  a: NDArray<A>,
  b: NDArray<B>,
  options?: RankOptions,
): LstsqResult<Solved<A, B>, SpreadType[Solved<A, B>]>;
export function lstsq(a: NDArray, b: NDArray, options?: RankOptions): LstsqResult {
  return composeSolver('lstsq', [a, b], options, ['rtol'], () => {
    const sides = columnsOf('lstsq', a, b);
    const batch = new Batch('lstsq', a, sides);
    const tolerance = toleranceOf(batch, a, options?.rtol);
    const [left, right] = [batch.stack(a), batch.stack(sides)];
    const { x, s, counts } = divide(batch, left, right, tolerance);
    const residuals = right.sub(product(left, x)).abs().square().sum({ axis: 1 });
    const shaped = (y: NDArray): NDArray => batch.result(b.ndim === 1 ? y.squeeze(-1) : y);
    return {
      solution: shaped(x),
      residuals: shaped(residuals),
      rank: rankOf(batch, counts),
      singularValues: batch.result(s),
    };
  });
}

/** For a tall system, a square one with its solution. The R of `[a b]` holds Qᴴ b, so Q is never formed. */
function shortened(batch: Batch, a: Stack, b: Stack): [Stack, Stack] {
  const [, columns] = sidesOf(a);
  using system = concatenate([a, b], { axis: 2 });
  const { r } = batch.engine.qr(system, 'none');
  return [r.slice([], [0, columns], [0, columns]), r.slice([], [0, columns], [columns])];
}

/** The Moore-Penrose pseudo-inverse of each matrix. @function */
export const pinv = ((a: NDArray, options?: RankOptions) =>
  composeSolver('pinv', [a], options, ['rtol'], () => {
    const batch = new Batch('pinv', a);
    const tolerance = toleranceOf(batch, a, options?.rtol);
    return batch.result(divide(batch, batch.stack(a), undefined, tolerance).x);
  })) as Inexact<RankOptions>;

/** How many singular values of each matrix count. */
export function matrixRank(a: NDArray, options?: RankOptions): NDArray<'int32'> {
  return composeSolver('matrixRank', [a], options, ['rtol'], () => {
    const batch = new Batch('matrixRank', a);
    const tolerance = toleranceOf(batch, a, options?.rtol);
    return rankOf(batch, countsOf(decompose(batch, batch.stack(a), 'none')[0] as NDArray, tolerance));
  });
}
