// The list of kernels that `cu.explain` prints.

import { AsyncLocalStorage } from 'node:async_hooks';
import { singleton } from '@cu/base';

/** One launch. */
export interface ExplainedKernel {
  readonly name: string;
  /** The bytes of memory that it reads, each counted once. */
  readonly bytesRead: number;
  readonly bytesWritten: number;
}

/** The calls of `cu.explain` that are under way on this thread. */
export const explaining = singleton('arrayExplaining', () => ({
  /** While there is none, a launch need not look for a list. */
  count: 0,
  /** The list of each async task. */
  kernels: new AsyncLocalStorage<ExplainedKernel[]>(),
  note(name: string, bytesRead: number, bytesWritten: number): void {
    this.kernels.getStore()?.push({ name, bytesRead, bytesWritten });
  },
}));
