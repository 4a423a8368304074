import type { WarpOrder } from '../checks/happens-before.ts';
import { lowestBit, maskBetween } from '../numbers/bit-fields.ts';
import type { Block } from './block.ts';
import { INSTRUCTION_NS } from './clock.ts';
import { type Piece, QUANTUM } from './code.ts';
import { State, Thread } from './thread.ts';

/** An operation that lanes of a warp do together. Lanes meet if they wait for the same object with the same mask. */
export interface Collective {
  readonly name: string;
  /** What a lane that is stuck here waits for, if that is more than the lanes of its mask. */
  readonly awaits?: string;
  /** Whether it waits for every member that has not exited, or takes whichever have come. */
  readonly waitsForAll: boolean;
  /** Whether it orders the memory accesses of the lanes that meet. */
  readonly orders?: boolean;
  /** Gives each of the lanes that have met its results, and wakes them now or later. */
  complete(warp: Warp, lanes: number): void;
}

/** Up to 32 threads, which take turns in the order of their lanes. A set of lanes is a bit mask. */
export class Warp {
  readonly threads: Thread[] = [];
  /** Absent when checks are off. */
  readonly order: WarpOrder | undefined;
  /** Whether its threads differ only in `x`. */
  readonly isInOneRow: boolean;
  /** The lanes that have not exited. */
  live = 0;
  /** The lanes that can run. */
  ready = 0;
  /** The time since the launch started. Lanes run side by side, so they share a clock. */
  clockNs = 0;
  /** The lanes that wait for others of this warp. */
  waiting = 0;
  /** Whether a lane has let time pass in this turn. */
  hasRested = false;
  /** Whether its threads have state that must be reset before the next block. */
  isUsed = false;
  #isFirstTurn = true;

  constructor(
    readonly block: Block,
    readonly index: number,
    laneCount: number,
  ) {
    this.order = block.order?.warps[index];
    for (let lane = 0; lane < laneCount; lane++) this.threads.push(new Thread(this, 32 * index + lane));
    this.isInOneRow = this.first(1).x + laneCount <= block.grid.launch.block[0];
  }

  /** Goes back to the start of the kernel. */
  restart(clockNs: number): void {
    this.live = maskBetween(0, this.threads.length);
    this.ready = this.live;
    this.clockNs = clockNs;
    this.#isFirstTurn = true;
    if (this.isUsed) for (const thread of this.threads) thread.rewind();
    this.isUsed = false;
  }

  /** The thread of the lowest of these lanes. */
  first(lanes: number): Thread {
    return this.threads[lowestBit(lanes)] as Thread;
  }

  /** The threads of these lanes. */
  threadsOf(lanes: number): Thread[] {
    return this.threads.filter(({ lane }) => (lanes >> lane) & 1);
  }

  /** Lets these lanes run again. */
  wake(lanes: number): void {
    this.ready |= lanes;
  }

  /** Gives each ready lane one turn, and returns how many instructions they ran. */
  step(): number {
    const { sweep } = this.block.grid.kernel.code;
    const isFirst = this.#isFirstTurn;
    this.#isFirstTurn = false;
    if (sweep) return sweep(this, isFirst);
    this.isUsed = true;
    let total = 0;
    let longest = 0;
    let exited = 0;
    for (let lanes = this.ready; lanes !== 0; lanes &= lanes - 1) {
      const thread = this.first(lanes);
      let count = 0;
      thread.state = State.running;
      do {
        const { frame } = thread;
        count = (frame.code.pieces[frame.pc] as Piece)(thread, frame, count);
      } while (thread.state === State.running && count < QUANTUM);
      total += count;
      longest = Math.max(longest, count);
      if (thread.state === State.exited) exited |= 1 << thread.lane;
    }
    return this.endTurn(total, longest, exited);
  }

  /** Takes note of a turn in which the lanes ran `total` instructions, and none more than `longest`. Returns `total`. */
  endTurn(total: number, longest: number, exited: number): number {
    this.clockNs += longest * INSTRUCTION_NS + (this.hasRested ? this.#takeIdleNs() : 0);
    const stopped = this.ready & (exited | this.waiting);
    this.live &= ~exited;
    this.ready &= ~stopped;
    if (exited !== 0) this.block.hasExits = true;
    if (stopped !== 0 && this.waiting !== 0) this.#completeCollectives();
    return total;
  }

  #takeIdleNs(): number {
    const longestNs = Math.max(...this.threads.map(({ idleNs }) => idleNs));
    for (const thread of this.threads) thread.idleNs = 0;
    this.hasRested = false;
    this.isUsed = true;
    return longestNs;
  }

  #completeCollectives(): void {
    for (let unseen = this.waiting; unseen !== 0; ) {
      const { collective, members } = this.first(unseen);
      let met = 0;
      for (let lanes = unseen; lanes !== 0; lanes &= lanes - 1) {
        const thread = this.first(lanes);
        if (thread.collective === collective && thread.members === members) met |= 1 << thread.lane;
      }
      unseen &= ~met;
      if (!collective || (collective.waitsForAll && (members & this.live & ~met) !== 0)) continue;
      this.waiting &= ~met;
      if (this.order && collective.orders) {
        if (members !== met) this.block.divergence?.checkCollective(this, members, met);
        this.order.synchronize(met, this.live);
      }
      collective.complete(this, met);
    }
  }
}
