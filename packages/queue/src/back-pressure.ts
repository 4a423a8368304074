import { unlessAborted } from '@cu/base';
import type { Item } from './item.ts';
import type { Line } from './line.ts';

/**
 * Makes a producer wait while a line has too many items that are not done. It asks the GPU at two checkpoints for each
 * `limit` items, so a producer goes on while the later half is still running, and one that never waits pays nothing.
 */
export class BackPressure {
  readonly #line: Line;
  readonly #limit: number;
  /** Oldest first. */
  readonly #checkpoints: Item<void>[] = [];

  constructor(line: Line, limit: number) {
    this.#line = line;
    this.#limit = limit;
  }

  /** Resolves when fewer than `limit` items are not done. */
  async ready(signal: AbortSignal | undefined): Promise<void> {
    try {
      await this.#wait(signal);
    } catch (error) {
      this.#line.alarm.heard(error);
      throw error;
    }
  }

  async #wait(signal: AbortSignal | undefined): Promise<void> {
    const [line, checkpoints] = [this.#line, this.#checkpoints];
    for (;;) {
      if (line.failure) {
        line.alarm.heard(line.failure.error);
        throw line.failure.error;
      }
      while (checkpoints[0] && checkpoints[0].place <= line.doneCount) checkpoints.shift();
      if (line.addedCount - (checkpoints.at(-1)?.place ?? line.doneCount) >= this.#limit / 2) {
        checkpoints.push(line.add<void>({ kind: 'watch', isPrivate: true, run: (item) => line.reach(item) }));
      }
      if (line.addedCount - line.doneCount < this.#limit) return;
      await unlessAborted((checkpoints[0] as Item<void>).promise, signal);
    }
  }
}
