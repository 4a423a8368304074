import type { StreamState } from '@cu/context/internal';
import type { Form } from '../core/layout.ts';
import type { Memory } from './memory.ts';
import type { Failure, Value } from './value.ts';

/** The writes of one window. */
export interface WriteLog {
  /** Those that have not been enqueued, in the order in which they were recorded. */
  writes: readonly Write[];
  /** Why one was given up on. The window's scope has to throw this. */
  failure: Failure | undefined;
}

/** A write in place that has not been enqueued. */
export class Write {
  readonly log: WriteLog;
  readonly stream: StreamState;
  readonly target: Memory;
  readonly form: Form;
  /** Always a node's result. */
  value: Value;

  constructor(log: WriteLog, stream: StreamState, target: Memory, form: Form, value: Value) {
    this.log = log;
    this.stream = stream;
    this.target = target;
    this.form = form;
    this.value = value;
    log.writes = added(log.writes, this);
    target.writes = added(target.writes, this);
    target.value.retain();
    value.write = this;
    value.retain();
  }

  /** Whether it has not ended. */
  get isDue(): boolean {
    return this.value.write === this;
  }

  /** Gives it other contents, as a later write to the same elements does. */
  replace(value: Value): void {
    const old = this.value;
    this.value = value;
    value.write = this;
    value.retain();
    old.disown();
  }

  /** Forgets it, since it has been enqueued or never will be. */
  end(): void {
    const { log, target } = this;
    log.writes = removed(log.writes, this);
    target.writes = removed(target.writes, this);
    this.value.disown();
    target.value.release();
  }
}

// The lists are replaced and not changed, since enqueuing one of their writes ends others.
const none: readonly Write[] = [];

function added(writes: readonly Write[], write: Write): readonly Write[] {
  return writes.length === 0 ? [write] : [...writes, write];
}

function removed(writes: readonly Write[], write: Write): readonly Write[] {
  return writes.length === 1 ? none : writes.filter((each) => each !== write);
}
