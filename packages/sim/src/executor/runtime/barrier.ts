import { countOnes } from '../numbers/bit-fields.ts';
import { answer, ballot } from './collectives.ts';
import type { Collective, Warp } from './warp.ts';

/** How many barriers a block has. */
export const BARRIER_COUNT = 16;

/** One of a block's barriers. As on the GPU it counts warps, each as 32 threads however many of its lanes live. */
export class Barrier {
  #warpCount = 0;
  /** 0 stands for all that have not exited. */
  #expectedThreads = 0;
  #yes = 0;
  #no = 0;
  #latestNs = 0;
  #sleepers: { warp: Warp; outcome: Outcome }[] = [];

  /** Counts a warp in, and has it sleep here unless it wants no outcome. */
  arrive(warp: Warp, expectedThreads: number, outcome: Outcome | undefined): void {
    const yes = ballot(warp, warp.live);
    this.#warpCount++;
    this.#expectedThreads = expectedThreads;
    this.#yes += countOnes(yes);
    this.#no += countOnes(warp.live & ~yes);
    this.#latestNs = Math.max(this.#latestNs, warp.clockNs);
    if (outcome) this.#sleepers.push({ warp, outcome });
    else warp.wake(warp.live);
    this.openIfFull(warp.block.liveWarps);
  }

  /** Wakes the sleepers, if all who are expected have come. */
  openIfFull(liveWarps: number): void {
    if (32 * this.#warpCount < (this.#expectedThreads || 32 * liveWarps)) return;
    for (const { warp, outcome } of this.#sleepers) {
      warp.clockNs = this.#latestNs;
      answer(warp, warp.live, outcome(this.#yes, this.#no));
    }
    this.#sleepers = [];
    this.#warpCount = 0;
    this.#yes = 0;
    this.#no = 0;
  }
}

/** What a thread learns at a barrier, from how many came with a true predicate and how many with a false one. */
type Outcome = (yes: number, no: number) => number;

/** A warp gathers first, and then arrives as one. `a` is the predicate, `b` the barrier and `c` the thread count. */
function atBarrier(name: string, outcome?: Outcome): Collective {
  const complete = (warp: Warp, lanes: number) => {
    const { b, c } = warp.first(lanes);
    warp.block.barrier(b & (BARRIER_COUNT - 1)).arrive(warp, c, outcome);
  };
  return { name, waitsForAll: true, complete };
}

/** The ways to use a barrier. */
export const BARRIER_USES = {
  sync: atBarrier('bar.sync', () => 0),
  arrive: atBarrier('bar.arrive'),
  popc: atBarrier('bar.red.popc', (yes) => yes),
  and: atBarrier('bar.red.and', (_, no) => Number(no === 0)),
  or: atBarrier('bar.red.or', (yes) => Number(yes > 0)),
};
