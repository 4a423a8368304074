// Giving a context's unused memory back to the device.

import { PoolAttribute } from '@cu/driver';
import type { ContextState } from './context-state.ts';

/** Waits for this thread's frees, and gives the pool's unused memory back to the device. */
export function trim(context: ContextState): void {
  const { pool, deferred } = context;
  context.askParts('clearCache');
  context.askParts('finishFrees');
  deferred.releaseNow(({ kind }) => kind.memory === 'array');
  if (deferred.areWaiting) deferred.releaseIfIdle();
  if (pool) context.within((cu) => cu.cuMemPoolTrimTo(pool, 0));
}

/** What the pool has taken from the device and no allocation is using. */
export function pooledBytesOf(context: ContextState): number {
  const { pool } = context;
  if (!pool) return 0;
  const read = (attribute: number): number => context.within((cu) => cu.cuMemPoolGetAttribute(pool, attribute));
  return read(PoolAttribute.RESERVED_MEM_CURRENT) - read(PoolAttribute.USED_MEM_CURRENT);
}
