import { checkSignal, invalid, now, pause } from '@cu/base';

/** How long to wait for other ranks. */
export interface JoinOptions {
  /** Ends the attempt to join, with the signal's reason. */
  readonly signal?: AbortSignal;
  /** How long joining may take, and the communicator's first `timeoutMs`. The default is five minutes. */
  readonly timeoutMs?: number;
}

const defaultTimeoutMs = 300_000;

/** Throws unless `timeoutMs` is one. */
export function checkTimeout(call: string, timeoutMs: unknown): void {
  if (typeof timeoutMs !== 'number' || !(timeoutMs > 0)) {
    throw invalid(call, 'a positive number or Infinity for "timeoutMs"', timeoutMs);
  }
}

/** The one limit of all the steps of a join. */
export class Deadline {
  readonly timeoutMs: number;
  readonly #signal: AbortSignal | undefined;
  readonly #startedAt = now();

  constructor(call: string, { signal, timeoutMs = defaultTimeoutMs }: JoinOptions = {}) {
    checkTimeout(call, timeoutMs);
    checkSignal(call, signal);
    this.timeoutMs = timeoutMs;
    this.#signal = signal;
  }

  /** Resolves when `isDone()`. Rejects if that throws, if the signal aborts, or with `late()` when time is up. */
  async until(isDone: () => boolean, late: () => Error): Promise<void> {
    for (let pauseMs = 1; ; pauseMs = Math.min(pauseMs + 1, 20)) {
      this.#signal?.throwIfAborted();
      if (isDone()) return;
      if (now() - this.#startedAt >= this.timeoutMs) throw late();
      await pause(pauseMs);
    }
  }
}
