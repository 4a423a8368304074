import type { Backlog } from './backlog.ts';
import type { Operation } from './operation.ts';
import { Queue } from './queue.ts';

/** Destroyed streams stay among the changed until the next join, so one is made before they pile up. */
const maxChanged = 4096;

/** All the work given so far to a group of queues. Its cost follows the queues that changed, not the size of the group. */
export class Frontier {
  readonly #joins = new Queue();
  /** The queues with work that `#cover` does not come after. */
  readonly #changed = new Set<Queue>();
  #cover: Operation | undefined;

  constructor(readonly backlog: Backlog) {}

  /** Notes that `queue` has been given work. */
  add(queue: Queue): void {
    if (this.#changed.add(queue).size > maxChanged) this.join();
  }

  /** Notes that `operation` comes after all of the work. */
  coverWith(operation: Operation): void {
    this.#cover = operation;
    if (this.#changed.size > 0) this.#changed.clear();
  }

  /** An operation that is done when all of the work is. It holds up none of the queues. */
  join(): Operation | undefined {
    if (this.#changed.size > 0) {
      const ends = [this.#cover, ...Array.from(this.#changed, ({ last }) => last)];
      this.coverWith(this.backlog.enqueue(this.#joins, undefined, ends));
    }
    // A join is no work of its own: a query must find it done as soon as what it joins is.
    while (this.backlog.pass(this.#joins.first));
    return this.#cover;
  }
}
