import { inspect } from 'node:util';
import * as cu from '@cu/array';
import { checkNoExtra, type Promoted, showShape } from '@cu/array/internal';
import { checkDType, checkOptions, cudaError, notConstructible } from '@cu/base';
import type { Context, StreamOptions } from '@cu/context';
import { compose } from './compose.ts';
import { sumRuns } from './kernels/launch.ts';
import { rowsOf, startsOf } from './kernels/search.ts';
import { cutIntoTiles, type Rows } from './kernels/tiles.ts';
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

  private constructor(shape: MatrixShape, data: cu.NDArray<D>, indices: cu.NDArray<'int32'>, rows: Rows) {
    if (!rows?.tileRows) throw notConstructible('CsrMatrix', 'fromCoordinates(), fromCsr(), fromDense() or load()');
    this.shape = Object.freeze([...shape]);
    this.data = data;
    this.indices = indices;
    this.indptr = rows.indptr;
    this.tileRows = rows.tileRows;
    Object.freeze(this);
  }

  /** @internal From entries in order, with none repeated. It takes `data` and `columns`. All are contiguous. */
  static fromSorted<D extends cu.DType>(
    shape: MatrixShape,
    rows: cu.NDArray<'int32'>,
    columns: cu.NDArray<'int32'>,
    data: cu.NDArray<D>,
  ): CsrMatrix<D> {
    return new CsrMatrix(shape, data, columns, cutIntoTiles(startsOf(rows, shape[0]), data.size));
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

  /** The product with a dense vector or matrix. It has the same bits on every run. */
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
    return this.#compose('matrix.transpose', options, () => {
      // The sort is stable, so each column's entries stay in the order of their rows.
      const order = this.indices.argsort({ dtype: 'int32' });
      const [rows, columns] = [this.indices.take(order), rowsOf(this.indptr, this.nnz).take(order)];
      return CsrMatrix.fromSorted([this.shape[1], this.shape[0]], rows, columns, this.data.take(order));
    });
  }

  /** A matrix with a copy of the values in another type. */
  astype<E extends cu.DType>(dtype: E, options?: StreamOptions): CsrMatrix<E> {
    checkDType('matrix.astype', dtype);
    return this.#compose('matrix.astype', options, () => {
      const rows = { indptr: this.indptr.slice(), tileRows: this.tileRows.slice() };
      return new CsrMatrix(this.shape, this.data.astype(dtype), this.indices.slice(), rows);
    });
  }

  /** The main diagonal, as a dense vector. */
  diagonal(options?: StreamOptions): cu.NDArray<D> {
    return this.#compose('matrix.diagonal', options, () => {
      const length = Math.min(...this.shape);
      if (this.nnz === 0) return cu.zeros([length], this.dtype, { context: this.context });
      const kept = cu.where(rowsOf(this.indptr, this.nnz).eq(this.indices), this.data, false);
      return sumRuns(kept, this.indptr).slice([0, length]) as cu.NDArray<D>;
    });
  }

  /** All the elements, as a dense array. */
  toDense(options?: StreamOptions): cu.NDArray<D> {
    return this.#compose('matrix.toDense', options, () => {
      const places = rowsOf(this.indptr, this.nnz).astype('int64').mul(BigInt(this.shape[1])).add(this.indices);
      return cu.zeros(this.shape, this.dtype, { context: this.context }).put(places, this.data);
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

  #compose<T>(call: string, options: StreamOptions | undefined, fn: () => T): T {
    checkOptions(call, options, ['stream']);
    return compose(call, this.#arrays, options, fn);
  }
}

// Scopes and `cu.keep` look for arrays in any object whose prototype has no prototype, as a plain object's has none.
Object.setPrototypeOf(CsrMatrix.prototype, null);
