import { invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { checkNoExtra } from '../../core/arguments.ts';
import { checkArray } from '../../core/checks.ts';
import { shapeOf } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { compose } from './compose.ts';

/** How the axes of a grid are ordered. */
export interface MeshgridOptions extends StreamOptions {
  /** With `'ij'`, each array has the axis of its place in the list. `'xy'`, the default, exchanges the first two. */
  readonly indexing?: 'xy' | 'ij';
}

/** For each array of coordinates, a new array with its value at every point of the grid that they span. */
export function meshgrid<const A extends readonly NDArray[]>(
  arrays: A,
  options?: MeshgridOptions,
): { -readonly [K in keyof A]: A[K] };
export function meshgrid(arrays: readonly NDArray[], options?: MeshgridOptions, ...extra: []): NDArray[] {
  const call = 'cu.meshgrid';
  checkNoExtra(call, extra);
  if (!Array.isArray(arrays) || arrays.length === 0) throw invalid(call, 'a list of one or more arrays', arrays);
  for (const x of arrays) checkArray(call, x);
  return compose(call, arrays, options, ['indexing'], () => {
    const { indexing = 'xy' } = options ?? {};
    if (indexing !== 'xy' && indexing !== 'ij') throw invalid(call, `'xy' or 'ij' for "indexing"`, indexing);
    const exchanged = (at: number): number => (indexing === 'xy' && arrays.length > 1 && at < 2 ? 1 - at : at);
    const lengths = arrays.map((_, axis) => (arrays[exchanged(axis)] as NDArray).size);
    const shape = shapeOf(call, lengths);
    return arrays.map((x, at) => {
      const line = x.reshape(shape.map((length, axis) => (axis === exchanged(at) ? length : 1)));
      return line.broadcastTo(shape).copy();
    });
  });
}
