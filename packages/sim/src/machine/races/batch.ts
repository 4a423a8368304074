// The launches of a batch promise not to depend on each other. A batch still puts them in some order, by its chains and
// its stream, and that would hide a broken promise. So they are also compared with no regard to order.

import type { TrackedMemory, Use } from './activity.ts';
import type { Point } from './happens-before.ts';
import { History } from './history.ts';
import { emptyClock } from './vector-clock.ts';

/** Launches that have been declared independent of each other. They have a history of their own. */
export class Batch extends History {}

/** A point that nothing precedes. */
const beginning: Point = { id: 0, chain: 0, clock: emptyClock, host: emptyClock, isUnhindered: true };

/** Finds the launches of a batch that a new one may depend on. */
export class Independence {
  /** The id of each allocation's latest copy or fill. A program that makes one between two launches means an order. */
  readonly #copyIds = new WeakMap<TrackedMemory, number>();

  /** The uses by the same batch that may conflict with this one. */
  rivals({ allocation, footprint, party }: Use): Use[] {
    if (!party.batch) return [];
    const copyId = this.#copyIds.get(allocation) ?? 0;
    const isAfterCopy = party.point.id > copyId;
    return party.batch
      .rivals(allocation, beginning, footprint)
      .filter((rival) => rival.party.point.id > copyId === isAfterCopy);
  }

  /** Remembers a use by work that has run. */
  add(use: Use): void {
    const { allocation, party } = use;
    if (party.activity.kind !== 'launch') {
      this.#copyIds.set(allocation, Math.max(party.point.id, this.#copyIds.get(allocation) ?? 0));
    } else if (party.batch) {
      // A copy, since each history counts a use's `coverings` for itself.
      party.batch.add({ ...use });
      if (party.batch.isFull) party.batch.prune(emptyClock);
    }
  }
}
