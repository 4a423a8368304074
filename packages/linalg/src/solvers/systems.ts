// Square systems of equations, inverses and determinants.

import { type DType, empty, eye, type FloatType, type NDArray, where } from '@cu/array';
import type { MeanType, SpreadType } from '@cu/array/internal';
import { flagOf } from '@cu/array/internal';
import type { EngineOptions } from '../engine.ts';
import { checkSquare, diagonalOf, sidesOf } from '../matrices.ts';
import type { Inexact, Solving } from '../signatures.ts';
import { Batch, columnsOf } from './batch.ts';
import type { SolverEngine, Stack } from './engine/engine.ts';
import { epsilonOf } from './engine/precision.ts';
import { composeSolver } from './engine/request.ts';
import { failOnZero } from './failures.ts';

/** The options of `solveTriangular`. */
export interface TriangularOptions extends EngineOptions {
  /** Whether the matrix is the upper triangle. By default it is the lower one, as `cholesky` gives. */
  readonly upper?: boolean;
  /** Takes the diagonal for ones, and does not read it. */
  readonly unitDiagonal?: boolean;
}

/** A determinant as `sign * exp(logAbsDet)`. */
export interface SlogdetResult<D extends DType = DType, R extends DType = DType> {
  /** 1, -1, or a complex number of magnitude 1. It is 0 for a singular matrix. */
  sign: NDArray<D>;
  logAbsDet: NDArray<R>;
}

/** A solution, and the numbers among which a zero means a singular matrix, if there can be one. */
type Method = (engine: SolverEngine, a: Stack, b: Stack) => { solution: Stack; pivots?: NDArray };

const byElimination: Method = (engine, a, b) => engine.solve(a, b);

function solveBy(call: string, a: NDArray, b: NDArray, method: Method): NDArray {
  const order = checkSquare(call, a);
  const sides = columnsOf(call, a, b);
  const batch = new Batch(call, a, sides);
  const [, count] = sidesOf(sides);
  const shape = [...batch.shape, order, ...(b.ndim === 1 ? [] : [count])];
  if (batch.size * order * count === 0) return empty(shape, batch.dtype);

  const [left, right] = [batch.stack(a), batch.stack(sides)];
  // One matrix for the whole batch is factored once, with all the right-hand sides as its columns.
  const isShared = batch.size > 1 && a.size === order * order;
  const { solution, pivots } = isShared
    ? method(batch.engine, left.slice([0, 1]), right.swapAxes(0, 1).reshape([1, order, -1]))
    : method(batch.engine, left, right);
  const result = batch.result(isShared ? solution.reshape([order, -1, count]).swapAxes(0, 1) : solution);
  if (pivots) failOnZero(batch, 'singular', pivots, [result]);
  return result.reshape(shape);
}

/**
 * The `x` for which `matmul(a, x)` is `b`, by elimination with partial pivoting. `b` is one vector, or matrices whose columns
 * are right-hand sides. If a matrix is singular, each read of the result throws.
 *
 * A batch of vectors is `b.expandDims(-1)`. The rest of this comment covers all the solvers. Their operands may be any
 * views, and are never changed. Floats and complex numbers keep their dtype, and 16-bit floats are computed in
 * `float32`. Integers and bools count as `float64`. Every solver can be captured in a graph.
 *
 * **Matrices that have no result**
 *
 * Only the device sees the values, so the error is thrown by each read of a result, or of what was computed from it.
 * Its code is `CU_INVALID_ARGUMENT`. One bad matrix fails the whole batch, and the message says where one is.
 *
 * | calls | fail for |
 * |---|---|
 * | `solve`, `solveTriangular`, `inv` | A singular matrix: as in NumPy, one with a pivot that is exactly zero. One that is only nearly singular gives huge values, so use `lstsq` for it. Also an infinite pivot, as when elimination overflows |
 * | `cholesky` | A matrix that is not positive definite, or has a NaN |
 * | `eigh`, `eigvalsh`, `svd`, `svdvals`, `lstsq`, `pinv`, `matrixRank` | A NaN or an infinity in the matrix, a norm that overflows, or no convergence |
 *
 * In the other calls, and in `b`, a NaN spreads to the result. The determinant of a singular matrix is 0.
 *
 * **Methods**
 *
 * These are the methods of cu's kernels. The last row holds for both engines.
 *
 * | calls | method | for large matrices |
 * |---|---|---|
 * | `solve`, `inv`, `det` | Elimination with partial pivoting | Panels of 32 columns, and products |
 * | `solveTriangular`, `cholesky` | Substitution; Cholesky's | Halved down to 32 columns, with products between |
 * | `qr` | Householder reflections | Panels of 32 columns, and products. A tall matrix is cut into pieces of 1,024 rows or more, which are factored side by side (TSQR) |
 * | `svd` | QR, and then one-sided Jacobi on the triangle | Above order 64, each sweep is a launch for every 8 rows |
 * | `eigh` | One-sided Jacobi, on the matrix shifted to be definite | The same. Above order 32 it is computed in double precision |
 * | `lstsq`, `pinv`, `matrixRank` | `svd` | With over twice as many rows as columns, `lstsq` and `pinv` of single precision take `eigh` of `aᴴ a` in double precision, unless `rtol` is an array or is below the epsilon. Otherwise `lstsq` first shortens the system by a QR that forms no `q` |
 *
 * One thread takes a whole matrix, in its registers, if that is small: up to about 8 x 8, and up to 12 x 12 for some
 * calls in `float32`. Each such shape compiles its own kernel. A larger matrix or panel gets a block of threads.
 * Products run on `matmul`'s default engine, unless the call was given one.
 *
 * Jacobi's method does several times the arithmetic of LAPACK's, and all 64 sweeps are enqueued, though those after
 * convergence return at once. So without cuSOLVER, `eigh` and `svd` suit batches, and orders in the hundreds, better
 * than orders in the thousands. A matrix that needs more sweeps fails.
 *
 * Errors are small against the norm of the matrix. A singular value or an eigenvalue far below the largest has few
 * correct digits.
 *
 * **Differences from NumPy**
 *
 * | case | NumPy | here |
 * |---|---|---|
 * | A matrix that has no result | Raises at the call | Each read throws |
 * | `float32`, `complex64` | Computed in double precision, and rounded | Computed in single precision |
 * | `float16` | Refused | Computed in `float32` |
 * | The signs of eigenvectors and singular vectors | LAPACK's | May differ. So may those of `qr`, for a matrix of 2,048 rows or more |
 * | The default triangle of `solveTriangular` | Upper, in SciPy | Lower |
 * | `eigh`'s triangle | `UPLO` | `upper` |
 * | `lstsq` | One matrix; `rcond`; residuals only for a tall matrix of full rank | Batches; `rtol`; always residuals |
 * | The default tolerance | 1e-15 for `pinv`; double precision's for `lstsq`; no bound of 256 for `matrix_rank` | One rule: see `RankOptions` |
 * | A rank | `int64` for `matrix_rank`, which also takes a vector | `int32`, of matrices only |
 * | `slogdet`'s sign, for a matrix with a NaN | 1 or -1 | NaN |
 * | `eig`, `eigvals`, `cond`, `tensorinv`, `tensorsolve`, `multi_dot`, `qr`'s `'raw'` mode | Present | Absent |
 *
 * @function
 */
export const solve = ((a: NDArray, b: NDArray, options?: EngineOptions) =>
  composeSolver('solve', [a, b], options, [], () => solveBy('solve', a, b, byElimination))) as Solving<EngineOptions>;

/** As `solve`, for one triangle of `a`. The other is not read. @function */
export const solveTriangular = ((a: NDArray, b: NDArray, options?: TriangularOptions) => {
  const call = 'solveTriangular';
  return composeSolver(call, [a, b], options, ['upper', 'unitDiagonal'], () => {
    const upper = flagOf(call, 'upper', options?.upper);
    const unitDiagonal = flagOf(call, 'unitDiagonal', options?.unitDiagonal);
    return solveBy(call, a, b, (engine, left, right) => ({
      solution: engine.solveTriangular(left, right, { upper, unitDiagonal }),
      ...(!unitDiagonal && { pivots: diagonalOf(left) }),
    }));
  });
}) as Solving<TriangularOptions>;

/** `inv`, for a call that is running in a scope. */
export function inverseOf(call: string, a: NDArray): NDArray {
  return solveBy(call, a, eye(checkSquare(call, a), a.dtype), byElimination);
}

/** The inverse of each matrix. If one is singular, each read of the result throws. @function */
export const inv = ((a: NDArray, options?: EngineOptions) =>
  composeSolver('inv', [a], options, [], () => inverseOf('inv', a))) as Inexact<EngineOptions>;

function determinantOf(call: string, a: NDArray) {
  const order = checkSquare(call, a);
  const batch = new Batch(call, a);
  const pivots = a.size > 0 ? batch.engine.pivots(batch.stack(a)) : empty([batch.size, order], batch.working);
  const logs = pivots.abs().log();
  return { batch, pivots, logs, sign: pivots.sign().prod({ axis: 1 }), logAbsDet: logs.sum({ axis: 1 }) };
}

/** The determinant of each matrix. @function */
export const det = ((a: NDArray, options?: EngineOptions) =>
  composeSolver('det', [a], options, [], () => {
    const { batch, pivots, logs, sign, logAbsDet } = determinantOf('det', a);
    // The plain product is the more exact, unless it overflows or underflows on its way. Then the logarithms disagree.
    const product = pivots.prod({ axis: 1 });
    const rounding = logs
      .abs()
      .add(1)
      .sum({ axis: 1 })
      .mul(4 * epsilonOf(batch.working));
    const agrees = product.abs().log().sub(logAbsDet).abs().le(rounding);
    return batch.result(where(agrees, product, sign.mul(logAbsDet.exp()).add(0)));
  })) as Inexact<EngineOptions>;

/** The sign of each determinant and the logarithm of its magnitude, which does not overflow. */
export function slogdet<F extends FloatType>(a: NDArray<F>, options?: EngineOptions): SlogdetResult<F, F>;
export function slogdet<D extends DType>(
  a: NDArray<D>,
  options?: EngineOptions,
): SlogdetResult<MeanType[D], SpreadType[D]>;
export function slogdet(a: NDArray, options?: EngineOptions): SlogdetResult {
  return composeSolver('slogdet', [a], options, [], () => {
    const { batch, sign, logAbsDet } = determinantOf('slogdet', a);
    // Adding 0 turns -0 into 0.
    return { sign: batch.result(sign.add(0)), logAbsDet: batch.result(logAbsDet) };
  });
}
