// The second kernel of a radix pass. Each tile is put in order in shared memory first, so that its stores are runs.

import {
  barrier,
  type Pointer,
  range,
  select,
  shared,
  type TracedKernel,
  threadIdx,
  type Value,
  variable,
  when,
} from '@cu/kernel';
import { type AnyValue, libraryKernel } from '@cu/kernel/internal';
import { type Element, loadElement, offsetElements, partCount, partType, storeElements } from '../device/element.ts';
import { type DType, dtypes } from '../dtype.ts';
import { type IndexDType, input, output } from './job.ts';
import { chunkOf, passParams, radix, Stripe } from './radix-pass.ts';
import { Ranks } from './radix-ranks.ts';

/** The types of the indices that go with the elements: between passes, and after the last. */
export interface IndexTypes {
  readonly carried: IndexDType;
  readonly result: IndexDType;
}

/** How many elements a block puts in order at once. With their indices, they fit 32 KiB. */
export function tileLength(dtype: DType, indexTypes: IndexTypes | undefined): number {
  const bytes = dtypes[dtype].bytes + (indexTypes ? dtypes[indexTypes.carried].bytes : 0);
  return radix * Math.min(16, Math.floor(128 / bytes));
}

/** Moves each chunk to where the running sums of the counts say. The first pass makes the indices, if there are any. */
export function scatterKernel(dtype: DType, indexTypes: IndexTypes | undefined): TracedKernel {
  const { carried = 'int32', result = 'int32' } = indexTypes ?? {};
  const tile = tileLength(dtype, indexTypes);
  const perThread = tile / radix;
  return libraryKernel(
    'sort_scatter',
    [input(dtype), 'const int64*', ...passParams, output(dtype), 'bool', input(carried), output(carried)],
    (source, sums, length, chunks, chunkLength, pass, flip, target, hasTarget, sourceIndices, targetIndices) => {
      const { rowStart, start, size, slot, isFirstSlot, digitOf } = chunkOf(length, chunks, chunkLength, pass, flip);
      const ranks = new Ranks();
      const staged = shared(partType(dtype), tile * partCount(dtype));
      const stagedIndices = indexTypes && shared(carried, tile);
      /** For each digit, what to add to a place in the tile to get that in the target. */
      const moves = shared('int64', radix);
      /** Where in the target the next element with this thread's digit goes. */
      const next = variable('int64', rowStart);
      when(isFirstSlot.not(), () => next.set(rowStart.add(sums.at(slot.sub(1)))));
      const first = threadIdx.x.shr(5).mulAdd(32 * perThread, threadIdx.x.and(31));

      range(0, size, tile, (done) => {
        const left = size.sub(done);
        const tileStart = start.add(done.to('int64'));
        const read = new Stripe(first, 32, perThread, left);
        const elements = read.load(offsetElements(source, dtype, rowStart.add(tileStart)), dtype);
        const loadIndices = (): AnyValue[] => {
          const known = new Stripe(first, 32, perThread, select(pass.eq(0), 0, left));
          const loaded = known.load(sourceIndices.offset(rowStart.add(tileStart)), carried) as AnyValue[];
          const firstIndex = tileStart.to(carried).add(first.to(carried));
          return loaded.map((index, i) => select(pass.eq(0), firstIndex.add(32 * i), index));
        };
        const indices = indexTypes ? loadIndices() : [];

        // What is past the end gets the last digit, and so stays past the end.
        const digits = elements.map((element, i) => select(read.has(i), digitOf(element), radix - 1));
        const { equal, lower } = ranks.count(digits);
        moves.set(threadIdx.x, next.sub(lower.to('int64')));
        next.set(next.add(equal.to('int64')));
        barrier();

        for (const [i, digit] of digits.entries()) {
          const place = ranks.claim(digit);
          storeElements(staged, dtype, place, [elements[i] as Element]);
          stagedIndices?.set(place, indices[i] as AnyValue);
        }
        barrier();

        const write = new Stripe(threadIdx.x, radix, perThread, left);
        const ordered = write.distances.map((distance) =>
          loadElement(offsetElements(staged, dtype, threadIdx.x), dtype, distance),
        );
        const by = ordered.map((element) => moves.at(digitOf(element)));
        when(stagedIndices ? hasTarget : true, () => storeMoved(target, dtype, write, by, ordered));
        if (!stagedIndices) return;
        const orderedIndices = write.distances.map((distance) => stagedIndices.offset(threadIdx.x).at(distance));
        const storeAs = (type: IndexDType) => (): void =>
          storeMoved(
            targetIndices,
            type,
            write,
            by,
            orderedIndices.map((index) => index.to(type)),
          );
        if (result === carried) storeAs(result)();
        else when(pass.eq(dtypes[dtype].bytes - 1), storeAs(result), storeAs(carried));
      });
    },
    { block: radix, blocksPerMultiprocessor: 3 },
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
