// What a fused function returns: an array, or lists and plain objects of them.

import { invalid } from '@cu/base';
import { isPlainObject } from '../elementwise/operand.ts';

/** The same structure with each leaf replaced, in order. */
export function mapLeaves(value: unknown, replace: (leaf: unknown) => unknown): unknown {
  if (Array.isArray(value)) return Array.from(value, (each) => mapLeaves(each, replace));
  if (!isPlainObject(value)) return replace(value);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, mapLeaves(each, replace)]));
}

/** The leaves, in order. */
export function leavesOf(value: unknown): unknown[] {
  const leaves: unknown[] = [];
  mapLeaves(value, (leaf) => leaves.push(leaf));
  return leaves;
}

/** For each leaf of `result`, what `out` has in its place. Any part of `out` may be left out. */
export function outsFor(result: unknown, out: unknown, outs: unknown[] = []): unknown[] {
  const isList = Array.isArray(result);
  if (!isList && !isPlainObject(result)) {
    if (result !== undefined) outs.push(out);
    else if (out !== undefined) throw invalid('cu.fuse', 'no "out" for a function that returns nothing', out);
    return outs;
  }
  const keys = Object.keys(result);
  if (out !== undefined) {
    const isAlike = isList ? Array.isArray(out) : isPlainObject(out);
    if (!isAlike || Object.keys(out as object).some((key) => !keys.includes(key))) {
      throw invalid('cu.fuse', `${isList ? `a list of ${keys.length}` : `{ ${keys.join(', ')} }`} for "out"`, out);
    }
  }
  for (const key of keys) outsFor(Reflect.get(result, key), (out as Record<string, unknown> | undefined)?.[key], outs);
  return outs;
}
