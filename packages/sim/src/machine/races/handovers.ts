import type { Use } from './activity.ts';
import { type Point, precedes } from './happens-before.ts';
import { contend, isFlag, polls } from './overlap.ts';

const maxHandovers = 256;

/** One operation has signalled to another, which may have waited for that before it went on. */
interface Handover {
  readonly from: Point;
  readonly to: Point;
  /** Whether the signal orders the sender's own writes too, which takes a fence. Earlier work is always ordered. */
  readonly ordersOwnWrites: boolean;
}

const reaches = (first: Point, second: Point): boolean => first === second || precedes(first, second);

function isOnlyWrite(use: Use): boolean {
  return isFlag(use) && use.party.activity.touches.filter(({ footprint }) => footprint.writes).length === 1;
}

/** The order that kernels make for themselves, with flags and locks in memory or with collectives. */
export class Handovers {
  readonly #recent: Handover[] = [];

  /** Notes any signal between two uses of an allocation, and says whether there was one. */
  note(first: Use, second: Use): boolean {
    const isFenced = Boolean(first.party.activity.hasFenced || second.party.activity.hasFenced);
    const sharesLock = isFenced && contend(first, second);
    const [a, b] = [first.party.point, second.party.point];
    const count = this.#recent.length;
    if (sharesLock || polls(second, first))
      this.#recent.push({ from: a, to: b, ordersOwnWrites: isFenced || isOnlyWrite(first) });
    if (sharesLock || polls(first, second))
      this.#recent.push({ from: b, to: a, ordersOwnWrites: isFenced || isOnlyWrite(second) });
    return this.#recent.length > count;
  }

  /** Notes that one operation has waited for the data of another. */
  add(from: Point, to: Point): void {
    this.#recent.push({ from, to, ordersOwnWrites: true });
  }

  /** Whether signals may have put one of the two after the other. */
  connect(first: Point, second: Point): boolean {
    return this.#lead(first, second) || this.#lead(second, first);
  }

  /** Forgets all but the latest. */
  trim(): void {
    if (this.#recent.length > maxHandovers) this.#recent.splice(0, this.#recent.length - maxHandovers);
  }

  #lead(start: Point, end: Point): boolean {
    const ordering = this.#recent.filter(({ from, ordersOwnWrites }) =>
      (ordersOwnWrites ? reaches : precedes)(start, from),
    );
    const reached = new Set(ordering.map(({ to }) => to));
    if (reached.has(end)) return true;
    for (const point of reached) {
      if (reaches(point, end)) return true;
      for (const { from, to } of this.#recent) if (reaches(point, from)) reached.add(to);
    }
    return false;
  }
}
