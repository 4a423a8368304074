// The compiler cannot work a promotion out for a type parameter. Floats mostly keep their dtype, and these signatures
// say so directly, so that `<F extends FloatType>(x: NDArray<F>): NDArray<F> => x.mul(2).exp()` compiles.

import type { StreamOptions } from '@cu/context';
import type { FloatType } from '@cu/kernel';
import type { NDArray } from '../core/ndarray.ts';

/** Options that choose no other dtype. */
export type Plain<Options = StreamOptions> = Options & { readonly out?: undefined; readonly dtype?: undefined };

/** An operand that does not promote the floats `F`. */
export type Alike<F extends FloatType> = NDArray<NoInfer<F>> | number;

/** A method whose result has the dtype of its floats. */
export type KeepsFloat<Options = StreamOptions> = <F extends FloatType>(
  this: NDArray<F>,
  options?: Plain<Options>,
) => NDArray<F>;

/** The same, with a second operand: such floats, or an `Item`. */
export type KeepsFloatWith<Item = number> = <F extends FloatType>(
  this: NDArray<F>,
  other: NDArray<NoInfer<F>> | Item,
  options?: Plain,
) => NDArray<F>;
