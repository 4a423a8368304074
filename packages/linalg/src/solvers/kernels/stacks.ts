// Pieces of stacks, for the blocked algorithms. All are for use in a scope.

import { eye, type Index } from '@cu/array';
import { lengthsOf, type Stack } from '../engine/engine.ts';
import { product } from '../engine/product.ts';

/** A view of some rows and columns of each matrix. */
export function part(x: Stack, rows: Index, columns: Index = []): Stack {
  return x.slice([], rows, columns);
}

/** A view of the identity, once for each matrix of `like`. */
export function identities(like: Stack, rows: number, columns = rows): Stack {
  return eye(rows, like.dtype, { columns }).broadcastTo([lengthsOf(like)[0], rows, columns]);
}

/** Subtracts a product from `c`, in place. */
export function subtractProduct(c: Stack, a: Stack, b: Stack): void {
  using terms = product(a, b);
  c.sub(terms, { out: c });
}
