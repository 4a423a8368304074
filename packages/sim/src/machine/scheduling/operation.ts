import type { CudaErrorCode } from '@cu/base';
import type { Execution } from '../../executor/interface.ts';
import type { Activity, Party, TrackedStream } from '../races/activity.ts';
import { type Finding, merged, noFindings } from '../races/findings.ts';
import type { Point } from '../races/happens-before.ts';
import type { Rendezvous } from './rendezvous.ts';

/** Notes a finding against the operation that is running. */
export type Report = (code: CudaErrorCode, message: string) => void;

/** An operation that has started. */
export interface Progress extends Execution {
  /** Set while it can do nothing but wait for other ranks. */
  readonly rendezvous?: Rendezvous | undefined;
}

/** What an operation does. */
export interface Task {
  /** How many places in the driver's queue it takes, if more than one. */
  readonly weight?: number;
  /** Absent for the driver's internal work, such as freeing a workspace. */
  readonly activity?: Activity;
  onQueued?(operation: Operation): void;
  /** Called when its turn comes. Returns what is left to run, if anything is. */
  start(startNs: number, report: Report, point: Point): Progress | undefined;
}

/** One entry of a queue: a launch, a copy, a free, or a bare point in the order such as an event's record. */
export class Operation {
  /** The next in its queue. */
  next: Operation | undefined;
  execution: Progress | undefined;
  /** Its record in the race detector, until it has run. */
  party: Party | undefined;
  /** How many instructions' worth of slices it has had. */
  spent = 0;
  /** Whether its task has ended. One that ran ahead of its time is not `done` until something waits for it. */
  hasRun = false;
  done = false;
  /** Its own, and those of all the work that it came after: whoever waits for it has waited for that too. */
  findings: readonly Finding[] = noFindings;
  /** How many more queries are answered "not ready" before one runs any of it. */
  idleQueries: number | undefined;
  /** What must be done first, besides what is ahead of it in its queue. */
  readonly #after: Operation[] = [];

  constructor(
    readonly queue: Queue,
    public task: Task | undefined,
    after: readonly (Operation | undefined)[],
    readonly point: Point,
    /** In simulated time: the earliest that it can start, and once it is done, when it ended. */
    public timeNs: number,
  ) {
    for (const earlier of after) {
      if (earlier?.done) this.follow(earlier);
      else if (earlier) this.#after.push(earlier);
    }
  }

  /** Whether it names memory in which the host could see that it has run. */
  get showsToHost(): boolean {
    return this.task?.activity?.allocations.some(({ origin }) => origin.kind === 'host') ?? false;
  }

  /** An unfinished operation that must run before this one can, if there is any. */
  blocker(): Operation | undefined {
    if (this.queue.first !== this) return this.queue.first;
    for (let earlier = this.#after.at(-1); earlier; earlier = this.#after.at(-1)) {
      if (!earlier.done) return earlier;
      this.follow(earlier);
      this.#after.pop();
    }
    return undefined;
  }

  /** Takes on the time and the findings of an operation that is done. */
  follow(earlier: Operation): void {
    this.timeNs = Math.max(this.timeNs, earlier.timeNs);
    this.findings = merged(this.findings, earlier.findings);
  }
}

/** A way to an operation: each entry waits for the one after it. */
export type Path = Operation[];

/** Extends `path` to an operation that can run now. There always is one, since work only waits for earlier work. */
export function runnable(path: Path): Operation | undefined {
  for (let operation = path.at(-1); operation; operation = path.at(-1)) {
    if (operation.done) {
      path.pop();
      continue;
    }
    const blocker = operation.blocker();
    if (!blocker) return operation;
    path.push(blocker);
  }
  return undefined;
}

/** Operations that run one after another. */
export class Queue {
  /** The oldest that is not done. */
  first: Operation | undefined;
  /** The newest, done or not. */
  last: Operation | undefined;
  /** Its place in the backlog's list, while it has work. */
  busyIndex = -1;
  /** How many more queries are answered "not ready" before one runs any of it. */
  idleQueries: number | undefined;

  constructor(
    /** What messages and the trace say that its work was given to. */
    readonly stream?: TrackedStream,
    /** Which branch it is of a graph that was launched there. */
    readonly branch = 0,
  ) {}

  push(operation: Operation): void {
    if (this.last?.done) operation.follow(this.last);
    else if (this.last) this.last.next = operation;
    this.first ??= operation;
    this.last = operation;
  }

  /** Takes off the first operation, which is done. */
  shift(done: Operation): void {
    this.first = done.next;
    done.next = undefined;
    if (this.first) this.first.follow(done);
    else this.idleQueries = undefined;
  }
}
