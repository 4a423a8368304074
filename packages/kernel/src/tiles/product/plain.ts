// Products by plain arithmetic, for the types and the devices that tensor cores do not serve.

import { range } from '../../language/control.ts';
import type { AnyValue } from '../../language/value.ts';
import { elementAt, type SharedTile } from '../memory/shared-tile.ts';
import { distributionOf, type Lines } from '../plan/distribution.ts';
import { chunkBytes } from '../plan/layout.ts';
import { clearIfFresh, type Product } from './factors.ts';

/** `a` must be in shared memory. */
export function multiplyPlainly(product: Product): void {
  const { program, b, sums } = product;
  const a = product.a as SharedTile;
  const [rows, columns] = distributionOf(program).linesOf([a.shape[0], b.shape[0]]);
  const depth = Math.min(4, chunkBytes / b.elementBytes);
  const sumType = sums[0]?.[0]?.type as 'float32';
  clearIfFresh(product);
  range(0, b.shape[1], depth, (term) => {
    const read = (factor: SharedTile, { first, steps }: Lines): AnyValue[][] => {
      const at = factor.around(first, term);
      return steps.map((step) => {
        const terms = factor.isRowMajor
          ? at(step, 0).load(0, depth)
          : Array.from({ length: depth }, (_, next) => at(step, next).at(0));
        return terms.map((value) => value.to(sumType));
      });
    };
    const [lefts, rights] = [read(a, rows), read(b, columns)];
    for (let next = 0; next < depth; next++) {
      for (const [i, row] of sums.entries()) {
        for (const [j, sum] of row.entries())
          sum.set(elementAt(lefts, i, next).mulAdd(elementAt(rights, j, next), sum));
      }
    }
  });
}
