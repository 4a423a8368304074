// The names that users give to the driver's preferences.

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
