// The names that users give to the driver's limits and preferences.

import { FunctionCache } from '@cu/driver';
import { invalid } from './invalid.ts';

/** The driver's value for each `CacheConfig`. */
export const cacheConfigs = {
  none: FunctionCache.PREFER_NONE,
  shared: FunctionCache.PREFER_SHARED,
  l1: FunctionCache.PREFER_L1,
  equal: FunctionCache.PREFER_EQUAL,
} as const;

/** What to favour where shared memory and the L1 cache are one piece of hardware. It is only a hint. */
export type CacheConfig = keyof typeof cacheConfigs;

/** The value that `name` has in `table`. If it has none, the error lists the names, for the option `key` if any. */
export function named(call: string, table: Readonly<Record<string, number>>, name: unknown, key?: string): number {
  if (typeof name === 'string' && Object.hasOwn(table, name)) return table[name] as number;
  throw invalid(call, `one of ${Object.keys(table).join(', ')}${key ? ` for "${key}"` : ''}`, name);
}

/** Throws unless `priority` can be a stream's. */
export function checkPriority(call: string, priority: unknown): void {
  if (typeof priority === 'number' && (priority | 0) === priority) return;
  throw invalid(call, 'a whole number for "priority"', priority);
}
