// The compiler cannot work a dtype out for a type parameter, so each signature first says that floats keep theirs.

import type { DType, FloatType, NDArray } from '@cu/array';
import type { AsDType, MeanType, Promoted, SpreadType } from '@cu/array/internal';
import type { StreamOptions } from '@cu/context';

/** A function of an array, whose result has its dtype, or `float64` for integers and bools. */
export interface Inexact<Options = StreamOptions> {
  <F extends FloatType>(a: NDArray<F>, options?: Options): NDArray<F>;
  <D extends DType>(a: NDArray<D>, options?: Options): NDArray<MeanType[D]>;
}

/** As `Inexact`, with a result that is real. */
export interface RealValued<Options = StreamOptions> {
  <F extends FloatType>(a: NDArray<F>, options?: Options): NDArray<F>;
  <D extends DType>(a: NDArray<D>, options?: Options): NDArray<SpreadType[D]>;
}

/** A function of two arrays, whose result has the dtype that they promote to. */
export interface Promoting<Options = StreamOptions> {
  <F extends FloatType>(a: NDArray<F>, b: NDArray<NoInfer<F>>, options?: Options): NDArray<F>;
  <A extends DType, B extends DType>(a: NDArray<A>, b: NDArray<B>, options?: Options): NDArray<AsDType<Promoted<A, B>>>;
}

/** The dtype of a solution. As in NumPy, integers and bools count as `float64`. */
export type Solved<A extends DType, B extends DType> = AsDType<Promoted<MeanType[A], MeanType[B]>>;

/** A function of a matrix and its right-hand sides. */
export interface Solving<Options = StreamOptions> {
  <F extends FloatType>(a: NDArray<F>, b: NDArray<NoInfer<F>>, options?: Options): NDArray<F>;
  <A extends DType, B extends DType>(a: NDArray<A>, b: NDArray<B>, options?: Options): NDArray<Solved<A, B>>;
}
