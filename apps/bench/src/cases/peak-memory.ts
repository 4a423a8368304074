import type { Context } from '@cu/context';
import { ContextState } from '@cu/context/internal';
import { backend, PoolAttribute } from '@cu/driver';

/** `CU_MEMPOOL_ATTR_USED_MEM_HIGH`. Setting it to 0 starts the high-water mark again. */
const usedMemoryHigh = 8;

/** The most device memory that `work` has at once, by the driver's count for the pool of the thread's one context. */
export function addedPeakBytes(context: Context, work: () => void): number {
  const cu = backend();
  const [state] = ContextState.live();
  const pool = state?.pool;
  if (!pool) return Number.NaN;
  // The driver counts cached blocks as used, so work that reused them would seem to take nothing. `trim()` would
  // also empty the pool, and the next first call would pay for filling it.
  state.askParts('clearCache');
  context.synchronize();
  const before = cu.cuMemPoolGetAttribute(pool, PoolAttribute.USED_MEM_CURRENT);
  cu.cuMemPoolSetAttribute(pool, usedMemoryHigh, 0);
  work();
  context.synchronize();
  return Math.max(0, cu.cuMemPoolGetAttribute(pool, usedMemoryHigh) - before);
}
