// Reduces the columns of a large array in the kernel that reduces its rows, so that it is read once and not twice.

import { Analysis, bytesOf } from '../codegen/ir/analysis.ts';
import type { Load } from '../codegen/ir/expr.ts';
import { registerTilingOf } from '../codegen/reduce/kernel.ts';
import { maxSplits } from '../codegen/reduce/tiling.ts';
import type { GraphNode } from '../graph/graph.ts';
import type { Group, Task } from './group.ts';

/** A smaller array has too few bands to fill the device, and much of it stays in the L2 cache anyway. */
const minBandedSize = 2 ** 24;
/** Taller bands leave fewer accumulators in memory. They are made so while a row of each still keeps this many bytes in flight. */
const [bytesInFlight, minBandHeight, maxBandHeight] = [2 ** 22, 8, 64];

/** How many kernels before and after a reduction of columns are tried. */
const maxDistance = 8;

/** The values that must be stored, if these are all the loads. */
type Wanted = (loads: readonly Load[]) => Set<number>;

/**
 * Replaces pairs of groups by one that does the work of both. For that a reduction must be split as many ways as there are
 * bands. Returns those that are not, with that count.
 */
export function joinBands(groups: Group[], wanted: Wanted): Map<GraphNode, number> {
  const counts = new Map<GraphNode, number>();
  for (const columns of groups.filter(({ splitCount, size }) => splitCount > 1 && size >= minBandedSize)) {
    const at = groups.indexOf(columns);
    for (const rows of groups.slice(Math.max(at - maxDistance, 0), at + maxDistance)) {
      const otherLoads = (): Load[] => groups.flatMap((each) => (each === rows || each === columns ? [] : each.loads));
      const banded = bandedOf(rows, columns, (loads) => wanted([...loads, ...otherLoads()]));
      if (!banded) continue;
      if (banded.bandCount === columns.splitCount) replace(groups, rows, columns, banded.group);
      else for (const { task } of columns.members) counts.set(task.node, banded.bandCount);
      break;
    }
  }
  return counts;
}

function replace(groups: Group[], rows: Group, columns: Group, both: Group): void {
  groups.splice(groups.indexOf(columns), 1);
  groups[groups.indexOf(rows)] = both;
  for (const old of [rows, columns]) {
    for (const earlier of old.after) if (earlier !== rows) both.after.add(earlier);
    for (const { after } of groups) if (after.delete(old)) after.add(both);
  }
}

/** The kernel that does the work of both groups, if there is one and it pays. */
function bandedOf(rows: Group, columns: Group, wanted: Wanted): { group: Group; bandCount: number } | undefined {
  if (rows.size !== columns.size || !rows.hasReductions || rows.splitCount > 1) return undefined;
  const large = rows.loads.filter(({ dependencies }) => rows.axes.every((axis) => dependencies.has(axis)));
  const bytes = rows.size * large.reduce((sum, load) => sum + bytesOf(load), 0);
  const height = Math.min(Math.max(Math.ceil(bytes / bytesInFlight), minBandHeight), maxBandHeight);
  const earlier = rows.members.find(({ task }) => task.splitting);
  const bandCount = earlier?.task.splitting?.count ?? Math.ceil(rows.resultSize / height);
  const known = new Set([...large, ...rows.outputs].map(({ of }) => of));
  if (bandCount < 2 || bandCount > maxSplits || !columns.loads.some(({ of }) => known.has(of))) return undefined;
  // Only the columns may wait for the rows, and not through a third kernel.
  const waits = [...columns.after].some((each) => each !== rows && each.runsAfter(rows));
  if (waits || rows.runsAfter(columns)) return undefined;

  const group = rows.emptyCopy();
  const inBands = (task: Task): Task =>
    task.splitting ? { ...task, splitting: { ...task.splitting, count: bandCount, isBanded: true } } : task;
  for (const { task } of [...rows.members, ...columns.members]) {
    const member = group.lower(inBands(task));
    if (!member || !group.hasRoomFor(member)) return undefined;
    group.add(member);
  }
  const { loads, outputs } = group;
  // What is needed at another position than its own cannot be had within the kernel.
  if (loads.some((load) => outputs.some(({ of }) => of === load.of))) return undefined;
  const body = group.bodyFor(wanted(loads));
  return body && registerTilingOf(new Analysis(body)) && { group, bandCount };
}
