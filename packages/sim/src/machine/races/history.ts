import { getOrInsert } from '../../util/collections.ts';
import type { TrackedMemory, Use } from './activity.ts';
import { knows, type Point, precedes } from './happens-before.ts';
import { UseIndex } from './use-index.ts';
import { emptyClock, type VectorClock } from './vector-clock.ts';

/** How many uses that no wait has covered are remembered, at least. */
const maxUses = 16_384;

interface Uses {
  readonly reads: UseIndex;
  readonly writes: UseIndex;
  /** While each has come after the last, the newest. Whatever follows that races with none of them. */
  chainEnd: Point | undefined;
}

const none: readonly Use[] = [];

/** The uses of memory by work that has run, for as long as other work may yet race with them. */
export class History {
  readonly #uses = new Map<TrackedMemory, Uses>();
  #addedCount = 0;
  #keptCount = 0;

  /** Whether so much has been added that it must be pruned. */
  get isFull(): boolean {
    return this.#addedCount >= maxUses;
  }

  /** Whether enough has been added to pay for pruning, and for `extraCost` steps more. */
  isWorthPruning(extraCost: number): boolean {
    return this.#addedCount > this.#keptCount + extraCost;
  }

  add(use: Use): void {
    const { allocation, footprint, party } = use;
    const start = (): Uses => ({ reads: new UseIndex(), writes: new UseIndex(), chainEnd: party.point });
    const uses = getOrInsert(this.#uses, allocation, start);
    uses.chainEnd = endsChain(uses, party.point) ? party.point : undefined;
    (footprint.writes ? uses.writes : uses.reads).add(use);
    this.#addedCount++;
  }

  /** The uses that do not precede `point`, and that may conflict with `range` of an allocation. */
  rivals(
    allocation: TrackedMemory,
    point: Point,
    range: { start: number; end: number; writes: boolean },
  ): readonly Use[] {
    const uses = this.#uses.get(allocation);
    if (!uses || endsChain(uses, point)) return none;
    const found: Use[] = [];
    uses.writes.findUnordered(point, range.start, range.end, found);
    if (range.writes) uses.reads.findUnordered(point, range.start, range.end, found);
    return found;
  }

  /** Lets go of what all work that is still to run comes after, which is `floor`, and of the oldest if need be. */
  prune(floor: VectorClock): void {
    let kept = this.#drop((point) => knows(floor, point));
    if (kept.length > maxUses) {
      const oldestId = Float64Array.from(kept, ({ party }) => party.point.id).sort()[kept.length - maxUses] as number;
      kept = this.#drop(({ id }) => id < oldestId);
    }
    this.#keptCount = kept.length;
    this.#addedCount = 0;
  }

  #drop(isOver: (point: Point) => boolean): Use[] {
    const kept: Use[] = [];
    for (const [allocation, { reads, writes }] of this.#uses) {
      const before = kept.length;
      if (!allocation.released) for (const index of [reads, writes]) index.prune(isOver, kept);
      if (kept.length === before) this.#uses.delete(allocation);
    }
    return kept;
  }
}

function endsChain({ chainEnd }: Uses, point: Point): boolean {
  return chainEnd !== undefined && (chainEnd === point || precedes(chainEnd, point));
}

// The launches of a batch promise not to depend on each other. A batch still puts them in some order, by its chains and
// its stream, and that would hide a broken promise. So they are also compared with no regard to order.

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
