// The stable order of a tile by one digit. Each warp has a run of the tile, and a counter for each digit.

import { barrier, type Pointer, select, shared, threadIdx, warp, when } from '@cu/kernel';
import { instruction, statement } from '@cu/kernel/internal';
import type { Word } from './keys.ts';
import { radix } from './radix-pass.ts';

const warps = radix / 32;

/** Gives the elements of a tile their places: `count` their digits, and then `claim` for each in turn. */
export class Ranks {
  readonly #counters = shared('uint32', warps * radix);
  readonly #warpIndex = threadIdx.x.shr(5);
  readonly #own: Pointer<'uint32'> = this.#counters.offset(this.#warpIndex.mul(radix));

  /**
   * Takes the digits of this thread's elements. Returns how many of the whole tile have the digit that is the thread's
   * number, and how many a lower one. A barrier must follow.
   */
  count(digits: readonly Word[]): { equal: Word; lower: Word } {
    const lane = threadIdx.x.and(31);
    for (let digit = 0; digit < radix; digit += 32) this.#own.offset(digit).set(lane, 0);
    warp.sync();
    for (const digit of digits) this.#own.atomicAdd(digit, 1);
    barrier();

    const column = this.#counters.offset(threadIdx.x);
    const counts = Array.from({ length: warps }, (_, index) => column.at(index * radix));
    const equal = counts.reduce((sum, count) => sum.add(count));
    const lower = this.#sumBefore(equal);
    let place = lower;
    for (const [index, count] of counts.entries()) {
      column.set(index * radix, place);
      place = place.add(count);
    }
    return { equal, lower };
  }

  /** Gives each lane the next place for its digit, in the order of the lanes. */
  claim(digit: Word): Word {
    const peers = lanesWith(digit);
    const place = this.#own.at(digit).add(peers.and(lanes('lt')).popCount());
    warp.sync();
    when(peers.and(lanes('gt')).eq(0), () => this.#own.set(digit, place.add(1)));
    warp.sync();
    return place;
  }

  /** The sum of what the threads before this one give. */
  #sumBefore(value: Word): Word {
    let upTo = value;
    for (let gap = 1; gap < 32; gap *= 2) upTo = upTo.add(select(warp.lane.ge(gap), warp.shuffleUp(upTo, gap), 0));
    const totals = shared('uint32', warps);
    when(warp.lane.eq(31), () => totals.set(this.#warpIndex, upTo));
    barrier();
    const earlier = totals.load(0, warps).map((total, index) => select(this.#warpIndex.gt(index), total, 0));
    return earlier.reduce((sum, total) => sum.add(total), upTo.sub(value));
  }
}

/** A bit for each lane whose number is less, or greater, than this one's. */
function lanes(relation: 'lt' | 'gt'): Word {
  return instruction('uint32', 'mov.u32', `%lanemask_${relation}`);
}

/** A bit for each lane that has the same digit. `match.any` says the same, but takes a turn for each distinct digit. */
function lanesWith(digit: Word): Word {
  const alike = Array.from({ length: Math.log2(radix) }, (_, bit) => {
    const isSet = digit.and(1 << bit).ne(0);
    const votes = warp.ballot(isSet);
    statement(`@!${isSet.register} not.b32`, votes, votes);
    return votes;
  });
  // The driver does not join these into ANDs of three by itself.
  while (alike.length > 2) alike.push(instruction('uint32', 'lop3.b32', ...alike.splice(0, 3), '0x80'));
  return alike.reduce((a, b) => a.and(b));
}
