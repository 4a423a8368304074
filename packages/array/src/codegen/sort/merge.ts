// Short rows: a merge sort in shared memory, in one launch. A block takes one row or many.
// What is sorted are records of a key and an index. No two are equal, so any way to sort them is stable.

import { dtypes } from '@cu/base';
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
  type Variable,
  variable,
  when,
} from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import { loadElement, offsetElements, storeElements } from '../element.ts';
import type { DType, IndexDType } from '../../core/dtype.ts';
import { program } from '../../schedule/program.ts';
import { input, type Job, keptBy, lengthOf, output } from '../../schedule/sort.ts';
import { flipFor, keyOf, paired, precedes, selectEach } from './keys.ts';

type Index = Value<'uint32'>;
type Entry = AnyValue[];

const maxSharedBytes = 48 << 10;
/** Rows that need fewer threads than this share a block. */
const usualThreads = 128;

/** How many entries a thread has, if its registers and the row allow. Odd, so that neighbours store in different banks. */
function entriesPerThread(dtype: DType, length: number): number {
  const { bytes } = dtypes[dtype];
  if (length <= 32 || bytes > 8) return 5;
  return bytes > 4 ? 9 : 17;
}

/** An index shares 64 bits with a short key, and takes 16 after a long one. */
function entryBytes(dtype: DType): number {
  return Math.max(8, dtypes[dtype].bytes + 2);
}

/** The longest row that `mergeSort` takes. */
export function maxMergeLength(dtype: DType): number {
  const count = entriesPerThread(dtype, Number.POSITIVE_INFINITY);
  return count * Math.floor(maxSharedBytes / entryBytes(dtype) / count);
}

/** Does a job whose rows are no longer than `maxMergeLength`. */
export function mergeSort(job: Job): void {
  const { place, source, values, indices } = job;
  const { dtype } = source;
  const length = lengthOf(source);
  const rows = source.size / length;
  const count = entriesPerThread(dtype, length);
  const rowThreads = Math.ceil(length / count);
  const blockRows = Math.min(rows, Math.max(1, Math.floor(usualThreads / rowThreads)));
  const size = {
    grid: Math.ceil(rows / blockRows),
    block: [rowThreads, blockRows] as const,
    sharedBytes: rowThreads * blockRows * count * entryBytes(dtype),
  };
  program(`mergeSort ${dtype} ${values?.dtype} ${indices?.dtype} ${count}`, () =>
    mergeKernel(dtype, count, values !== undefined, indices?.dtype),
  ).launch(place, size, source, values ?? null, indices ?? null, rows, length, keptBy(job), flipFor(job.descending));
}

function mergeKernel(dtype: DType, count: number, hasValues: boolean, indexType: IndexDType | undefined): TracedKernel {
  return libraryKernel(
    'sort_merge',
    [input(dtype), output(dtype), output(indexType ?? 'int64'), 'uint64', 'uint32', 'uint32', 'uint32'],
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

function setEach(variables: readonly Variable[], values: readonly AnyValue[]): void {
  for (const [index, target] of variables.entries()) target.set(values[index] as AnyValue);
}
