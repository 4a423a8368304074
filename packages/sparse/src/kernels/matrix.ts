// A product with a dense matrix. A block has one tile, and `lanes` columns of the result. Each group of that many threads
// walks an equal share of the tile's entries, so that it reads a row of the dense matrix, and writes one, side by side.

import type { DType } from '@cu/array';
import {
  addElements,
  constantElement,
  convertElement,
  type Element,
  elementVariable,
  loadElement,
  mulElements,
  selectElement,
  setElement,
  storeElements,
} from '@cu/array/internal';
import {
  barrier,
  blockIdx,
  breakLoop,
  constant,
  type Pointer,
  range,
  shared,
  type TracedKernel,
  threadIdx,
  variable,
  when,
} from '@cu/kernel';
import { libraryKernel } from '@cu/kernel/internal';
import type { Count } from './search.ts';
import { productBounds, productParams, type Types } from './terms.ts';
import { blockThreads, placeIn, sharedElements, steps, Tile, threadItems, tileItems } from './tiles.ts';

/** Traces the kernel. The blocks of one tile follow each other, so that they find its entries in the cache. */
export function matrixKernel(types: Types, lanes: number): TracedKernel {
  const groupCount = blockThreads / lanes;
  const groupItems = threadItems * lanes;
  return libraryKernel(
    'sparse_times_matrix',
    productParams(types),
    (y, carries, data, columns, x, width, indptr, tileRows, itemCount) => {
      const thread = threadIdx.x;
      const [group, lane] = [thread.div(lanes), thread.rem(lanes)];
      const bandCount = width.add(lanes - 1).div(lanes);
      const tileIndex = blockIdx.x.div(bandCount);
      const column = blockIdx.x.rem(bandCount).mulAdd(lanes, lane);
      const store = (target: Pointer, row: Count, value: Element): void =>
        when(column.lt(width), () => storeElements(target, types.sum, placeIn(row, column, width), [value]));
      const zero = constantElement(types.sum, 0);
      const tile = new Tile(tileIndex, indptr, tileRows, itemCount);

      const values = sharedElements(types.sum, tileItems);
      const sources = shared('uint32', tileItems);
      /** One more than the row that an entry is the last of, or 0. */
      const endsRow = shared('uint32', tileItems);
      for (const entry of steps.map((step) => thread.add(step * blockThreads))) {
        const place = tile.placeOf(entry);
        values.set(entry, convertElement(loadElement(data, types.data, place), types.sum));
        sources.set(entry, columns.at(place));
        endsRow.set(entry, 0);
      }
      barrier();
      tile.forRows(thread, blockThreads, (row, end, hasEntries) =>
        when(hasEntries, () => endsRow.set(end.sub(1), row.add(1))),
      );
      tile.forRows(group, groupCount, (row, _end, hasEntries) => when(hasEntries.not(), () => store(y, row, zero)));
      barrier();

      // The first row that ends in a group's share may have begun in another's, so its sum waits for theirs.
      const [sum, firstSum, firstEnd] = [elementVariable(zero), elementVariable(zero), variable('uint32', 0)];
      const begin = group.mul(groupItems);
      range(begin, begin.add(groupItems).min(tile.entryCount), threadItems, (first) => {
        const entries = steps.map((step) => first.add(step));
        const factors = entries.map((entry) => {
          const place = placeIn(sources.at(entry), column.min(width.sub(1)), width);
          return loadElement(x, types.x as DType, place, { cache: 'readOnly' });
        });
        for (const [step, entry] of entries.entries()) {
          const term = mulElements(values.at(entry), convertElement(factors[step] as Element, types.sum));
          setElement(sum, addElements(sum, selectElement(entry.lt(tile.entryCount), term, zero)));
          const end = endsRow.at(entry);
          when(end.ne(0), () => {
            const hold = (): void => {
              setElement(firstSum, sum);
              firstEnd.set(end);
            };
            when(firstEnd.eq(0), hold, () => store(y, end.sub(1), sum));
            setElement(sum, zero);
          });
        }
      });

      const tails = sharedElements(types.sum, blockThreads);
      const hasEnd = shared('uint8', groupCount);
      tails.set(thread, sum);
      when(lane.eq(0), () => hasEnd.set(group, firstEnd.ne(0).to('uint8')));
      barrier();
      /** What the groups before this one have summed of the row that goes on past them. */
      const carriedInto = (later: Count): Element => {
        const carried = elementVariable(zero);
        range(later, (distance) => {
          const earlier = later.sub(distance).sub(1);
          setElement(carried, addElements(tails.at(earlier.mulAdd(lanes, lane)), carried));
          when(hasEnd.at(earlier).ne(0), breakLoop);
        });
        return carried;
      };
      when(firstEnd.ne(0), () => store(y, firstEnd.sub(1), addElements(carriedInto(group), firstSum)));
      when(group.eq(0), () => store(carries, tileIndex, carriedInto(constant('uint32', groupCount))));
    },
    productBounds(types),
  );
}
