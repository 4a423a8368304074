// Merge path (Merrill and Garland, 2016). Write down each row's entries and then a mark for its end, and cut that list into
// tiles of one length. Every block then has the same work, however long or empty the rows are. The cuts depend only on the
// rows' lengths, and so does the order of every sum.

import type { DType, NDArray } from '@cu/array';
import { type Element, loadElement, partCount, partType, storeElements } from '@cu/array/internal';
import { type ConstPointer, type Index, range, shared, type Value } from '@cu/kernel';
import { type Count, countBelow } from './search.ts';

export const blockThreads = 256;
/** Odd, so that threads which each walk their own entries in shared memory use different banks. */
export const threadItems = 7;
export const tileItems = blockThreads * threadItems;

/** 0 up to `threadItems`. */
export const steps = Array.from({ length: threadItems }, (_, step) => step);

/** Which entries each row has, and the tiles. */
export interface Rows {
  readonly indptr: NDArray<'int32'>;
  /** How many rows end before each tile, and in all. */
  readonly tileRows: NDArray<'int32'>;
}

/** Cuts the rows that start at `indptr` into tiles. */
export function cutIntoTiles(indptr: NDArray<'int32'>, entryCount: number): Rows {
  using ends = indptr.slice([1]);
  const tileCount = Math.ceil((ends.size + entryCount) / tileItems);
  return { indptr, tileRows: countBelow(ends, 1, { first: 0, step: tileItems, count: tileCount + 1 }) };
}

/** The parameters that a `Tile` is made from: `indptr`, `tileRows`, and the count of rows and entries together. */
export const tileParams = ['const uint32*', 'const uint32*', 'uint32'] as const;

/** In a kernel: one tile. Its entries are counted from its first. */
export class Tile {
  readonly firstRow: Count;
  /** The first row that does not end in it. */
  readonly endRow: Count;
  readonly firstEntry: Count;
  readonly entryCount: Count;
  readonly #indptr: ConstPointer<'uint32'>;

  constructor(index: Count, indptr: ConstPointer<'uint32'>, tileRows: ConstPointer<'uint32'>, itemCount: Count) {
    const firstItem = index.mul(tileItems);
    this.#indptr = indptr;
    this.firstRow = tileRows.at(index);
    this.endRow = tileRows.at(index.add(1));
    this.firstEntry = firstItem.sub(this.firstRow);
    this.entryCount = firstItem.add(tileItems).min(itemCount).sub(this.endRow).sub(this.firstEntry);
  }

  /** An entry's place in the matrix. Past the tile's end it is another's, so that no load needs a branch. */
  placeOf(entry: Count): Count {
    return this.firstEntry.add(entry).min(this.firstEntry.add(this.entryCount).max(1).sub(1));
  }

  /** Visits every `step`th row that ends in it, from the `first` on. `hasEntries` says whether the row has any here. */
  forRows(first: Count, step: number, visit: (row: Count, end: Count, hasEntries: Value<'bool'>) => void): void {
    range(this.firstRow.add(first), this.endRow, step, (row) => {
      const [start, end] = [this.#indptr.at(row), this.#indptr.at(row.add(1))];
      visit(row, end.sub(this.firstEntry), end.gt(start.max(this.firstEntry)));
    });
  }
}

/** In a kernel: elements of any dtype in the block's memory. */
export function sharedElements(dtype: DType, length: number) {
  const memory = shared(partType(dtype), length * partCount(dtype));
  return {
    at: (index: Index): Element => loadElement(memory, dtype, index),
    set: (index: Index, value: Element): void => storeElements(memory, dtype, index, [value]),
  };
}

/** The place of an element in a contiguous matrix, which may have over 2^32. */
export function placeIn(row: Count, column: Count, width: Count): Value<'uint64'> {
  return row.to('uint64').mulAdd(width.to('uint64'), column.to('uint64'));
}
