// Short rows: a merge sort in shared memory, in one launch. A block takes one row or many.
// What is sorted are records of a key and an index. No two are equal, so any way to sort them is stable.

import type { DType } from '@cu/base';
import {
  barrier,
  blockDim,
  blockIdx,
  constant,
  loopWhile,
  type Pointer,
  select,
  shared,
  type TracedKernel,
  threadIdx,
  type Value,
  variable,
  when,
} from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import type { IndexDType } from '../../core/dtype.ts';
import { loadElement, offsetElements, selectEach, setEach, storeElements } from '../element.ts';
import { inputParam, outputParam } from '../params.ts';
import { keyOf, paired, precedes } from './keys.ts';

type Index = Value<'uint32'>;
type Entry = AnyValue[];

/** Sorts rows with `count` entries for each thread, and stores their first values, their indices, or both. */
export function mergeKernel(
  dtype: DType,
  count: number,
  hasValues: boolean,
  indexType: IndexDType | undefined,
): TracedKernel {
  return libraryKernel(
    'sort_merge',
    [inputParam(dtype), outputParam(dtype), outputParam(indexType ?? 'int64'), 'uint64', 'uint32', 'uint32', 'uint32'],
    (source, values, indices, rows, length, kept, flip) => {
      // Threads past the last row sort it again, since they must reach the barriers.
      const row = blockIdx.x.to('uint64').mulAdd(blockDim.y.to('uint64'), threadIdx.y.to('uint64'));
      const elements = offsetElements(source, dtype, row.min(rows.sub(1)).mul(length.to('uint64')));
      const places = Array.from({ length: count }, (_, i) => blockDim.x.mulAdd(i, threadIdx.x));
      const entries = places.map((index) => {
        const key = keyOf(loadElement(elements, dtype, index.min(length.sub(1))), flip);
        const entry = paired([...key.map((word) => select(index.lt(length), word, 0xffffffff)), index]);
        return entry.map((part) => (part.type === 'uint32' ? part.to('uint16') : part));
      });

      const table = new Table(entries[0] as Entry, count);
      mergeRuns(table, sortInThread(entries));

      const start = row.mul(kept.to('uint64'));
      const [rowValues, rowIndices] = [offsetElements(values, dtype, start), indices.offset(start)];
      const end = select(row.lt(rows), kept, 0);
      for (const place of places) {
        when(place.lt(end), () => {
          const index = (table.at(place).at(-1) as AnyValue).to('uint32');
          if (hasValues)
            storeElements(rowValues, dtype, place, [loadElement(elements, dtype, index, { cache: 'readOnly' })]);
          if (indexType) rowIndices.set(place, index.to(indexType) as AnyValue);
        });
      }
    },
  );
}

/** The entries of this thread's row, in shared memory, with a column for each of their parts. */
class Table {
  readonly #columns: Pointer[];

  constructor(example: Entry, perThread: number) {
    const rowLength = blockDim.x.mul(perThread);
    let free: Pointer = shared('uint8');
    this.#columns = example.map(({ type }) => {
      const column = free.cast(type);
      free = column.offset(rowLength.mul(blockDim.y));
      return column.offset(rowLength.mul(threadIdx.y));
    });
  }

  at(index: Index): Entry {
    return this.#columns.map((column) => column.at(index));
  }

  set(index: Index, entry: Entry): void {
    for (const [part, column] of this.#columns.entries()) column.set(index, entry[part] as AnyValue);
  }
}

/** Batcher's merge exchange, a sorting network for any length. */
function sortInThread(unsorted: readonly Entry[]): Entry[] {
  const entries = [...unsorted];
  for (let run = 1; run < entries.length; run *= 2) {
    for (let gap = run; gap >= 1; gap /= 2) {
      for (let low = gap % run; low + gap < entries.length; low++) {
        const isPaired = (low - (gap % run)) % (2 * gap) < gap && (low ^ (low + gap)) < 2 * run;
        if (!isPaired) continue;
        const [a, b] = [entries[low] as Entry, entries[low + gap] as Entry];
        const isInOrder = precedes(a, b);
        entries[low] = selectEach(isInOrder, a, b);
        entries[low + gap] = selectEach(isInOrder, b, a);
      }
    }
  }
  return entries;
}

/**
 * Merges the sorted entries of a row's threads, pair by pair, and leaves the result in `table`. The second run of a pair
 * is stored backwards. A cursor that leaves one run thus finds the greatest of the other, and needs no bound.
 */
function mergeRuns(table: Table, sorted: readonly Entry[]): void {
  const count = sorted.length;
  const entries = sorted.map((entry) => entry.map((part) => variable(part.type, part)));
  const own = threadIdx.x.mul(count);
  const runThreads = variable('uint32', 1);
  loopWhile(
    () => runThreads.lt(blockDim.x),
    () => {
      const firstThread = threadIdx.x.and(runThreads.mul(2).neg());
      const [start, middle, end] = [0, 1, 2].map((runs) =>
        runThreads.mulAdd(runs, firstThread).min(blockDim.x).mul(count),
      ) as [Index, Index, Index];
      const isFirst = own.lt(middle);
      const origin = select(isFirst, own, end.add(middle).sub(own).sub(1));
      const step = select(isFirst, constant('uint32', 1), 0xffffffff);
      for (const [i, entry] of entries.entries()) table.set(step.mulAdd(i, origin), entry);
      barrier();

      // The threads before this one take all but `left` entries from the two ends. A search finds how many from each.
      const left = end.sub(own);
      const up = variable('uint32', middle.sub(left.min(middle.sub(start))));
      const limit = variable('uint32', own.min(middle));
      loopWhile(
        () => up.lt(limit),
        () => {
          const probe = up.add(limit).shr(1);
          const isTaken = precedes(table.at(probe), table.at(probe.add(left)));
          up.set(select(isTaken, probe.add(1), up));
          limit.set(select(isTaken, limit, probe));
        },
      );

      let [a, b] = [table.at(up), table.at(up.add(left).sub(1))];
      for (const [i, entry] of entries.entries()) {
        const isA = precedes(a, b);
        setEach(entry, selectEach(isA, a, b));
        if (i === count - 1) break;
        up.set(up.add(isA.to('uint32')));
        const next = table.at(select(isA, up, up.add(left).sub(i + 2)));
        [a, b] = [selectEach(isA, next, a), selectEach(isA, b, next)];
      }
      barrier();
      runThreads.set(runThreads.mul(2));
    },
  );
  for (const [i, entry] of entries.entries()) table.set(own.add(i), entry);
  barrier();
}
