// The stable order of a tile by one digit. Each warp has a run of the tile, and a counter for each digit.

import { barrier, type Pointer, select, shared, threadIdx, warp, when } from '@cu/kernel';
import { instruction, statement } from '@cu/kernel/internal';
import type { Word } from './keys.ts';
import { blockThreads, radix } from './radix-pass.ts';

/** A warp's counter of one digit, in shared memory. */
export type Counter = Pointer<'uint32'>;

const warps = blockThreads / 32;
/** Two threads sum the counters of a digit, each for half of the warps. The padding keeps them in different banks. */
const pitch = radix + 2;

/** The counters of a block. Each element is counted, and then claims its place from its counter. */
export class Counters {
  readonly #all = shared('uint32', warps * pitch);
  readonly #own = this.#all.offset(threadIdx.x.shr(5).mul(pitch));

  /** This warp's counter of `digit`. */
  of(digit: Word): Counter {
    return this.#own.offset(digit);
  }

  /**
   * Counts the thread's elements, and sets every counter to the place in the tile of the first that it counted. Thread
   * `2 * digit` gets the first place of `digit`, and how many have it. A barrier must follow.
   */
  count(counters: readonly Counter[]): { first: Word; total: Word } {
    const lane = threadIdx.x.and(31);
    for (let digit = 0; digit < radix; digit += 32) this.#own.offset(digit).set(lane, 0);
    warp.sync();
    for (const counter of counters) counter.atomicAdd(0, 1);
    barrier();

    const half = warps / 2;
    const column = this.#all.offset(threadIdx.x.and(1).mulAdd(half * pitch, threadIdx.x.shr(1)));
    const counts = Array.from({ length: half }, (_, index) => column.at(index * pitch));
    const own = counts.reduce((sum, count) => sum.add(count));
    const first = sumBefore(own);
    let place = first;
    for (const [index, count] of counts.entries()) {
      column.set(index * pitch, place);
      place = place.add(count);
    }
    return { first, total: own.add(warp.shuffleXor(own, 1)) };
  }
}

/** Gives each lane of a warp the next place from its counter, in the order of the lanes. */
export function claim(counter: Counter): Word {
  const peers = lanesWith(counter);
  const place = counter.at(0).add(peers.and(lanes('lt')).popCount());
  warp.sync();
  when(peers.and(lanes('gt')).eq(0), () => counter.set(0, place.add(1)));
  warp.sync();
  return place;
}

/** The sum of what this lane and those before it give. */
export function sumInWarpUpTo(value: Word): Word {
  let upTo = value;
  for (let gap = 1; gap < 32; gap *= 2) upTo = upTo.add(select(warp.lane.ge(gap), warp.shuffleUp(upTo, gap), 0));
  return upTo;
}

/** The sum of what the threads of the block before this one give. */
function sumBefore(value: Word): Word {
  const upTo = sumInWarpUpTo(value);
  const totals = shared('uint32', warps);
  const warpIndex = threadIdx.x.shr(5);
  when(warp.lane.eq(31), () => totals.set(warpIndex, upTo));
  barrier();
  const earlier = totals.load(0, warps).map((total, index) => select(warpIndex.gt(index), total, 0));
  return earlier.reduce((sum, total) => sum.add(total), upTo.sub(value));
}

/** A bit for each lane whose number is less, or greater, than this one's. */
function lanes(relation: 'lt' | 'gt'): Word {
  return instruction('uint32', 'mov.u32', `%lanemask_${relation}`);
}

/** A bit for each lane that has the same counter. `match.any` says the same, but takes a turn for each distinct one. */
function lanesWith(counter: Counter): Word {
  // Eight bits of the address tell counters apart as the digit does, which then needs no register of its own.
  const address: Word = counter.addressOf('claim', 0).base;
  const alike = Array.from({ length: Math.log2(radix) }, (_, bit) => {
    const isSet = address.and(4 << bit).ne(0);
    const votes = warp.ballot(isSet);
    statement(`@!${isSet.register} not.b32`, votes, votes);
    return votes;
  });
  // The driver does not join these into ANDs of three by itself.
  while (alike.length > 2) alike.push(instruction('uint32', 'lop3.b32', ...alike.splice(0, 3), '0x80'));
  return alike.reduce((a, b) => a.and(b));
}
