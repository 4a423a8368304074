// Which values are computed by one plan.

import { orphans } from '../core/storage.ts';
import type { Memory } from './memory.ts';
import { bytesOf, dependentsOf, type Node, type Value } from './value.ts';

/** The most results of one plan. */
export const maxResults = 64;

/** Less memory than this is not worth a launch. */
export const minFreedBytes = 1 << 20;

/** `values` in lists, each for one plan on one stream. Those that have no node may be left out. */
export function batchesOf(values: readonly Value[]): (readonly Value[])[] {
  const mayFree = orphans.all.size > 1 && orphans.byteCount >= minFreedBytes;
  const stream = values[0]?.node?.stream;
  if (!mayFree && values.length <= maxResults && values.every(({ node }) => node?.stream === stream)) return [values];
  const left = [...new Set(values)].filter(({ node }) => node);
  return (mayFree ? byOrphans(left) : [left])
    .flatMap((group) => groupsOf(group, (node) => node.stream))
    .flatMap((group) => (group.length > maxResults ? bySegments(group) : [group]));
}

/** Many values are cut where their window was, so that the same loop gives the same plans. */
function bySegments(values: readonly Value[]): Value[][] {
  return groupsOf(values, (node) => node.segment).flatMap((group) =>
    Array.from({ length: Math.ceil(group.length / maxResults) }, (_, index) =>
      group.slice(index * maxResults, (index + 1) * maxResults),
    ),
  );
}

function groupsOf(values: readonly Value[], keyOf: (node: Node) => unknown): Value[][] {
  const groups = new Map<unknown, Value[]>();
  for (const value of values) {
    const key = keyOf(value.node as Node);
    if (!groups.get(key)?.push(value)) groups.set(key, [value]);
  }
  return [...groups.values()];
}

/**
 * A plan frees its inputs only at its end. So values that have no orphan in common get plans of their own, each of which can
 * use the memory that the last one freed.
 */
function byOrphans(values: readonly Value[]): Value[][] {
  const groupOf = new Map<Value, Value[] | undefined>(values.map((value) => [value, undefined]));
  for (const { borrower } of orphans.all) {
    const holders = dependentsOf((borrower as Memory).value.readers).filter((value) => groupOf.has(value));
    const merged = [...new Set(holders.map((value) => groupOf.get(value) ?? [value]))].flat();
    for (const value of merged) groupOf.set(value, merged);
  }
  const batches: Value[][] = [];
  for (const group of new Set(groupOf.values())) {
    const last = batches.at(-1);
    if (group && last && bytesOf(last) < minFreedBytes) batches[batches.length - 1] = [...last, ...group];
    else if (group) batches.push(group);
  }
  const rest = values.filter((value) => !groupOf.get(value));
  return batches.length > 1 ? [...batches, rest] : [[...values]];
}
