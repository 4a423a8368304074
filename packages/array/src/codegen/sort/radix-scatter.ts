// One pass of a radix sort. Each tile is put in order in shared memory first, so that its stores are runs.

import { type DType, dtypes } from '@cu/base';
import { barrier, type Pointer, select, shared, type TracedKernel, threadIdx, type Value, when } from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import { type IndexDType, partType } from '../../core/dtype.ts';
import { type Element, loadElement, offsetElements, prefetchLine, storeElements } from '../element.ts';
import { inputParam, outputParam } from '../params.ts';
import { takeTicket } from '../scan/look-back.ts';
import { blockThreads, digitsOf, radix, Stripe } from './radix-pass.ts';
import { Counters, claim } from './radix-ranks.ts';
import { RowState } from './radix-state.ts';

/** The types of the indices that go with the elements: between passes, and after the last. */
export interface IndexTypes {
  readonly carried: IndexDType;
  readonly result: IndexDType;
}

const lineBytes = 128;

/** Fewer elements than this would leave most multiprocessors without a long tile. */
const minSizeOfLongTiles = 2 ** 19;

/**
 * How many elements a tile has, and the shared memory that they take with their indices. Longer tiles store longer runs.
 * These fit a thread's 64 registers and, beside the counters, the 64 KiB of the smallest device.
 */
export function tileSize(
  dtype: DType,
  indexTypes: IndexTypes | undefined,
  size: number,
): { tileLength: number; sharedBytes: number } {
  const { bytes } = dtypes[dtype];
  const indexBytes = indexTypes ? dtypes[indexTypes.carried].bytes : 0;
  const most = size < minSizeOfLongTiles ? 5 : 19;
  const tileLength = blockThreads * Math.min(most, Math.floor(88 / (Math.max(4, bytes) + indexBytes)));
  return { tileLength, sharedBytes: tileLength * (bytes + indexBytes) };
}

/** Moves the elements of each tile to their places by one digit. The first pass makes the indices, if there are any. */
export function scatterKernel(dtype: DType, indexTypes: IndexTypes | undefined, tileLength: number): TracedKernel {
  const { carried = 'int32', result = 'int32' } = indexTypes ?? {};
  const perThread = tileLength / blockThreads;
  return libraryKernel(
    'sort_scatter',
    [
      inputParam(dtype),
      'uint64*',
      'int64',
      'uint32',
      'uint32',
      'uint32',
      'uint32',
      outputParam(dtype),
      'bool',
      inputParam(carried),
      outputParam(carried),
    ],
    (source, state, length, tiles, flip, pass, ahead, target, hasTarget, sourceIndices, targetIndices) => {
      const ticket = takeTicket(state.offset(pass));
      const [row, tile] = [ticket.div(tiles), ticket.rem(tiles)];
      const [rowStart, start] = [row.to('int64').mul(length), tile.to('int64').mul(tileLength)];
      const size = length.sub(start).min(tileLength).to('uint32');
      const digitOf = digitsOf(pass, flip);
      const first = threadIdx.x.shr(5).mulAdd(32 * perThread, threadIdx.x.and(31));
      const read = new Stripe(first, 32, perThread, size);
      const elements = read.load(offsetElements(source, dtype, rowStart.add(start)), dtype);
      // The next block in this one's place will take about that tile, and then need not wait for memory.
      const later = start
        .add(ahead.to('int64').mul(tileLength))
        .add(threadIdx.x.to('int64').mul(lineBytes / dtypes[dtype].bytes));
      const lines = (tileLength * dtypes[dtype].bytes) / lineBytes;
      when(later.lt(length).and(threadIdx.x.lt(lines)), () =>
        prefetchLine(offsetElements(source, dtype, rowStart.add(later))),
      );
      const loadIndices = (): AnyValue[] => {
        const known = new Stripe(first, 32, perThread, select(pass.eq(0), 0, size));
        const loaded = known.load(sourceIndices.offset(rowStart.add(start)), carried) as AnyValue[];
        const firstIndex = start.to(carried).add(first.to(carried));
        return loaded.map((index, i) => select(pass.eq(0), firstIndex.add(32 * i), index));
      };
      const indices = indexTypes ? loadIndices() : [];

      const counters = new Counters();
      // What is past the end gets the last digit, and so stays past the end.
      const counted = elements.map((element, i) => counters.of(select(read.has(i), digitOf(element), radix - 1)));
      const { first: lower, total } = counters.count(counted);
      const [hasDigit, ownDigit] = [threadIdx.x.and(1).eq(0), threadIdx.x.shr(1)];
      const rowState = (): RowState => new RowState(state, row, dtypes[dtype].bytes, tiles);
      when(hasDigit, () => rowState().post(pass, tile, ownDigit, total));
      barrier();

      const staged = shared(partType(dtype));
      const stagedIndices = indexTypes && offsetElements(staged, dtype, tileLength).cast(carried);
      for (const [i, counter] of counted.entries()) {
        const place = claim(counter);
        storeElements(staged, dtype, place, [elements[i] as Element]);
        stagedIndices?.set(place, indices[i] as AnyValue);
      }
      /** For each digit, what to add to a place in the tile to get that in the target. */
      const moves = shared('int64', radix);
      when(hasDigit, () => {
        const place = rowState().lookBack(pass, tile, ownDigit, total).to('int64');
        moves.set(ownDigit, rowStart.add(place).sub(lower.to('int64')));
      });
      barrier();

      const write = new Stripe(threadIdx.x, blockThreads, perThread, size);
      const ordered = write.distances.map((distance) =>
        loadElement(offsetElements(staged, dtype, threadIdx.x), dtype, distance),
      );
      const by = ordered.map((element) => moves.at(digitOf(element)));
      when(stagedIndices ? hasTarget : true, () => storeMoved(target, dtype, write, by, ordered));
      if (!stagedIndices) return;
      const storeAs = (type: IndexDType) => (): void => {
        const converted = write.distances.map((distance) => stagedIndices.offset(threadIdx.x).at(distance).to(type));
        storeMoved(targetIndices, type, write, by, converted);
      };
      if (result === carried) storeAs(result)();
      else when(pass.eq(dtypes[dtype].bytes - 1), storeAs(result), storeAs(carried));
    },
    { block: blockThreads, blocksPerMultiprocessor: 2 },
  );
}

/** Stores each element at its place in `stripe` plus its move. */
function storeMoved(
  target: Pointer,
  dtype: DType,
  stripe: Stripe,
  moves: readonly Value<'int64'>[],
  elements: readonly Element[],
): void {
  const own = offsetElements(target.cast(partType(dtype)), dtype, stripe.first).cast('uint8');
  for (const [i, move] of moves.entries()) {
    // A shift, since the driver would take a product for one of 64 by 64 bits.
    const moved = own.offset(move.shl(Math.log2(dtypes[dtype].bytes))).cast(partType(dtype));
    when(stripe.has(i), () => storeElements(moved, dtype, stripe.distances[i] as number, [elements[i] as Element]));
  }
}
