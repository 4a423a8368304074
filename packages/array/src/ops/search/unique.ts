// The distinct elements of an array: those of its sorted copy that differ from the one before.

import { checkFlag, type DType } from '@cu/base';
import { type StreamState, spanKey } from '@cu/context/internal';
import { select, type Value } from '@cu/kernel';
import { needsWide } from '../../codegen/addressing.ts';
import { equalElements } from '../../codegen/arithmetic.ts';
import type { Element } from '../../codegen/element.ts';
import type { Formula } from '../../codegen/formula.ts';
import { type IndexDType, indexDTypeOf } from '../../core/dtype.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { Trie } from '../../core/trie.ts';
import { launchGridStride, paramGroup } from '../../schedule/grid-stride.ts';
import { launchFormula } from '../../schedule/immediate.ts';
import { memset } from '../../schedule/memset.ts';
import { sortRows } from '../../schedule/sort.ts';
import { Temporaries } from '../../schedule/temporaries.ts';
import { compact, listPositions, lookUp, type PackedMask, packMask } from '../indexing/mask.ts';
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
  const sorted = temporaries.empty([size], x.dtype);
  const order = inverse || index ? temporaries.empty([size], dtype) : undefined;
  const firsts = temporaries.empty([size], 'bool');
  if (size > 0) {
    using own = new Temporaries(temporaries.stream);
    const source = own.reshaped(dense(own, x), [size]);
    sortRows({ stream: own.stream, source, descending: false, values: sorted, indices: order });
    markFirsts(own, firsts, sorted, equalNaN);
  }
  const mask = packMask(temporaries, firsts);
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

const differences = new Trie<Formula>();

function markFirsts(temporaries: Temporaries, firsts: NDArray, sorted: NDArray, equalNaN: boolean): void {
  const part = (x: NDArray, start: number, end?: number): NDArray => temporaries.add(x.slice([start, end ?? null]));
  memset(temporaries.stream, part(firsts, 0, 1)[spanKey], Uint8Array.of(1));
  const node = differences.at(sorted.dtype).at(equalNaN);
  node.value ??= differenceOf(sorted.dtype, equalNaN);
  launchFormula('unique', temporaries.stream, node.value, [part(firsts, 1)], [part(sorted, 1), part(sorted, 0, -1)]);
}

function differenceOf(dtype: DType, equalNaN: boolean): Formula {
  const hasNaN = (element: Element): Value<'bool'> => equalElements(element, element).not();
  return {
    key: `unique ${dtype} ${equalNaN}`,
    inputs: [dtype, dtype],
    scalars: [],
    outputs: ['bool'],
    evaluate(pair) {
      const [element, before] = pair as [Element, Element];
      // NaNs are sorted last, so all that follows one is another.
      return [(equalNaN ? equalElements(element, before).or(hasNaN(before)) : equalElements(element, before)).not()];
    },
  };
}

const indexTypeFor = (size: number) => (needsWide([size], []) ? 'uint64' : 'uint32');

/** Writes how far each marked position is from the next, or from the end. */
function runLengths(temporaries: Temporaries, mask: PackedMask, size: number, lengths: NDArray<IndexDType>): NDArray {
  const { dtype, size: count } = lengths;
  if (count === 0) return lengths;
  const starts = temporaries.empty([count], dtype);
  listPositions(temporaries.stream, [starts], mask, [size]);
  const indexType = indexTypeFor(count);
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
    indexType: indexTypeFor(size),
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
