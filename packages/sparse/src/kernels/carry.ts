// Finishes the rows that span tiles. The tile in which such a row ends has stored its own part of the sum. A warp adds what
// the earlier tiles left, in a fixed order, where atomics would add it in any.

import type { DType } from '@cu/array';
import {
  addElements,
  constantElement,
  elementVariable,
  loadElement,
  mapParts,
  partType,
  selectElement,
  setElement,
  storeElements,
} from '@cu/array/internal';
import { blockIdx, exit, range, type TracedKernel, threadIdx, warp, when } from '@cu/kernel';
import { libraryKernel, warpSize } from '@cu/kernel/internal';
import { blockThreads, placeIn, Tile, tileItems, tileParams } from './tiles.ts';

export const blockWarps = blockThreads / warpSize;
/** How many loads a thread has under way, for a row of thousands of tiles. */
const depth = 8;

/** Traces the kernel, which has a warp for each tile and each `lanes` columns of the result. */
export function carryKernel(dtype: DType, lanes: number): TracedKernel {
  const type = partType(dtype);
  const shares = warpSize / lanes;
  return libraryKernel(
    'sparse_carry',
    [`${type}*`, `const ${type}*`, 'uint32', 'uint32', ...tileParams],
    (y, carries, width, tileCount, indptr, tileRows, itemCount) => {
      const bandCount = width.add(lanes - 1).div(lanes);
      const warpIndex = blockIdx.x.mulAdd(blockWarps, threadIdx.x.div(warpSize));
      const index = warpIndex.div(bandCount);
      when(index.ge(tileCount), exit);
      const tile = new Tile(index, indptr, tileRows, itemCount);
      const row = tile.firstRow;
      const start = indptr.at(row);
      when(row.eq(tile.endRow).or(start.ge(tile.firstEntry)), exit);

      const column = warpIndex.rem(bandCount).mulAdd(lanes, warp.lane.rem(lanes));
      const zero = constantElement(dtype, 0);
      const own = elementVariable(zero);
      range(row.add(start).div(tileItems).add(warp.lane.div(lanes)), index, shares * depth, (first) => {
        const parts = Array.from({ length: depth }, (_, step) => {
          const earlier = first.add(step * shares);
          const place = placeIn(earlier.min(index.sub(1)), column.min(width.sub(1)), width);
          return selectElement(earlier.lt(index), loadElement(carries, dtype, place), zero);
        });
        setElement(own, parts.reduce(addElements, own));
      });
      let sum = own;
      for (let distance = warpSize / 2; distance >= lanes; distance >>= 1) {
        const other = mapParts(sum, (part) => warp.shuffleXor(part, distance));
        sum = addElements(sum, other);
      }
      when(warp.lane.lt(lanes).and(column.lt(width)), () => {
        const place = placeIn(row, column, width);
        storeElements(y, dtype, place, [addElements(sum, loadElement(y, dtype, place))]);
      });
    },
    { block: blockThreads },
  );
}
