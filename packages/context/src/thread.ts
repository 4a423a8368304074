import { AsyncLocalStorage } from 'node:async_hooks';
import { isMainThread, threadId } from 'node:worker_threads';
import { singleton } from '@cu/base';
import type { Capture } from './capture.ts';
import type { ContextState } from './context-state.ts';
import type { Share } from './share.ts';
import type { Push, Scope } from './stack.ts';

/** What this thread knows. Every copy of the package on the thread works on the same one. */
export const thread = singleton('thread', () => ({
  /** The innermost `run` of each async task. */
  scopes: new AsyncLocalStorage<Scope>(),
  /** Until it has, no scope has a stream, and a launch need not look. */
  hasRunAStream: false,
  /** The capture whose function is running. */
  capture: undefined as Capture | undefined,
  /** What this thread has pushed and not popped, on all backends, oldest first. */
  pushes: [] as Push[],
  contexts: new Set<ContextState>(),
  /** What this thread holds. */
  shares: new Set<Share>(),
  watchesExit: false,
  /** Told of what this thread comes to hold, and of what it drops: the leak check of `@cu/test`. */
  watcher: undefined as { held(share: Share): void; reclaimed(share: Share): void } | undefined,
}));

/** Calls a function outside the async task that is running, so that what it starts keeps nothing of that task alive. */
export const inBackground = AsyncLocalStorage.snapshot();

/** A thread's name in messages. */
export function describeThread(id: number = threadId): string {
  return id === 0 ? 'the main thread' : `Worker ${id}`;
}

/** Whether this thread is a Worker. */
export const inWorker = !isMainThread;
