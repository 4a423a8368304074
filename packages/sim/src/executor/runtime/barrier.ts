import type { BlockOrder } from '../checks/happens-before.ts';
import { SyncPoint } from '../checks/sync-point.ts';
import { countOnes } from '../numbers/bit-fields.ts';
import type { Block } from './block.ts';
import { answer, ballot } from './collectives.ts';
import type { Thread } from './thread.ts';
import type { Collective, Warp } from './warp.ts';

/** How many barriers a block has. */
export const BARRIER_COUNT = 16;

/** Added to a barrier's number where all the threads of the block must use the same instruction. */
export const ALIGNED = BARRIER_COUNT;

/** One of a block's barriers. As on the GPU it counts warps, each as 32 threads however many of its lanes live. */
export class Barrier {
  #warpCount = 0;
  /** 0 stands for all that have not exited. */
  #expectedThreads = 0;
  #yes = 0;
  #no = 0;
  #latestNs = 0;
  /** What a barrier of only some warps orders. */
  #partial: SyncPoint | undefined;
  /** The first to have come by an aligned instruction. */
  #first: Thread | undefined;
  #sleepers: { warp: Warp; outcome: Outcome }[] = [];

  constructor(readonly block: Block) {}

  /** Counts a warp in, and has it sleep here unless it wants no outcome. */
  arrive(warp: Warp, expectedThreads: number, isAligned: boolean, outcome: Outcome | undefined): void {
    if (warp.order) this.#check(warp, expectedThreads === 0 && outcome !== undefined, isAligned);
    const yes = ballot(warp, warp.live);
    this.#warpCount++;
    this.#expectedThreads = expectedThreads;
    this.#yes += countOnes(yes);
    this.#no += countOnes(warp.live & ~yes);
    this.#latestNs = Math.max(this.#latestNs, warp.clockNs);
    if (outcome) this.#sleepers.push({ warp, outcome });
    else warp.wake(warp.live);
    this.openIfFull();
  }

  /** Wakes the sleepers, if all who are expected have come. */
  openIfFull(): void {
    if (this.#warpCount === 0 || 32 * this.#warpCount < (this.#expectedThreads || 32 * this.block.liveWarps)) return;
    if (this.block.order) this.#order(this.block.order);
    for (const { warp, outcome } of this.#sleepers) {
      warp.clockNs = this.#latestNs;
      answer(warp, warp.live, outcome(this.#yes, this.#no));
    }
    this.#sleepers = [];
    this.#warpCount = 0;
    this.#yes = 0;
    this.#no = 0;
  }

  #check(warp: Warp, isWhole: boolean, isAligned: boolean): void {
    if (!isWhole) {
      // What one lane releases then stands for the warp.
      warp.order?.synchronize(warp.live, warp.live);
      this.#partial ??= new SyncPoint();
      this.#partial.release(warp.first(warp.live));
    } else if (isAligned) {
      this.#first ??= warp.first(warp.live);
      this.block.divergence?.checkArrival(warp, this.#first);
    }
  }

  #order(order: BlockOrder): void {
    const { block } = this;
    const partial = this.#partial;
    this.#partial = this.#first = undefined;
    if (partial && this.#sleepers.length < block.liveWarps) {
      for (const { warp } of this.#sleepers) for (const thread of warp.threads) partial.acquire(thread);
      return;
    }
    if (block.hasExits && !partial) block.divergence?.checkBarrier(block);
    block.hasExits = false;
    order.synchronize();
  }
}

/** What a thread learns at a barrier, from how many came with a true predicate and how many with a false one. */
type Outcome = (yes: number, no: number) => number;

/** A warp gathers first, and then arrives as one. `a` is the predicate, `b` the barrier and `c` the thread count. */
function atBarrier(name: string, outcome?: Outcome): Collective {
  const complete = (warp: Warp, lanes: number) => {
    const { b, c } = warp.first(lanes);
    warp.block.barrier(b & (BARRIER_COUNT - 1)).arrive(warp, c, (b & ALIGNED) !== 0, outcome);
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
