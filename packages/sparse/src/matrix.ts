import { inspect } from 'node:util';
import * as cu from '@cu/array';
import { checkNoExtra, composeWhole, type Promoted, showShape } from '@cu/array/internal';
import { checkDType, cudaError, notConstructible } from '@cu/base';
import type { Context, StreamOptions } from '@cu/context';
import type { StreamState } from '@cu/context/internal';
import { diagonalOf } from './kernels/diagonal.ts';
import { rowsOf } from './kernels/search.ts';
import { inRange, type Parts, partsOf, sortedWithOrder } from './parts.ts';
import { product } from './product.ts';

/** The counts of rows and of columns. */
export type MatrixShape = readonly [rows: number, columns: number];

/** Positions are int32, and the kernels count a matrix's rows and entries together. Its transpose must fit too. */
export function checkCapacity(call: string, shape: MatrixShape, entryCount: number): void {
  if (Math.max(...shape) + entryCount < 2 ** 31 - 1) return;
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} cannot make a sparse matrix of shape ${showShape(shape)} with ${entryCount} entries.`,
    'Its longer side and its entries must together be under 2^31 - 1. Split it into blocks.',
  );
}

/**
 * A sparse matrix on a device, in compressed rows, with SciPy's names. Each row's entries are in the order of their
 * columns, and none is repeated. Scopes treat it as they do its arrays.
 *
 * The methods take `stream`, never wait, and can be captured. A scope disposes of a matrix that was made in it, unless
 * that is returned or given to `cu.keep`.
 *
 * **Differences from SciPy**
 *
 * - There is one format, with sorted columns, no repeated entry, and `int32` positions. So `transpose()` copies.
 * - Values may also be `float16` or `bfloat16`. Float sums are in another order, so their last bits can differ.
 * - There are no sums or products of two sparse matrices, no slices, and no `save_npz`. For `x a`, use
 *   `a.transpose().dot(x.T).T`.
 */
export class CsrMatrix<out D extends cu.DType = cu.DType> implements Disposable {
  readonly shape: MatrixShape;
  /** The values of the entries, row by row. They may be written in place. */
  readonly data: cu.NDArray<D>;
  /** The column of each entry. It must not be written. */
  readonly indices: cu.NDArray<'int32'>;
  /** Where each row's entries start, and the last row's end. It must not be written. */
  readonly indptr: cu.NDArray<'int32'>;
  /** @internal */
  readonly tileRows: cu.NDArray<'int32'>;

  private constructor(shape: MatrixShape, parts: Parts<D>) {
    if (!parts?.tileRows) throw notConstructible('CsrMatrix', 'fromCoordinates(), fromCsr(), fromDense() or load()');
    this.shape = Object.freeze([...shape]);
    this.data = parts.data;
    this.indices = parts.indices;
    this.indptr = parts.indptr;
    this.tileRows = parts.tileRows;
    Object.freeze(this);
  }

  /** @internal It takes the arrays. */
  static of<D extends cu.DType>(shape: MatrixShape, parts: Parts<D>): CsrMatrix<D> {
    return new CsrMatrix(shape, parts);
  }

  get dtype(): D {
    return this.data.dtype;
  }

  /** The number of entries, with any zeros that are stored. */
  get nnz(): number {
    return this.data.size;
  }

  get context(): Context {
    return this.data.context;
  }

  /**
   * The product with a dense vector or matrix.
   *
   * A product's type is that of `a.data.mul(x)`, and 16-bit floats are summed in `float32`. The work is cut into equal
   * shares of rows and entries (merge path), so one row of a million entries is spread over the device as a million
   * short rows are. No sum uses atomics: the same matrix and operand give the same bits on every run. An `x` that is
   * not contiguous is copied first.
   */
  dot<F extends cu.FloatType>(
    this: CsrMatrix<F>,
    x: cu.NDArray<NoInfer<F>>,
    options?: cu.OutOptions<cu.NDArray<NoInfer<F>>>,
  ): cu.NDArray<F>;
  dot<X extends cu.DType, O extends cu.DType = Promoted<D, X>>(
    x: cu.NDArray<X>,
    options?: cu.OutOptions<cu.NDArray<O>>,
  ): cu.NDArray<NoInfer<O>>;
  dot(x: cu.NDArray, options?: cu.OutOptions, ...extra: unknown[]): cu.NDArray {
    checkNoExtra('matrix.dot', extra);
    return product(this.shape, this, x, options);
  }

  /** The transpose, as a new matrix. It sorts the entries, so make it once and keep it. */
  transpose(options?: StreamOptions): CsrMatrix<D> {
    const [rowCount, columnCount] = this.shape;
    const parts = this.#compose('matrix.transpose', options, () => {
      // The sort is stable, so each column's entries stay in the order of their rows.
      const { keys, order } = sortedWithOrder(this.indices, columnCount);
      const columns = rowsOf(this.indptr, this.nnz).take(order, inRange);
      return partsOf(columnCount, keys, columns, this.data.take(order, inRange));
    });
    return new CsrMatrix([columnCount, rowCount], parts);
  }

  /** A matrix with a copy of the values in another type. */
  astype<E extends cu.DType>(dtype: E, options?: StreamOptions): CsrMatrix<E> {
    checkDType('matrix.astype', dtype);
    const parts = composeWhole('matrix.astype', [...this.#arrays, dtype], options, [], () => ({
      data: this.data.astype(dtype),
      indices: this.indices.slice(),
      indptr: this.indptr.slice(),
      tileRows: this.tileRows.slice(),
    }));
    return new CsrMatrix(this.shape, parts);
  }

  /** The main diagonal, as a dense vector. */
  diagonal(options?: StreamOptions): cu.NDArray<D> {
    return this.#compose('matrix.diagonal', options, (stream) =>
      diagonalOf(stream, this, Math.min(...this.shape)),
    ) as cu.NDArray<D>;
  }

  /** All the elements, as a dense array. */
  toDense(options?: StreamOptions): cu.NDArray<D> {
    return this.#compose('matrix.toDense', options, () => {
      const places = rowsOf(this.indptr, this.nnz).astype('int64').mul(BigInt(this.shape[1])).add(this.indices);
      return cu.zeros(this.shape, this.dtype, { context: this.context }).put(places, this.data, inRange);
    });
  }

  /** Disposes of its arrays. */
  dispose(): void {
    for (const array of this.#arrays) array.dispose();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** Its type, shape and count of entries. */
  toString(): string {
    return `CsrMatrix<${this.dtype}>${showShape(this.shape)} with ${this.nnz} ${this.nnz === 1 ? 'entry' : 'entries'}`;
  }

  /** @internal */
  [inspect.custom](): string {
    return this.toString();
  }

  get #arrays(): cu.NDArray[] {
    return [this.data, this.indices, this.indptr, this.tileRows];
  }

  #compose<T>(call: string, options: StreamOptions | undefined, fn: (stream: StreamState) => T): T {
    return composeWhole(call, [...this.#arrays, this.shape], options, [], fn);
  }
}

// Scopes and `cu.keep` look for arrays in any object whose prototype has no prototype, as a plain object's has none.
Object.setPrototypeOf(CsrMatrix.prototype, null);
