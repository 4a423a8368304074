import type { QueuedUser, TrackedMemory } from './activity.ts';
import { precedes } from './happens-before.ts';

const maxRecentUsers = 8;
/** How many that could not run are looked at again after each wait. */
const maxHeldOver = 64;

/** Queued operations that name memory which other work names too, with no order between them. */
export class RaceCandidates<Operation extends QueuedUser> {
  readonly #queued = new Set<Operation>();

  get isEmpty(): boolean {
    return this.#queued.size === 0;
  }

  /** Notes that `operation`, which has just been queued, names `allocations`. */
  add(operation: Operation, allocations: readonly TrackedMemory[]): void {
    for (const { recentUsers } of allocations) {
      let count = 0;
      for (const other of recentUsers) {
        if (other === operation || precedes(other.point, operation.point)) continue;
        recentUsers[count++] = other;
        this.#queued.add(operation);
        if (!other.hasRun) this.#queued.add(other as Operation);
      }
      recentUsers[count] = operation;
      if (recentUsers.length > count + 1) recentUsers.length = count + 1;
      if (count === maxRecentUsers) recentUsers.shift();
    }
  }

  /** Notes that an operation has run. */
  delete(operation: Operation): void {
    this.#queued.delete(operation);
  }

  /** All of them. Only the newest stay candidates, or a wait would cost as much as there is work queued. */
  take(): Operation[] {
    const all = [...this.#queued];
    for (const operation of all.slice(0, -maxHeldOver)) this.#queued.delete(operation);
    return all;
  }
}
