// Stores by index. Of the values for one element NumPy keeps the last, and threads run in any order. So a first kernel
// finds each element's last position with an atomic max (a bid), and a second stores that position's value.

import { dtypeOf, dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { constant, loopWhile, type Pointer, variable, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { Addressing, needsWide } from '../../codegen/addressing.ts';
import type { IndexMode } from '../../codegen/index-modes.ts';
import { checkWritable } from '../../core/checks.ts';
import { checkUnambiguous, flatten } from '../../core/host-items.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { mayOverlap } from '../../core/overlap.ts';
import { launchGridStride, type ParamGroup, paramGroup } from '../../schedule/grid-stride.ts';
import { Temporaries } from '../../schedule/temporaries.ts';
import { loadCell, storeCell } from './cells.ts';
import { IndexList } from './indices.ts';

/** Up to this many elements for each index, every element has a slot. Beyond it, a hash table is smaller. */
const maxSlotsPerIndex = 8;
const goldenRatio = 0x9e3779b97f4a7c15n;

/** Slots that each hold a position plus 1, or 0. If it is hashed, an index plus 1 follows each. */
interface Bids extends ParamGroup {
  readonly slotCount: number;
  readonly isHashed: boolean;
}

/** NumPy's `put`. */
export function put(stream: StreamState, x: NDArray, given: unknown, values: unknown, mode?: IndexMode): void {
  const call = 'array.put';
  checkWritable(call, x);
  using temporaries = new Temporaries(stream);
  const indices = new IndexList(call, temporaries, given, x.size, mode);
  const source = sourceOf(call, temporaries, x, values);
  if (indices.array.size === 0 || source.size === 0) return;
  if (source.size === 1) storeOne(stream, x, indices, source);
  else storeLast(temporaries, x, indices, source);
}

function storeLast(temporaries: Temporaries, x: NDArray, indices: IndexList, source: NDArray): void {
  const { stream } = temporaries;
  const { size: count, shape, strides } = indices.array;
  const isHashed = x.size > maxSlotsPerIndex * count;
  const slotCount = isHashed ? 2 ** Math.ceil(Math.log2(2 * count)) : x.size;
  const isWide = needsWide(shape, [strides]) || needsWide(x.shape, [x.strides]) || needsWide([source.size], []);
  const type = isWide ? 'uint64' : 'uint32';
  const table = temporaries.zeros([isHashed ? 2 * slotCount : slotCount], type);
  const bids = { ...paramGroup([`${type}*`, type], [table, slotCount], isHashed), slotCount, isHashed };
  bid(stream, indices, bids, isWide);
  storeWinners(stream, x, source, bids, isWide);
}

/** The values as a contiguous array with the dtype of `x`, and none of its memory. */
function sourceOf(call: string, temporaries: Temporaries, x: NDArray, values: unknown): NDArray {
  if (dtypeOf(values)) checkUnambiguous(call, values, x.dtype);
  if (!isNDArray(values)) return temporaries.upload(call, flatten(call, values), x.dtype);
  const isUsable = values.dtype === x.dtype && values.isContiguous && !mayOverlap(values, x);
  return isUsable ? values : temporaries.copy(values, x.dtype);
}

/** With one value for all indices it does not matter which store is last, so there are no bids. */
function storeOne(stream: StreamState, x: NDArray, indices: IndexList, value: NDArray): void {
  const { bytes } = dtypes[x.dtype];
  const isWide = [x, indices.array].some(({ shape, strides }) => needsWide(shape, [strides]));
  const [ofIndices, ofTarget] = [Addressing.of(indices.array, isWide), Addressing.of(x, isWide)];
  launchGridStride(stream, {
    name: 'put_one',
    count: indices.array.size,
    indexType: ofIndices.indexType,
    groups: { arrays: paramGroup(['uint8*', 'const uint8*'], [x, value], bytes), indices, ofIndices, ofTarget },
    trace(params, each) {
      const [target, source] = params.arrays;
      const cell = loadCell(source, bytes, constant('int32', 0));
      indices.read(params.indices, (indexAt) =>
        each((position) => {
          const { index, isValid } = indexAt(ofIndices.offsets(params.ofIndices, position)[0] as AnyValue);
          const [offset] = ofTarget.offsets(params.ofTarget, index) as [AnyValue];
          return () => when(isValid, () => storeCell(target, bytes, offset, cell, { order: 'relaxed' }));
        }),
      );
    },
  });
}

function bid(stream: StreamState, indices: IndexList, bids: Bids, isWide: boolean): void {
  const addressing = Addressing.of(indices.array, isWide);
  launchGridStride(stream, {
    name: 'put_bid',
    count: indices.array.size,
    indexType: addressing.indexType,
    groups: { bids, indices, addressing },
    trace(params, each) {
      const [table, slotCount] = params.bids;
      indices.read(params.indices, (indexAt) =>
        each((position) => {
          const { index, isValid } = indexAt(addressing.offsets(params.addressing, position)[0] as AnyValue);
          const slot = (): AnyValue => (bids.isHashed ? claimSlot(table, slotCount, index).mul(2) : index);
          return () => when(isValid, () => table.atomicMax(slot(), position.add(1)));
        }),
      );
    },
  });
}

/** The slot of an index, by linear probing. The table is never more than half full. */
function claimSlot(table: Pointer<'uint32' | 'uint64'>, slotCount: AnyValue, index: AnyValue): AnyValue {
  const key = index.add(1).to(table.type);
  const slot = variable(table.type, index.mul(goldenRatio).mulHigh(slotCount.to('uint64')).to(table.type));
  loopWhile(
    () => {
      const owner = table.atomicCompareExchange(slot.mulAdd(2, 1), 0, key);
      return owner.ne(0).and(owner.ne(key));
    },
    () => slot.set(slot.add(1).and(slotCount.sub(1))),
  );
  return slot;
}

function storeWinners(stream: StreamState, x: NDArray, source: NDArray, bids: Bids, isWide: boolean): void {
  const { bytes } = dtypes[x.dtype];
  const addressing = Addressing.of(x, isWide);
  const arrays = paramGroup(['uint8*', 'const uint8*', addressing.indexType], [x, source, source.size], bytes);
  launchGridStride(stream, {
    name: 'put_store',
    count: bids.slotCount,
    indexType: addressing.indexType,
    groups: { arrays, bids, addressing },
    trace(params, each) {
      const [[target, values, valueCount], [table]] = [params.arrays, params.bids];
      each((slot) => {
        const [winner, key] = bids.isHashed ? table.load(slot.mul(2), 2) : [table.at(slot), slot.add(1)];
        const cell = loadCell(values, bytes, winner.max(1).sub(1).rem(valueCount));
        return () =>
          when(winner.ne(0), () =>
            storeCell(target, bytes, addressing.offsets(params.addressing, key.sub(1))[0] as AnyValue, cell),
          );
      });
    },
  });
}
