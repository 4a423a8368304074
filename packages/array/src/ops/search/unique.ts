// The distinct elements of an array: those of its sorted copy that differ from the one before.

import { checkFlag } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { select } from '@cu/kernel';
import { positionType } from '../../codegen/addressing.ts';
import { equalElements } from '../../codegen/arithmetic.ts';
import { type IndexDType, indexDTypeOf } from '../../core/dtype.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { replayed } from '../../lazy/replay.ts';
import { launchGridStride, paramGroup } from '../../schedule/grid-stride.ts';
import { sortRows } from '../../schedule/sort.ts';
import { Temporaries } from '../../schedule/temporaries.ts';
import { type Criterion, compact, listPositions, lookUp, maskOf, type PackedMask, packBits } from '../indexing/mask.ts';
import type { Pending } from '../indexing/selection.ts';
import { dense } from './operands.ts';

/** What `unique` is asked for. */
export interface Wanted {
  readonly counts?: boolean;
  readonly inverse?: boolean;
  readonly index?: boolean;
  readonly equalNaN?: boolean;
  readonly dtype?: IndexDType;
}

/** NumPy's `unique`. All that reads `x` is enqueued before the count is awaited. */
export function unique(
  call: string,
  temporaries: Temporaries,
  x: NDArray,
  wanted: Wanted = {},
): Pending<Record<string, NDArray>> {
  const { counts = false, inverse = false, index = false, equalNaN = true } = wanted;
  for (const [name, flag] of Object.entries({ counts, inverse, index, equalNaN })) checkFlag(call, name, flag);
  const { size, shape } = x;
  const dtype = indexDTypeOf(call, size + 1, wanted.dtype);
  const orderType = inverse || index ? dtype : undefined;
  const { stream } = temporaries;
  const runs = replayed(call, stream, [x, orderType, equalNaN], () => findRuns(stream, x, orderType, equalNaN));
  const [sorted, order] = [temporaries.add(runs.sorted), runs.order && temporaries.add(runs.order)];
  const mask = maskOf(temporaries, runs);
  return {
    total: mask.total,
    finish(stream, count) {
      using own = new Temporaries(stream);
      const picked = (from: NDArray): NDArray => {
        const result = own.empty([count], from.dtype);
        compact(stream, result, from, mask, 1);
        return result;
      };
      const results: Record<string, NDArray> = { values: picked(sorted) };
      if (counts) results.counts = runLengths(own, mask, size, own.empty([count], dtype));
      if (order && inverse) results.inverse = numberRuns(stream, mask, order, own.empty(shape, dtype));
      if (order && index) results.index = picked(order);
      own.release(Object.values(results));
      return results;
    },
  };
}

/** The sorted elements, with a bit for the first of each run, and with `orderType` the places that they came from. */
function findRuns(stream: StreamState, x: NDArray, orderType: IndexDType | undefined, equalNaN: boolean) {
  using temporaries = new Temporaries(stream);
  const sorted = temporaries.empty([x.size], x.dtype);
  const order = orderType && temporaries.empty([x.size], orderType);
  if (x.size > 0) {
    const source = temporaries.reshaped(dense(temporaries, x), [x.size]);
    sortRows({ stream, source, descending: false, values: sorted, indices: order });
  }
  const firsts = packBits(stream, sorted, startsRun(equalNaN));
  temporaries.release(order ? [sorted, order] : [sorted]);
  return { ...firsts, sorted, ...(order && { order }) };
}

function startsRun(equalNaN: boolean): Criterion {
  return {
    key: `first ${equalNaN}`,
    isSet(elementAt, position) {
      const [element, before] = [elementAt(position), elementAt(position.max(1).sub(1))];
      const isEqual = equalElements(element, before);
      // NaNs are sorted last, so all that follows one is another.
      const isRepeat = equalNaN ? isEqual.or(equalElements(before, before).not()) : isEqual;
      return position.eq(0).or(isRepeat.not());
    },
  };
}

/** Writes how far each marked position is from the next, or from the end. */
function runLengths(temporaries: Temporaries, mask: PackedMask, size: number, lengths: NDArray<IndexDType>): NDArray {
  const { dtype, size: count } = lengths;
  if (count === 0) return lengths;
  const starts = temporaries.empty([count], dtype);
  listPositions(temporaries.stream, [starts], mask, [size]);
  const indexType = positionType(count);
  launchGridStride(temporaries.stream, {
    name: 'unique_counts',
    count,
    indexType,
    groups: {
      arrays: paramGroup([`${dtype}*`, `const ${dtype}*`, indexType, dtype], [lengths, starts, count - 1, size]),
    },
    trace({ arrays: [results, positions, last, end] }, each) {
      each((run) => {
        const next = select(run.eq(last), end, positions.at(run.add(1).min(last)));
        const length = next.sub(positions.at(run));
        return () => results.set(run, length);
      });
    },
  });
  return lengths;
}

/** Writes the number of each sorted element's run to the place that it came from. */
function numberRuns(stream: StreamState, mask: PackedMask, order: NDArray<IndexDType>, numbers: NDArray): NDArray {
  const { dtype, size } = order;
  if (size === 0) return numbers;
  launchGridStride(stream, {
    name: 'unique_inverse',
    count: size,
    indexType: positionType(size),
    groups: { arrays: paramGroup([`${dtype}*`, `const ${dtype}*`], [numbers, order]), mask },
    trace(params, each) {
      const [results, origins] = params.arrays;
      each((position) => {
        const { isSet, rank } = lookUp(params.mask, position);
        const origin = origins.at(position);
        return () => results.set(origin, rank.sub(isSet.not().to('uint64')).to(dtype));
      });
    },
  });
  return numbers;
}
