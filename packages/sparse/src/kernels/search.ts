// The one binary search that turns row numbers into row starts, row starts into row numbers, and rows into tiles.

import type { NDArray } from '@cu/array';
import { chooseStream, overwritingProgram, produce } from '@cu/array/internal';
import { globalIndex, loopWhile, select, variable, when } from '@cu/kernel';
import { libraryKernel } from '@cu/kernel/internal';

const blockThreads = 256;

/** The bounds `first`, `first + step` and so on, of which there are `count`. */
interface Bounds {
  readonly first: number;
  readonly step: number;
  readonly count: number;
}

function trace() {
  const params = ['uint32*', 'const uint32*', 'uint32', 'uint32', 'uint32', 'uint32', 'uint32'] as const;
  return libraryKernel('sparse_search', params, (counts, sorted, length, slope, first, step, count) => {
    const position = globalIndex();
    when(position.lt(count), () => {
      const bound = position.mulAdd(step, first);
      const [low, high] = [variable('uint32', 0), variable('uint32', length)];
      loopWhile(
        () => low.lt(high),
        () => {
          const middle = low.add(high).shr(1);
          const isBelow = middle.mulAdd(slope, sorted.at(middle)).lt(bound);
          low.set(select(isBelow, middle.add(1), low));
          high.set(select(isBelow, high, middle));
        },
      );
      counts.set(position, low);
    });
  });
}

/** For each bound, for how many `i` it is greater than `sorted[i] + slope * i`. `sorted` must be contiguous. */
export function countBelow(sorted: NDArray<'int32'>, slope: 0 | 1, { first, step, count }: Bounds): NDArray<'int32'> {
  const stream = chooseStream('sparse', [sorted]);
  return produce(stream, [count], 'int32', (counts) => {
    if (count === 0) return;
    const size = { grid: Math.ceil(count / blockThreads), block: blockThreads };
    const search = overwritingProgram('sparse_search', trace);
    search.launch(stream, size, counts, sorted, sorted.size, slope, first, step, count);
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
