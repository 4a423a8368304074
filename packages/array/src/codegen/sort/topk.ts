// Top-k of long rows, in one pass over the data whatever its values. A row is cut into groups. Its first k elements are
// all in the k groups with the best first elements, so only those groups are looked at again.

import type { DType } from '@cu/base';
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
import type { IndexDType } from '../../core/dtype.ts';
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
import { inputParam, outputParam } from '../params.ts';
import { keyOf, paired, precedes } from './keys.ts';

/** The threads of a block, in all three kernels. */
export const block = 256;
/** A group is read by up to a warp, each lane of which takes this many elements. */
export const perLane = 8;

function threadNumber(): Value<'uint64'> {
  return blockIdx.x.to('uint64').mulAdd(block, threadIdx.x.to('uint64'));
}

/** Finds the element of each whole group that comes first. */
export function firstsKernel(dtype: DType): TracedKernel {
  return libraryKernel(
    'topk_firsts',
    [inputParam(dtype), outputParam(dtype), 'uint64', 'uint64', 'uint64', 'uint32', 'uint32'],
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
        const theirs = mapParts(first, (part) => warp.shuffleXor(part, partner));
        setElement(first, firstOf(first, theirs));
      });
      when(lane.eq(0).and(number.lt(total)), () => storeElements(firsts, dtype, number, [first]));
    },
    { block },
  );
}

/** The chosen groups of each row, and their count; the count of all its groups; and the logarithm of their length. */
function choiceParams(indexType: IndexDType) {
  return [inputParam(indexType), 'uint64', 'uint64', 'uint32'] as const;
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
export function gatherKernel(dtype: DType, indexType: IndexDType): TracedKernel {
  return libraryKernel(
    'topk_gather',
    [inputParam(dtype), 'uint64', outputParam(dtype), 'uint64', 'uint64', ...choiceParams(indexType)],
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
export function restoreKernel(indexType: IndexDType): TracedKernel {
  return libraryKernel(
    'topk_restore',
    [outputParam(indexType), 'uint64', ...choiceParams(indexType)],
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
