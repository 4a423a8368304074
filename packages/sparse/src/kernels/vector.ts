// A product with a vector. A block loads its tile's terms side by side, sums them by a scan that starts again at each
// row, and stores each row's last sum. So no access to the matrix or the result is scattered, and no thread searches.

import {
  addElements,
  constantElement,
  convertElement,
  type Element,
  elementOf,
  loadElement,
  mulElements,
  partsOf,
  selectElement,
  storeElements,
} from '@cu/array/internal';
import { barrier, block, blockIdx, shared, type TracedKernel, threadIdx, when } from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import { productBounds, productParams, type Types } from './terms.ts';
import { blockThreads, sharedElements, steps, Tile, threadItems, tileItems } from './tiles.ts';

const streaming = { cache: 'streaming' } as const;

/** Some entries in a row: whether a row starts among them, and the parts of their sum from the last such start. */
type Run = readonly AnyValue[];

function join([startsEarlier, ...earlier]: Run, [startsLater, ...later]: Run): AnyValue[] {
  const starts = startsLater as AnyValue;
  const sum = selectElement(starts, elementOf(later), addElements(elementOf(earlier), elementOf(later)));
  return [starts.or(startsEarlier as AnyValue), ...partsOf(sum)];
}

/** Traces the kernel, which has a block for each tile. */
export function vectorKernel(types: Types): TracedKernel {
  const name = types.x ? 'sparse_times_vector' : 'sparse_row_sums';
  return libraryKernel(
    name,
    productParams(types),
    (y, carries, data, columns, x, _width, indptr, tileRows, itemCount) => {
      const thread = threadIdx.x;
      const zero = constantElement(types.sum, 0);
      const tile = new Tile(blockIdx.x, indptr, tileRows, itemCount);
      const sums = sharedElements(types.sum, tileItems);
      const startsRow = shared('uint8', tileItems + 1);

      const spread = steps.map((step) => thread.add(step * blockThreads));
      for (const entry of spread) startsRow.set(entry, entry.eq(0).to('uint8'));
      barrier();
      const factors = spread.map((entry) => {
        const place = tile.placeOf(entry);
        const value = loadElement(data, types.data, place, streaming);
        if (!types.x) return [value];
        return [value, loadElement(x, types.x, columns.at(place, streaming), { cache: 'readOnly' })];
      });
      // These loads overlap those above, whose values are not needed until afterwards.
      tile.forRows(thread, blockThreads, (_row, end, hasEntries) => when(hasEntries, () => startsRow.set(end, 1)));
      for (const [step, entry] of spread.entries()) {
        const converted = (factors[step] as Element[]).map((factor) => convertElement(factor, types.sum));
        sums.set(entry, converted.reduce(mulElements));
      }
      barrier();

      const own = steps.map((step) => thread.mulAdd(threadItems, step));
      const runs: Run[] = [];
      for (const [step, entry] of own.entries()) {
        const run = [startsRow.at(entry).ne(0), ...partsOf(sums.at(entry))];
        runs.push(step === 0 ? run : join(runs[step - 1] as Run, run));
      }
      const [before] = block.exclusiveScan(runs.at(-1) as Run, join, [false, ...partsOf(zero)]);
      for (const [step, entry] of own.entries()) sums.set(entry, elementOf(join(before, runs[step] as Run).slice(1)));
      barrier();

      tile.forRows(thread, blockThreads, (row, end, hasEntries) => {
        storeElements(y, types.sum, row, [selectElement(hasEntries, sums.at(end.max(1).sub(1)), zero)]);
      });
      when(thread.eq(0), () => storeElements(carries, types.sum, blockIdx.x, [sums.at(tile.entryCount.max(1).sub(1))]));
    },
    productBounds(types),
  );
}
