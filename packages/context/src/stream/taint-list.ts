import { type Extent, extentsMeet, runsOf } from '@cu/base';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import type { DeviceCheck } from './device-check.ts';

/** Bytes that are right only if these checks pass. */
export interface Taint extends Extent {
  readonly checks: readonly DeviceCheck[];
  /** The entry by which other threads know of it. */
  readonly entry?: LedgerEntry;
}

export const noChecks: readonly DeviceCheck[] = [];

/** Where strides make an overwrite cut a taint into more runs than this, the taint stays whole. */
const maxRuns = 1024;

/** The checks of both lists that may yet fail. One that has failed says all there is to say, which keeps lists short. */
export function union(some: readonly DeviceCheck[], others: readonly DeviceCheck[]): readonly DeviceCheck[] {
  if (some === noChecks || some === others) return others;
  if (others === noChecks) return some;
  const open = [...new Set([...some, ...others])].filter(({ hasPassed }) => !hasPassed);
  const failed = open.find(({ hasFailed }) => hasFailed);
  return failed ? [failed] : open;
}

/** The taints of one allocation. */
export class TaintList {
  /** Those without gaps, in order. They do not overlap, so an array that is filled row by row is searched by halves. */
  #runs: Taint[] = [];
  #strided: Taint[] = [];
  /** Pruning looks at them all, so it waits for as many questions as there were taints. */
  #questionsUntilPrune = 0;

  get isEmpty(): boolean {
    return this.#runs.length + this.#strided.length === 0;
  }

  get all(): Taint[] {
    return [...this.#runs, ...this.#strided];
  }

  /** The checks that any of these bytes depend on. */
  checksOn(extent: Extent): readonly DeviceCheck[] {
    if (--this.#questionsUntilPrune < 0) this.#prune();
    const taints = [...this.#runs.slice(...this.#runsWithin(extent)), ...this.#strided];
    const met = taints.filter((taint) => extentsMeet(taint, extent));
    const checks =
      met.length === 1
        ? (met[0] as Taint).checks
        : union(
            [],
            met.flatMap((taint) => taint.checks),
          );
    return checks.every(({ hasPassed }) => hasPassed) ? noChecks : checks;
  }

  /** Notes that some bytes have been overwritten with values that depend on `taint.checks`. */
  write(taint: Taint): void {
    this.#clear(taint);
    if (taint.checks.length === 0) return;
    if (taint.steps) this.#strided.push(taint);
    else this.#runs.splice(this.#runsWithin(taint)[0], 0, taint);
  }

  #clear(written: Extent): void {
    const met = this.#strided.filter((taint) => extentsMeet(taint, written));
    if (met.length > 0) this.#strided = this.#strided.filter((taint) => !met.includes(taint));
    for (const taint of met.filter((each) => !covers(written, each))) {
      const runs = runsOf(taint, maxRuns);
      if (!runs) this.#strided.push(taint);
      for (const run of runs ?? []) this.write({ ...run, checks: union(taint.checks, this.checksOn(run)) });
    }
    const [first, end] = this.#runsWithin(written);
    if (first < end) for (const run of runsOf(written, maxRuns) ?? []) this.#cut(run);
  }

  #cut(run: Extent): void {
    const [first, end] = this.#runsWithin(run);
    if (first === end) return;
    const [low, high] = [this.#runs[first], this.#runs[end - 1]] as [Taint, Taint];
    const rests = [
      { start: low.start, end: run.start, checks: low.checks },
      { start: run.end, end: high.end, checks: high.checks },
    ];
    this.#runs.splice(first, end - first, ...rests.filter((rest) => rest.start < rest.end));
  }

  /** The indices of the runs that lie between the first byte of `extent` and its last. */
  #runsWithin({ start, end }: Extent): [first: number, end: number] {
    const runs = this.#runs;
    let [first, last] = [0, runs.length];
    while (first < last) {
      const middle = (first + last) >> 1;
      if ((runs[middle] as Taint).end <= start) first = middle + 1;
      else last = middle;
    }
    while (last < runs.length && (runs[last] as Taint).start < end) last++;
    return [first, last];
  }

  #prune(): void {
    const isOpen = ({ checks }: Taint): boolean => !checks.every(({ hasPassed }) => hasPassed);
    this.#runs = this.#runs.filter(isOpen);
    this.#strided = this.#strided.filter(isOpen);
    this.#questionsUntilPrune = this.#runs.length;
  }
}

function covers(written: Extent, taint: Extent): boolean {
  if (!written.steps) return written.start <= taint.start && taint.end <= written.end;
  return written.start === taint.start && `${written.steps}` === `${taint.steps}`;
}
