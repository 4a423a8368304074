import type { CudaErrorCode } from '@cu/driver';
import type { Execution } from '../../executor/interface.ts';
import { type Finding, merged, noFindings } from './findings.ts';
import type { Queue } from './queue.ts';

/** Notes a finding against the operation that is running. */
export type Report = (code: CudaErrorCode, message: string) => void;

/** What an operation does. */
export interface Task {
  /** How many places in the driver's queue it takes, if more than one. */
  readonly weight?: number;
  /** Called when its turn comes. Returns what is left to run, if anything is. */
  start(startNs: number, report: Report): Execution | undefined;
}

/** One entry of a queue: a launch, a copy, a free, or a bare point in the order such as an event's record. */
export class Operation {
  /** The next in its queue. */
  next: Operation | undefined;
  execution: Execution | undefined;
  /** How many instructions' worth of slices it has had. */
  spent = 0;
  done = false;
  /** Its own, and those of all the work that it came after: whoever waits for it has waited for that too. */
  findings: readonly Finding[] = noFindings;
  /** How many more queries are answered "not ready" before one runs any of it. */
  idleQueries: number | undefined;

  constructor(
    readonly queue: Queue,
    public task: Task | undefined,
    /** What must be done first, besides what is ahead of it in its queue. */
    readonly after: (Operation | undefined)[],
    /** In simulated time: the earliest that it can start, and once it is done, when it ended. */
    public timeNs: number,
  ) {}

  /** An unfinished operation that must run before this one can, if there is any. */
  blocker(): Operation | undefined {
    if (this.queue.first !== this) return this.queue.first;
    while (this.after.length > 0) {
      const earlier = this.after.at(-1);
      if (earlier && !earlier.done) return earlier;
      if (earlier) this.follow(earlier);
      this.after.pop();
    }
    return undefined;
  }

  /** Takes on the time and the findings of an operation that is done. */
  follow(earlier: Operation): void {
    this.timeNs = Math.max(this.timeNs, earlier.timeNs);
    this.findings = merged(this.findings, earlier.findings);
  }
}
