// Happens-before. It is worked out as operations are queued, from their edges and from what the host has waited for,
// so it is the same whatever runs when. All host threads count as one, since they talk in ways that no call shows.

import { advanced, type Clock, emptyClock, idOn, joined } from './vector-clock.ts';

/** A place in the order. */
export interface Point {
  /** Grows with each point that is made. */
  readonly id: number;
  /**
   * A chain of points that each come after the last. A queue keeps to one, and a new queue continues one that has
   * come to an end, so there are about as many lanes as there is work side by side.
   */
  readonly lane: number;
  /** What it comes after by way of queues and edges, leaving out its own lane. */
  readonly clock: Clock;
  /** What the host had seen end when it was made. */
  readonly host: Clock;
  /** Whether the host had seen all that it comes after end. */
  readonly isUnhindered: boolean;
}

const hostLane = -1;
/** Beyond this, unordered work shares a lane. That can hide a race, and never makes one up. */
const maxLanes = 16_384;
const maxProbes = 4;

/** Whether `first` ends before `second` starts, in every order that CUDA allows. */
export function precedes(first: Point, second: Point): boolean {
  if (first.id >= second.id) return false;
  return (
    first.lane === second.lane || first.lane === hostLane || knows(second.clock, first) || knows(second.host, first)
  );
}

/** Whether the work at `point` is among what `clock` knows to have ended. */
export function knows(clock: Clock, point: Point): boolean {
  return idOn(clock, point.lane) >= point.id;
}

/** Makes the points of one machine. */
export class Order {
  #lastId = 0;
  #host = emptyClock;
  /** The last id on each lane. */
  readonly #tails: number[] = [];
  #probed = 0;
  #fork: { readonly point: Point; readonly clock: Clock } | undefined;

  /** The id of the newest point. */
  get lastId(): number {
    return this.#lastId;
  }

  /** What the host has seen end. */
  get host(): Clock {
    return this.#host;
  }

  /** The point of an operation that follows `previous` in its queue, and waits for `after`. */
  next(previous: Point | undefined, after: readonly ({ readonly point: Point } | undefined)[]): Point {
    const host = this.#host;
    const ahead = previous && !knows(host, previous) ? previous : undefined;
    let clock = ahead?.clock ?? emptyClock;
    let lastJoined = clock;
    for (const earlier of after) {
      const point = earlier?.point;
      if (!point || knows(host, point) || knows(clock, point)) continue;
      if (ahead?.lane === point.lane && ahead.id >= point.id) continue;
      // The branches of one fork have the same clock.
      if (point.clock !== lastJoined) clock = joined(clock, point.clock);
      lastJoined = point.clock;
      clock = clock === point.clock ? this.#clockAfter(point) : advanced(clock, point.lane, point.id);
    }

    const keepsLane = previous && this.#tails[previous.lane] === previous.id;
    if (ahead && !keepsLane) clock = advanced(clock, ahead.lane, ahead.id);
    const lane = keepsLane ? previous.lane : this.#laneAfter(clock);
    const id = ++this.#lastId;
    this.#tails[lane] = id;
    return { id, lane, clock, host, isUnhindered: !ahead && clock === emptyClock };
  }

  /** The point of something that the host does itself, now. */
  now(): Point {
    return { id: ++this.#lastId, lane: hostLane, clock: emptyClock, host: this.#host, isUnhindered: true };
  }

  /** Notes that the host has seen the work at `point` end. */
  observe(point: Point): void {
    if (!knows(this.#host, point)) this.#host = advanced(joined(this.#host, point.clock), point.lane, point.id);
  }

  /** The latest is remembered, so that the branches of a fork share one clock, and joining them is cheap. */
  #clockAfter(point: Point): Clock {
    if (this.#fork?.point !== point) this.#fork = { point, clock: advanced(point.clock, point.lane, point.id) };
    return this.#fork.clock;
  }

  #laneAfter(clock: Clock): number {
    const tails = this.#tails;
    for (let probes = Math.min(maxProbes, tails.length); probes > 0; probes--) {
      const lane = ++this.#probed % tails.length;
      this.#probed = lane;
      if (Math.max(idOn(clock, lane), idOn(this.#host, lane)) >= (tails[lane] as number)) return lane;
    }
    return tails.length < maxLanes ? tails.length : this.#probed;
  }
}
