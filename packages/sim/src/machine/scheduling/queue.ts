import type { TrackedStream } from '../races/activity.ts';
import type { Operation } from './operation.ts';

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
