// The one binary search that turns row numbers into row starts, row starts into row numbers, and rows into tiles.

import type { NDArray } from '@cu/array';
import { chooseStream, overwritingProgram, produce } from '@cu/array/internal';
import { blockIdx, constant, globalIndex, loopWhile, select, type Value, variable, when } from '@cu/kernel';
import { libraryKernel } from '@cu/kernel/internal';

const blockThreads = 256;
/** With more, a launch that narrows the searches pays for itself. */
const maxBlocksWithoutLimits = 256;

/** A position among a matrix's rows or entries, or a count of them. */
export type Count = Value<'uint32'>;

/** The bounds `first`, `first + step` and so on, of which there are `count`. */
interface Bounds {
  readonly first: number;
  readonly step: number;
  readonly count: number;
}

/** In a kernel: the first place from `start` up to `end` that is not `isBelow`. */
export function search(start: Count, end: Count, isBelow: (place: Count) => Value<'bool'>): Count {
  const [low, high] = [variable('uint32', start), variable('uint32', end)];
  loopWhile(
    () => low.lt(high),
    () => {
      const middle = low.add(high).shr(1);
      const goesOn = isBelow(middle);
      low.set(select(goesOn, middle.add(1), low));
      high.set(select(goesOn, high, middle));
    },
  );
  return low.get();
}

/** With `hasLimits`, a block searches only between the answers for its own first bound and for the next block's. */
function trace(hasLimits: boolean) {
  const params = [
    'uint32*',
    'const uint32*',
    'const uint32*',
    'uint32',
    'uint32',
    'uint32',
    'uint32',
    'uint32',
  ] as const;
  return libraryKernel('sparse_search', params, (counts, sorted, limits, length, slope, first, step, count) => {
    const position = globalIndex();
    when(position.lt(count), () => {
      const bound = position.mulAdd(step, first);
      const [start, end] = hasLimits
        ? [limits.at(blockIdx.x), limits.at(blockIdx.x.add(1))]
        : [constant('uint32', 0), length];
      counts.set(
        position,
        search(start, end, (place) => place.mulAdd(slope, sorted.at(place)).lt(bound)),
      );
    });
  });
}

/** For each bound, for how many `i` it is greater than `sorted[i] + slope * i`. `sorted` must be contiguous. */
export function countBelow(sorted: NDArray<'int32'>, slope: 0 | 1, { first, step, count }: Bounds): NDArray<'int32'> {
  const stream = chooseStream('sparse', [sorted]);
  const grid = Math.ceil(count / blockThreads);
  const hasLimits = grid > maxBlocksWithoutLimits;
  using limits = hasLimits
    ? countBelow(sorted, slope, { first, step: step * blockThreads, count: grid + 1 })
    : undefined;
  return produce(stream, [count], 'int32', (counts) => {
    if (count === 0) return;
    const kernel = overwritingProgram(`sparse_search ${hasLimits}`, () => trace(hasLimits));
    const size = { grid, block: blockThreads };
    kernel.launch(stream, size, counts, sorted, limits ?? sorted, sorted.size, slope, first, step, count);
  });
}

/** Where each row starts, and the last ends, given the rows of the entries in order. */
export function startsOf(rowOfEntry: NDArray<'int32'>, rowCount: number): NDArray<'int32'> {
  return countBelow(rowOfEntry, 0, { first: 0, step: 1, count: rowCount + 1 });
}

/** The row of each entry, given where the rows start. */
export function rowsOf(indptr: NDArray<'int32'>, entryCount: number): NDArray<'int32'> {
  using ends = indptr.slice([1]);
  return countBelow(ends, 0, { first: 1, step: 1, count: entryCount });
}
