import type { Operation } from './operation.ts';

/** Operations that run one after another. */
export class Queue {
  /** The oldest that is not done. */
  first: Operation | undefined;
  /** The newest, done or not. */
  last: Operation | undefined;
  /** Its place in the scheduler's list, while it has work. */
  busyIndex = -1;
  /** How many more queries are answered "not ready" before one runs any of it. */
  idleQueries: number | undefined;
  #onIdle: (() => void) | undefined;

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
    if (this.first) {
      this.first.follow(done);
    } else {
      this.idleQueries = undefined;
      this.#onIdle?.();
    }
  }

  /** Calls back when there is nothing left to run, which may be at once. */
  whenIdle(callback: () => void): void {
    if (this.first) this.#onIdle = callback;
    else callback();
  }
}
