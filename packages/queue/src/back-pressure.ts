import { unlessAborted } from '@cu/base';
import type { Item } from './item.ts';
import type { Scheduler } from './scheduler.ts';

/**
 * Makes a producer wait while a queue has too many items that are not done. It asks the GPU at two checkpoints for each
 * `limit` items, so a producer goes on while the later half is still running, and one that never waits pays nothing.
 */
export class BackPressure {
  readonly #scheduler: Scheduler;
  readonly #limit: number;
  /** Oldest first. */
  readonly #checkpoints: Item<void>[] = [];

  constructor(scheduler: Scheduler, limit: number) {
    this.#scheduler = scheduler;
    this.#limit = limit;
  }

  /** Resolves when fewer than `limit` items are not done. */
  async ready(signal: AbortSignal | undefined): Promise<void> {
    const [scheduler, checkpoints] = [this.#scheduler, this.#checkpoints];
    try {
      while (!scheduler.failure) {
        while (checkpoints[0] && checkpoints[0].position <= scheduler.doneCount) checkpoints.shift();
        if (scheduler.addedCount - (checkpoints.at(-1)?.position ?? scheduler.doneCount) >= this.#limit / 2) {
          checkpoints.push(
            scheduler.add<void>({ kind: 'watch', isPrivate: true, run: (item) => scheduler.reach(item) }),
          );
        }
        if (scheduler.addedCount - scheduler.doneCount < this.#limit) return;
        await unlessAborted((checkpoints[0] as Item<void>).promise, signal);
      }
      throw scheduler.failure.error;
    } catch (error) {
      scheduler.reporter.markHandled(error);
      throw error;
    }
  }
}
