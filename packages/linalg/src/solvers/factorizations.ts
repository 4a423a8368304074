// Cholesky's factorization, QR, eigenvalues and singular values.

import { concatenate, type DType, empty, eye, type FloatType, type NDArray, zeros } from '@cu/array';
import { flagOf, type MeanType, partType, type SpreadType } from '@cu/array/internal';
import { invalid } from '@cu/base';
import type { EngineOptions } from '../engine.ts';
import { adjoint, checkSquare, diagonalOf, sidesOf } from '../matrices.ts';
import type { Inexact, RealValued } from '../signatures.ts';
import { Batch } from './batch.ts';
import type { Basis, Stack } from './engine/engine.ts';
import { composeSolver } from './engine/request.ts';
import { failOnZero } from './failures.ts';

/** The options of `cholesky`, `eigh` and `eigvalsh`. */
export interface HermitianOptions extends EngineOptions {
  /** Reads the upper triangle and not the lower one. `cholesky` then gives the upper factor. */
  readonly upper?: boolean;
}

/** The options of `qr`. */
export interface QrOptions extends EngineOptions {
  /** By default `q` has as many columns as the matrix's shorter side. `'complete'` makes it square, and `'r'` leaves it out. */
  readonly mode?: 'reduced' | 'complete' | 'r';
}

/** The options of `svd`. */
export interface SvdOptions extends EngineOptions {
  /** Whether `u` and `vh` are square, as by default. Otherwise they have one vector for each singular value. */
  readonly fullMatrices?: boolean;
}

/** A matrix as `matmul(q, r)`. */
export interface QrResult<D extends DType = DType> {
  /** Its columns are orthonormal. */
  q: NDArray<D>;
  /** It is upper triangular. */
  r: NDArray<D>;
}

/** The eigenvalues of Hermitian matrices, ascending, and their orthonormal eigenvectors, as columns. */
export interface EighResult<D extends DType = DType, R extends DType = DType> {
  eigenvalues: NDArray<R>;
  eigenvectors: NDArray<D>;
}

/** A matrix as the product of `u`, the diagonal matrix of `s`, which descends, and `vh`. */
export interface SvdResult<D extends DType = DType, R extends DType = DType> {
  u: NDArray<D>;
  s: NDArray<R>;
  vh: NDArray<D>;
}

const bases = { reduced: 'reduced', complete: 'complete', r: 'none' } as const;

/** The orthogonal factor of an empty stack. */
function trivialBasis(batch: Batch, rows: number, columns: number): Stack {
  return eye(rows, batch.working, { columns }).broadcastTo([batch.size, rows, columns]);
}

/**
 * The lower triangular `l` for which `l lᴴ` is `a`. If a matrix is not positive definite, each read of the result throws.
 *
 * @function
 */
export const cholesky = ((a: NDArray, options?: HermitianOptions) => {
  const call = 'cholesky';
  return composeSolver(call, [a], options, ['upper'], () => {
    checkSquare(call, a);
    const [batch, upper] = [new Batch(call, a), flagOf(call, 'upper', options?.upper)];
    if (a.size === 0) return empty(a.shape, batch.dtype);
    const oriented = (x: Stack): Stack => (upper ? x.swapAxes(1, 2) : x);
    const factor = batch.engine.cholesky(oriented(batch.stack(a)));
    const result = batch.result(oriented(factor));
    failOnZero(batch, 'indefinite', diagonalOf(factor), [result]);
    return result;
  });
}) as Inexact<HermitianOptions>;

type OnlyR = QrOptions & { readonly mode: 'r' };
type WithQ = QrOptions & { readonly mode?: 'reduced' | 'complete' };

/** The QR factorization of each matrix, by Householder reflections. */
export function qr<F extends FloatType>(a: NDArray<F>, options?: WithQ): QrResult<F>;
export function qr<F extends FloatType>(a: NDArray<F>, options: OnlyR): Pick<QrResult<F>, 'r'>;
export function qr<D extends DType>(a: NDArray<D>, options?: WithQ): QrResult<MeanType[D]>;
export function qr<D extends DType>(a: NDArray<D>, options: QrOptions): Pick<QrResult<MeanType[D]>, 'r'>;
export function qr(a: NDArray, options?: QrOptions): Partial<QrResult> {
  return composeSolver('qr', [a], options, ['mode'], () => {
    const { mode = 'reduced' } = options ?? {};
    if (!Object.hasOwn(bases, mode)) throw invalid('qr', `'reduced', 'complete' or 'r' for "mode"`, mode);
    const batch = new Batch('qr', a);
    const [rows, columns] = sidesOf(a);
    const order = Math.min(rows, columns);
    const inner = mode === 'complete' ? rows : order;
    const { q, r } =
      a.size > 0
        ? batch.engine.qr(batch.stack(a), bases[mode])
        : { q: trivialBasis(batch, rows, inner), r: empty([batch.size, order, columns], batch.working) };
    const padded =
      inner > order ? concatenate([r, zeros([batch.size, inner - order, columns], r.dtype)], { axis: 1 }) : r;
    return { ...(mode !== 'r' && { q: batch.result(q as Stack) }), r: batch.result(padded) };
  });
}

function eigenpairs(call: string, a: NDArray, options: HermitianOptions | undefined, hasVectors: boolean): NDArray[] {
  return composeSolver(call, [a], options, ['upper'], () => {
    checkSquare(call, a);
    const [batch, upper] = [new Batch(call, a), flagOf(call, 'upper', options?.upper)];
    if (a.size === 0) {
      return [empty(a.shape.slice(0, -1), partType(batch.dtype)), ...(hasVectors ? [empty(a.shape, batch.dtype)] : [])];
    }
    const stack = batch.stack(a);
    const { values, vectors, converged } = batch.engine.eigh(upper ? adjoint(stack) : stack, hasVectors);
    const results = (vectors ? [values, vectors] : [values]).map((x) => batch.result(x));
    failOnZero(batch, 'unconverged', converged, results);
    return results;
  });
}

/** The eigenvalues and eigenvectors of each symmetric or Hermitian matrix, of which one triangle is read. */
export function eigh<F extends FloatType>(a: NDArray<F>, options?: HermitianOptions): EighResult<F, F>;
export function eigh<D extends DType>(
  a: NDArray<D>,
  options?: HermitianOptions,
): EighResult<MeanType[D], SpreadType[D]>;
export function eigh(a: NDArray, options?: HermitianOptions): EighResult {
  const [eigenvalues, eigenvectors] = eigenpairs('eigh', a, options, true) as [NDArray, NDArray];
  return { eigenvalues, eigenvectors };
}

/** The eigenvalues that `eigh` gives. @function */
export const eigvalsh = ((a: NDArray, options?: HermitianOptions) =>
  eigenpairs('eigvalsh', a, options, false)[0]) as RealValued<HermitianOptions>;

/** The SVD of any stack, as `[s, u, vh]` or only `[s]`, in the working precision. Their reads throw if it did not converge. */
export function decompose(batch: Batch, a: Stack, basis: Basis): NDArray[] {
  const [rows, columns] = sidesOf(a);
  if (a.size === 0) {
    const order = Math.min(rows, columns);
    const [u, v] = [rows, columns].map((side) => trivialBasis(batch, side, basis === 'complete' ? side : order)) as [
      Stack,
      Stack,
    ];
    return [empty([batch.size, order], partType(a.dtype)), ...(basis === 'none' ? [] : [u, adjoint(v)])];
  }
  const isWide = rows < columns;
  const { u, s, v, converged } = batch.engine.svd(isWide ? adjoint(a) : a, basis);
  const results = u && v ? [s, isWide ? v : u, adjoint(isWide ? u : v)] : [s];
  failOnZero(batch, 'unconverged', converged, results);
  return results;
}

/** The singular value decomposition of each matrix. */
export function svd<F extends FloatType>(a: NDArray<F>, options?: SvdOptions): SvdResult<F, F>;
export function svd<D extends DType>(a: NDArray<D>, options?: SvdOptions): SvdResult<MeanType[D], SpreadType[D]>;
export function svd(a: NDArray, options?: SvdOptions): SvdResult {
  return composeSolver('svd', [a], options, ['fullMatrices'], () => {
    const batch = new Batch('svd', a);
    const basis = flagOf('svd', 'fullMatrices', options?.fullMatrices, true) ? 'complete' : 'reduced';
    const [s, u, vh] = decompose(batch, batch.stack(a), basis).map((x) => batch.result(x)) as [
      NDArray,
      NDArray,
      NDArray,
    ];
    return { u, s, vh };
  });
}

/** `svdvals`, for a call that is running in a scope. */
export function singularValuesOf(call: string, a: NDArray): NDArray {
  const batch = new Batch(call, a);
  return batch.result(decompose(batch, batch.stack(a), 'none')[0] as NDArray);
}

/** The singular values of each matrix, descending. @function */
export const svdvals = ((a: NDArray, options?: EngineOptions) =>
  composeSolver('svdvals', [a], options, [], () => singularValuesOf('svdvals', a))) as RealValued<EngineOptions>;
