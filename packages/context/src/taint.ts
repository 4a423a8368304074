// The error of a device check belongs to the memory that its kernel wrote, and to all that is computed from that. So each
// allocation lists which of its bytes depend on which checks. A check that is known to have passed drops out of the lists.

import type { DevicePointer } from '@cu/driver';
import type { Allocation } from './allocation.ts';
import { CheckPool, type DescribeBadValue, type DeviceCheck } from './device-checks.ts';
import type { Extent } from './extent.ts';
import type { Span } from './span.ts';
import { noChecks, TaintList, union } from './taint-list.ts';
import type { Timeline } from './timeline.ts';

/** An extent, with its allocation. A `Span` is one. */
export interface Region extends Extent {
  readonly allocation: Allocation;
}

/** Where the values of one piece of work come from, and what they replace. What is only partly written is read too. */
export interface DataFlow {
  readonly reads: readonly Region[];
  readonly writes: readonly Region[];
}

/** Tainted memory takes slower paths, so its checks are asked about now and then, even if it is never read. */
const settleInterval = 256;
let flowCount = 0;

/** The checks that a region depends on. */
export function checksOn(region: Region): readonly DeviceCheck[] {
  return region.allocation.taints?.checksOn(region) ?? noChecks;
}

/** Where a kernel reports a bad value: a slot of one launch's check, or one that a graph has for all its launches. */
export interface Report {
  readonly pointer: DevicePointer;
  readonly check?: DeviceCheck | undefined;
  readonly slot?: number;
}

/** A report for the next kernel of `timeline`. Give it to `noteFlow` once that has been enqueued. */
export function newReport(timeline: Timeline, describe: DescribeBadValue): Report {
  const { capture, context } = timeline;
  if (capture) return capture.holdings.flows.takeSlot(capture, describe);
  const { checks, pointer } = CheckPool.of(context).take(timeline, [describe]);
  return { pointer, check: checks[0] };
}

/** Notes work that `timeline` has just been given. Outside a capture, that does nothing without a report or a taint. */
export function noteFlow(timeline: Timeline, flow: DataFlow, report?: Report): void {
  if (timeline.capture) {
    timeline.capture.holdings.flows.add(flow, report?.slot);
    return;
  }
  if (!report && !isTainted(flow)) return;
  applyFlow(flow, report?.check);
  if (++flowCount % settleInterval === 0) timeline.context.checks?.settleFinished();
}

function isTainted({ reads, writes }: DataFlow): boolean {
  const hasTaints = ({ allocation }: Region): boolean => allocation.taints !== undefined;
  return reads.some(hasTaints) || writes.some(hasTaints);
}

/** Notes a copy to `to`, from `from`, or from the host or a constant. */
export function noteCopy(timeline: Timeline, to: Span, from?: Span): void {
  if (!timeline.capture && !to.allocation.taints && !from?.allocation.taints) return;
  noteFlow(timeline, { reads: [...(from ? [from] : []), ...(to.isFlat ? [] : [to])], writes: [to] });
}

/** Passes the taints of what is read on to what is written. */
export function applyFlow({ reads, writes }: DataFlow, check: DeviceCheck | undefined): void {
  let checks = check ? [check] : noChecks;
  for (const region of reads) {
    checks = union(checks, checksOn(region));
    if (region.allocation.taints?.isEmpty) region.allocation.setTaints(undefined);
  }
  for (const { allocation, start, end, steps } of writes) {
    if (start === end || (!allocation.taints && checks.length === 0)) continue;
    const taints = allocation.taints ?? new TaintList();
    taints.write({ start, end, steps, checks });
    allocation.setTaints(taints);
  }
}
