import { getOrInsert } from '../../util/collections.ts';
import type { TrackedMemory, Use } from './activity.ts';
import { knows, type Point, precedes } from './happens-before.ts';
import { UseIndex } from './use-index.ts';
import type { VectorClock } from './vector-clock.ts';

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
