import { AsyncLocalStorage } from 'node:async_hooks';
import { threadId } from 'node:worker_threads';

/**
 * Calls a function outside the async task that is running, so that what it starts keeps nothing of that task alive. Every
 * promise and handle that lasts must be made inside it, also the one that `catch` returns.
 */
export const inBackground = AsyncLocalStorage.snapshot();

/** A thread's name in messages. */
export function describeThread(id: number = threadId): string {
  return id === 0 ? 'the main thread' : `Worker ${id}`;
}
