// A lease is a hold on a context for the length of an operation, such as a `run` or a copy. They are counted, because a
// Worker can exit in the middle of one.

import { releaseContext } from './context-end.ts';
import type { ContextState } from './context-state.ts';

/** Holds a context until `endLease`, unless it has ended. */
export function lease(context: ContextState): boolean {
  if (!context.row.acquire()) return false;
  context.leaseCount++;
  return true;
}

/** Undoes `lease`, unless the thread's exit has done so. */
export function endLease(context: ContextState): void {
  if (context.leaseCount === 0) return;
  context.leaseCount--;
  releaseContext(context);
}
