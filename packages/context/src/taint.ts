// The error of a device check belongs to the memory that its kernel wrote, and to all that is computed from that. So each
// allocation lists which of its bytes depend on which checks. A check that is known to have passed drops out of the lists.

import type { DevicePointer } from '@cu/driver';
import type { Allocation } from './allocation.ts';
import { CheckPool, type DescribeBadValue, type DeviceCheck } from './device-checks.ts';
import type { Row } from './row.ts';
import type { Span } from './span.ts';
import type { Timeline } from './timeline.ts';

/** Bytes of an allocation: all from `start` to `end`, unless they have `gaps`. */
export interface Extent {
  readonly start: number;
  readonly end: number;
  readonly gaps?: Gaps | undefined;
}

/** Which bytes a strided view has between its first and its last. */
export interface Gaps {
  /** Extents with the same start and the same key are the same bytes. */
  readonly key: string;
  /** Whether the extent that has these gaps may share a byte with `other`. */
  meets(own: Extent, other: Extent): boolean;
}

/** An extent, with its allocation. A `Span` is one. */
export interface Region extends Extent {
  readonly allocation: Allocation;
}

/** Bytes that are right only if these checks pass. */
export interface Taint extends Extent {
  readonly checks: readonly DeviceCheck[];
  /** The row by which other threads know of it. */
  readonly row?: Row;
}

/** Where the values of one piece of work come from, and where they go. */
export interface DataFlow {
  readonly reads: readonly Region[];
  readonly writes: readonly Region[];
  /** Whether it replaces all of each region that it writes, so that nothing depends on what was there. */
  readonly overwrites: boolean;
}

const none: readonly DeviceCheck[] = [];

/** Tainted memory takes slower paths, so its checks are asked about now and then, even if it is never read. */
const settleInterval = 256;
let flowCount = 0;

/** The checks that a region depends on. */
export function checksOn(region: Region): readonly DeviceCheck[] {
  let checks = none;
  for (const taint of region.allocation.taints ?? []) if (meet(taint, region)) checks = union(checks, taint.checks);
  return checks;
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
  noteFlow(timeline, { reads: from ? [from] : [], writes: [to], overwrites: to.isFlat });
}

/** Passes the taints of what is read on to what is written. */
export function applyFlow({ reads, writes, overwrites }: DataFlow, check: DeviceCheck | undefined): void {
  let checks = check ? [check] : none;
  for (const region of reads) {
    if (!region.allocation.taints) continue;
    region.allocation.setTaints(withoutPassed(region.allocation.taints));
    checks = union(checks, checksOn(region));
  }
  for (const region of writes) {
    const { allocation, start, end, gaps } = region;
    if (start === end || (!allocation.taints && checks === none)) continue;
    const old = withoutPassed(allocation.taints ?? []);
    const kept = overwrites ? old.flatMap((taint) => outside(taint, region)) : old;
    if (checks === none) {
      allocation.setTaints(kept);
      continue;
    }
    const same = kept.find((taint) => areSame(taint, region));
    const added = { start, end, gaps, checks: union(same?.checks ?? none, checks) };
    allocation.setTaints([...kept.filter((taint) => taint !== same), added]);
  }
}

function withoutPassed(taints: readonly Taint[]): readonly Taint[] {
  const hasPassed = (check: DeviceCheck): boolean => check.hasPassed;
  if (!taints.some(({ checks }) => checks.some(hasPassed))) return taints;
  return taints
    .map((taint) => ({ ...taint, checks: taint.checks.filter((check) => !check.hasPassed) }))
    .filter(({ checks }) => checks.length > 0);
}

/** One check that has failed says all there is to say, which keeps the lists as short as the work in flight. */
function union(some: readonly DeviceCheck[], others: readonly DeviceCheck[]): readonly DeviceCheck[] {
  if (some === none || some === others) return others;
  if (others === none) return some;
  const all = [...new Set([...some, ...others])];
  const failed = all.find(({ hasFailed }) => hasFailed);
  return failed ? [failed] : all;
}

function meet(one: Extent, other: Extent): boolean {
  if (Math.max(one.start, other.start) >= Math.min(one.end, other.end)) return false;
  return one.gaps?.meets(one, other) ?? other.gaps?.meets(other, one) ?? true;
}

function areSame(one: Extent, other: Extent): boolean {
  return one.start === other.start && one.end === other.end && one.gaps?.key === other.gaps?.key;
}

/** What is left of a taint once `written` is overwritten. Where either has gaps it goes whole, or stays whole. */
function outside(taint: Taint, written: Extent): Taint[] {
  const { start, end, gaps, checks } = taint;
  if (areSame(taint, written) || (!written.gaps && written.start <= start && end <= written.end)) return [];
  if (gaps || written.gaps || !meet(taint, written)) return [taint];
  const parts = [
    { start, end: written.start, checks },
    { start: written.end, end, checks },
  ];
  return parts.filter((part) => part.start < part.end);
}
