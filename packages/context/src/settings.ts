// The names that users give to the driver's limits and preferences.

import { invalid } from '@cu/base';
import { FunctionCache } from '@cu/driver';

/** The driver's value for each `CacheConfig`. */
export const cacheConfigs = {
  none: FunctionCache.PREFER_NONE,
  shared: FunctionCache.PREFER_SHARED,
  l1: FunctionCache.PREFER_L1,
  equal: FunctionCache.PREFER_EQUAL,
} as const;

/** What to favour where shared memory and the L1 cache are one piece of hardware. It is only a hint. */
export type CacheConfig = keyof typeof cacheConfigs;

/** Throws unless `priority` can be a stream's. */
export function checkPriority(call: string, priority: unknown): void {
  if (typeof priority === 'number' && (priority | 0) === priority) return;
  throw invalid(call, 'a whole number for "priority"', priority);
}
