// The first k of long rows, in one pass over them whatever they hold. A row is cut into groups. Its first k elements are
// all in the k groups whose own firsts come first, so only those groups are looked at again.

import {
  blockIdx,
  type ConstPointer,
  constant,
  range,
  type TracedKernel,
  threadIdx,
  type Value,
  variable,
  warp,
  when,
} from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import {
  type Element,
  elementVariable,
  loadElement,
  mapParts,
  offsetElements,
  selectElement,
  setElement,
  storeElements,
} from '../element.ts';
import type { DType, IndexDType } from '../../core/dtype.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { allocate } from '../../core/place.ts';
import { type LaunchSize, program } from '../../schedule/program.ts';
import { input, type Job, keptBy, lengthOf, output } from '../../schedule/sort.ts';
import { flipFor, keyOf, paired, precedes } from './keys.ts';

const block = 256;
/** A group is read by up to a warp, each lane of which takes this many elements. */
const perLane = 8;

/** The length of the groups that make the two smaller jobs about equal, or 0 if `kept` is too much of the row to gain. */
export function groupLength(length: number, kept: number): number {
  const even = 2 ** Math.round(Math.log2(length / kept) / 2);
  return even < perLane ? 0 : Math.min(even, 32 * perLane);
}

/** Does a job that wants indices, by way of smaller ones, which `run` does. */
export function topByGroups(job: Job, run: (job: Job) => void): void {
  const { place, source, descending, values } = job;
  const indices = job.indices as NDArray<IndexDType>;
  const { dtype } = source;
  const [length, kept] = [lengthOf(source), keptBy(job)];
  const rows = source.size / length;
  const group = groupLength(length, kept);
  const groups = Math.floor(length / group);

  using firsts = allocate(place, [rows, groups], dtype);
  const lanes = group / perLane;
  program(`topk firsts ${dtype}`, () => firstsKernel(dtype)).launch(
    place,
    sizeFor(firsts.size * lanes),
    source,
    firsts,
    firsts.size,
    length,
    groups,
    Math.log2(lanes),
    flipFor(descending),
  );

  using ranked = allocate(place, [rows, kept], indices.dtype);
  run({ place, source: firsts, descending, indices: ranked });
  // In the order of the row, so that ties still go to the lowest index.
  using chosen = allocate(place, [rows, kept], indices.dtype);
  run({ place, source: ranked, descending: false, values: chosen });

  using candidates = allocate(place, [rows, kept * group + (length % group)], dtype);
  const choice = [chosen, kept, groups, Math.log2(group)];
  program(`topk gather ${dtype} ${indices.dtype}`, () => gatherKernel(dtype, indices.dtype)).launch(
    place,
    sizeFor(candidates.size),
    source,
    length,
    candidates,
    candidates.size,
    lengthOf(candidates),
    ...choice,
  );
  run({ place, source: candidates, descending, values, indices });
  program(`topk restore ${indices.dtype}`, () => restoreKernel(indices.dtype)).launch(
    place,
    sizeFor(indices.size),
    indices,
    indices.size,
    ...choice,
  );
}

function sizeFor(threads: number): LaunchSize {
  return { grid: Math.ceil(threads / block), block };
}

function threadNumber(): Value<'uint64'> {
  return blockIdx.x.to('uint64').mulAdd(block, threadIdx.x.to('uint64'));
}

/** Finds the element of each whole group that comes first. */
function firstsKernel(dtype: DType): TracedKernel {
  return libraryKernel(
    'topk_firsts',
    [input(dtype), output(dtype), 'uint64', 'uint64', 'uint64', 'uint32', 'uint32'],
    (source, firsts, total, length, groups, laneBits, flip) => {
      const firstOf = (a: Element, b: Element): Element =>
        selectElement(precedes(paired(keyOf(b, flip)), paired(keyOf(a, flip))), b, a);
      const lanes = constant('uint32', 1).shl(laneBits);
      const lane = threadIdx.x.and(lanes.sub(1));
      const number = threadNumber().shr(laneBits);
      // Threads past the end take the last group again, since they must reach the shuffles.
      const group = number.min(total.sub(1));
      const row = group.div(groups);
      const start = row.mulAdd(length, group.sub(row.mul(groups)).mul(perLane).shl(laneBits));
      const own = offsetElements(source, dtype, start.add(lane.to('uint64')));
      const elements = Array.from({ length: perLane }, (_, i) => loadElement(own, dtype, lanes.mul(i)));
      while (elements.length > 1) elements.push(firstOf(...(elements.splice(0, 2) as [Element, Element])));
      const first = elementVariable(elements[0] as Element);
      range(laneBits, (bit) => {
        const partner = constant('uint32', 1).shl(bit);
        setElement(
          first,
          firstOf(
            first,
            mapParts(first, (part) => warp.shuffleXor(part, partner)),
          ),
        );
      });
      when(lane.eq(0).and(number.lt(total)), () => storeElements(firsts, dtype, number, [first]));
    },
    { block },
  );
}

/** The chosen groups of each row, and their count; the count of all its groups; and the logarithm of their length. */
function choiceParams(indexType: IndexDType) {
  return [input(indexType), 'uint64', 'uint64', 'uint32'] as const;
}

/** The index that a candidate had in its row. The candidates are the chosen groups, and what follows the last whole one. */
function originOf(
  row: Value<'uint64'>,
  candidate: Value<'uint64'>,
  chosen: ConstPointer,
  kept: Value<'uint64'>,
  groups: Value<'uint64'>,
  groupBits: Value<'uint32'>,
): Value<'uint64'> {
  const rank = candidate.shr(groupBits);
  const group = variable('uint64', groups);
  when(rank.lt(kept), () => group.set(chosen.at(row.mulAdd(kept, rank)).to('uint64')));
  return candidate.add(group.sub(rank).shl(groupBits));
}

/** Copies the candidates of each row side by side. */
function gatherKernel(dtype: DType, indexType: IndexDType): TracedKernel {
  return libraryKernel(
    'topk_gather',
    [input(dtype), 'uint64', output(dtype), 'uint64', 'uint64', ...choiceParams(indexType)],
    (source, length, candidates, total, perRow, ...choice) => {
      const number = threadNumber();
      when(number.lt(total), () => {
        const row = number.div(perRow);
        const origin = originOf(row, number.sub(row.mul(perRow)), ...choice);
        storeElements(candidates, dtype, number, [loadElement(source, dtype, row.mulAdd(length, origin))]);
      });
    },
    { block },
  );
}

/** Turns indices among the candidates into indices in the row. */
function restoreKernel(indexType: IndexDType): TracedKernel {
  return libraryKernel(
    'topk_restore',
    [output(indexType), 'uint64', ...choiceParams(indexType)],
    (indices, total, chosen, kept, groups, groupBits) => {
      const number = threadNumber();
      when(number.lt(total), () => {
        const origin = originOf(number.div(kept), indices.at(number).to('uint64'), chosen, kept, groups, groupBits);
        indices.set(number, origin.to(indexType) as AnyValue);
      });
    },
    { block },
  );
}
