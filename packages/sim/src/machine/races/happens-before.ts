// Happens-before. It is worked out as operations are queued, from their edges and from what the host has waited for,
// so it is the same whatever runs when. All host threads count as one, since they talk in ways that no call shows.

import { advanced, emptyClock, idOn, joined, type VectorClock } from './vector-clock.ts';

/** A place in the order. */
export interface Point {
  /** Grows with each point that is made. */
  readonly id: number;
  /**
   * A totally ordered sequence of points. A queue keeps to one, and a new queue continues one that has
   * come to an end, so there are about as many chains as there is work side by side.
   */
  readonly chain: number;
  /** What it comes after by way of queues and edges, leaving out its own chain. */
  readonly clock: VectorClock;
  /** What the host had seen end when it was made. */
  readonly host: VectorClock;
  /** Whether the host had seen all that it comes after end. */
  readonly isUnhindered: boolean;
}

const hostChain = -1;
/** Beyond this, unordered work shares a chain. That can hide a race, and never makes one up. */
const maxChains = 16_384;
const maxProbes = 4;

/** Whether `first` ends before `second` starts, in every order that CUDA allows. */
export function precedes(first: Point, second: Point): boolean {
  if (first.id >= second.id) return false;
  return (
    first.chain === second.chain || first.chain === hostChain || knows(second.clock, first) || knows(second.host, first)
  );
}

/** Whether the work at `point` is among what `clock` knows to have ended. */
export function knows(clock: VectorClock, point: Point): boolean {
  return idOn(clock, point.chain) >= point.id;
}

/** Makes the points of one machine. */
export class Order {
  /** The id of the newest point. */
  lastId = 0;
  /** What the host has seen end. */
  host = emptyClock;
  /** The last id on each chain. */
  readonly #tails: number[] = [];
  #probed = 0;
  #fork: { readonly point: Point; readonly clock: VectorClock } | undefined;

  /** The point of an operation that follows `previous` in its queue, and waits for `after`. */
  next(previous: Point | undefined, after: readonly ({ readonly point: Point } | undefined)[]): Point {
    const { host } = this;
    const ahead = previous && !knows(host, previous) ? previous : undefined;
    let clock = ahead?.clock ?? emptyClock;
    let lastJoined = clock;
    for (const earlier of after) {
      const point = earlier?.point;
      if (!point || knows(host, point) || knows(clock, point)) continue;
      if (ahead?.chain === point.chain && ahead.id >= point.id) continue;
      // The branches of one fork have the same clock.
      if (point.clock !== lastJoined) clock = joined(clock, point.clock);
      lastJoined = point.clock;
      clock = clock === point.clock ? this.#clockAfter(point) : advanced(clock, point.chain, point.id);
    }

    const keepsChain = previous && this.#tails[previous.chain] === previous.id;
    if (ahead && !keepsChain) clock = advanced(clock, ahead.chain, ahead.id);
    const chain = keepsChain ? previous.chain : this.#chainAfter(clock);
    const id = ++this.lastId;
    this.#tails[chain] = id;
    return { id, chain, clock, host, isUnhindered: !ahead && clock === emptyClock };
  }

  /** The point of something that the host does itself, now. */
  now(): Point {
    return { id: ++this.lastId, chain: hostChain, clock: emptyClock, host: this.host, isUnhindered: true };
  }

  /** Notes that the host has seen the work at `point` end. */
  observe(point: Point): void {
    if (!knows(this.host, point)) this.host = advanced(joined(this.host, point.clock), point.chain, point.id);
  }

  /** The latest is remembered, so that the branches of a fork share one clock, and joining them is cheap. */
  #clockAfter(point: Point): VectorClock {
    if (this.#fork?.point !== point) this.#fork = { point, clock: advanced(point.clock, point.chain, point.id) };
    return this.#fork.clock;
  }

  #chainAfter(clock: VectorClock): number {
    const tails = this.#tails;
    for (let probes = Math.min(maxProbes, tails.length); probes > 0; probes--) {
      const chain = ++this.#probed % tails.length;
      this.#probed = chain;
      if (Math.max(idOn(clock, chain), idOn(this.host, chain)) >= (tails[chain] as number)) return chain;
    }
    return tails.length < maxChains ? tails.length : this.#probed;
  }
}
