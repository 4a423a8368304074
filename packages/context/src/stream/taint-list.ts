import { type Extent, extentsMeet, runsOf, singleton } from '@cu/base';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import type { DeviceCheck } from './device-check.ts';

/** Bytes that are right only if these checks pass. */
export interface Taint extends Extent {
  readonly checks: readonly DeviceCheck[];
  /** The entry by which other threads know of it. */
  readonly entry?: LedgerEntry;
}

/** The one empty list, which `union` recognises. */
export const noChecks: readonly DeviceCheck[] = [];

/** Where strides make an overwrite cut a taint into more runs than this, the taint stays whole. */
const maxRuns = 1024;

const unions = singleton('checkUnions', () => ({ count: 0 }));

/** The checks of both lists that may yet fail. One that has failed says all there is to say, which keeps lists short. */
export function union(some: readonly DeviceCheck[], others: readonly DeviceCheck[]): readonly DeviceCheck[] {
  if (some === noChecks || some === others) return others;
  if (others === noChecks) return some;
  const mark = ++unions.count;
  const open: DeviceCheck[] = [];
  for (let index = 0; index < some.length + others.length; index++) {
    const check = (index < some.length ? some[index] : others[index - some.length]) as DeviceCheck;
    if (check.hasFailed) return [check];
    if (check.mark !== mark && !check.hasPassed) open.push(check);
    check.mark = mark;
  }
  return open;
}

/** It looks from the end, since the latest check is the likeliest to be open. */
function mayFail({ checks }: Pick<Taint, 'checks'>): boolean {
  for (let index = checks.length - 1; index >= 0; index--) if (!(checks[index] as DeviceCheck).hasPassed) return true;
  return false;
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
    const only = this.#only;
    // Most arrays are written whole, and read within that. The exact test of a strided extent is far slower.
    if (only && extent.start < extent.end && covers(only, extent)) return mayFail(only) ? only.checks : noChecks;
    const taints = [...this.#runs.slice(...this.#runsWithin(extent)), ...this.#strided];
    const met = taints.filter((taint) => extentsMeet(taint, extent));
    const checks =
      met.length === 1
        ? (met[0] as Taint).checks
        : union(
            [],
            met.flatMap((taint) => taint.checks),
          );
    return mayFail({ checks }) ? checks : noChecks;
  }

  /** Notes that some bytes have been overwritten with values that depend on `taint.checks`. */
  write(taint: Taint): void {
    const only = this.#only;
    if (only && !taint.steps && covers(taint, only)) this.#runs.pop();
    else this.#clear(taint);
    if (taint.checks.length === 0) return;
    if (taint.steps) this.#strided.push(taint);
    else if (this.#runs.length === 0) this.#runs.push(taint);
    else this.#runs.splice(this.#runsWithin(taint)[0], 0, taint);
  }

  /** Its taint, if it has just one, and that has no gaps. */
  get #only(): Taint | undefined {
    return this.#runs.length === 1 && this.#strided.length === 0 ? this.#runs[0] : undefined;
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
    if (!this.#runs.every(mayFail)) this.#runs = this.#runs.filter(mayFail);
    if (!this.#strided.every(mayFail)) this.#strided = this.#strided.filter(mayFail);
    this.#questionsUntilPrune = this.#runs.length;
  }
}

function covers(written: Extent, taint: Extent): boolean {
  if (!written.steps) return written.start <= taint.start && taint.end <= written.end;
  return written.start === taint.start && `${written.steps}` === `${taint.steps}`;
}
