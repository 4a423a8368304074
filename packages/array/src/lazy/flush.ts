// Enqueues recorded work, in one plan or several: values that are asked for, and writes.

import { hasCode } from '@cu/base';
import { Access, type StreamState } from '@cu/context/internal';
import type { Form } from '../core/layout.ts';
import { formsMeet } from '../core/overlap.ts';
import { batchesOf, maxResults } from './batches.ts';
import { Memory } from './memory.ts';
import { endangeredBy, type Overwrite, rescue } from './old-values.ts';
import { run } from './run.ts';
import { dependentsOf, type Node, recorded, type Value } from './value.ts';
import { Work } from './work.ts';
import type { Write, WriteLog } from './write.ts';

const none: readonly never[] = [];

/** Gives memory to those of `values` that have a node. */
export function compute(values: readonly Value[]): void {
  if (values.length === 1) computeOne(values[0] as Value);
  else if (values.length > 1) for (const batch of batchesOf(values)) computeBatch(batch);
}

function computeOne(value: Value): void {
  if (!value.node) return;
  const { stream } = value.node;
  try {
    run(stream, [value], none);
  } catch (error) {
    if (!isOutOfMemory(error) || !ranOneByOne(stream, value)) throw error;
  }
}

/** A plan frees its inputs only at its end, so its nodes may fit in memory one at a time when it does not. */
function ranOneByOne(stream: StreamState, value: Value): boolean {
  const { nodes } = new Work([value], none);
  try {
    if (nodes.length > 1) for (const { results } of nodes) run(stream, results, none);
  } catch (error) {
    if (!isOutOfMemory(error)) throw error;
  }
  return value.node === undefined;
}

function computeBatch(values: readonly Value[]): void {
  const node = values.find((value) => value.node)?.node;
  try {
    if (node) run(node.stream, values, none);
  } catch (error) {
    if (values.length === 1 || !isOutOfMemory(error)) throw error;
    // Each may free what it is computed from.
    for (const value of values) computeOne(value);
  }
}

/** Enqueues these writes, with the others of their windows and streams. Some of `values` may be computed in their kernels. */
export function flushWrites(writes: readonly Write[], values: readonly Value[] = none): void {
  for (let index = 0; index < writes.length; index++) {
    const write = writes[index] as Write;
    if (!write.isDue) continue;
    const { log, stream } = write;
    const sharers = values.length === 0 ? none : sharersOf(values, stream);
    try {
      new WriteGroup(log, stream, sharers).run();
    } catch (error) {
      // A write needs no memory of its own, and must not be lost for a result that does.
      if (sharers.length === 0 || !isOutOfMemory(error) || !write.isDue) throw error;
      new WriteGroup(log, stream, none).run();
    }
  }
}

function sharersOf(values: readonly Value[], stream: StreamState): readonly Value[] {
  const own = values.filter(({ node }) => node?.stream === stream);
  return batchesOf(own).length > 1 ? none : own;
}

/** The writes of one window on one stream, and the values that are computed in their plan. */
class WriteGroup implements Overwrite {
  readonly #log: WriteLog;
  readonly #stream: StreamState;
  #values: readonly Value[];
  /** The memory that is being made ready. */
  #target: Memory | undefined = undefined;

  constructor(log: WriteLog, stream: StreamState, values: readonly Value[]) {
    this.#log = log;
    this.#stream = stream;
    this.#values = values;
  }

  run(): void {
    const all = this.#log.writes;
    const writes = all.length === 1 ? all : all.filter(this.#has, this);
    for (let index = 0; index < writes.length; index++) {
      const write = writes[index] as Write;
      if (write.target.writes.find(this.#has, this) === write) this.#prepare(write.target);
    }
    run(this.#stream, this.#values, writes);
  }

  meets(form: Form): boolean {
    return (this.#target as Memory).writes.some((write) => this.#has(write) && formsMeet(form, write.form));
  }

  includes(value: Value): boolean {
    return value.write ? this.#has(value.write) : value.isOwned && this.#values.includes(value);
  }

  #has({ log, stream }: Write): boolean {
    return log === this.#log && stream === this.#stream;
  }

  #prepare(target: Memory): void {
    if (!target.writes.some(({ form }) => target.readBounds.mayMeet(form))) return;
    this.#target = target;
    const nodes = endangeredBy(this, target);
    if (nodes.length === 0) return;
    const values = rescue(nodes, this, target);
    const mayShare = values.every(({ node }) => node?.stream === this.#stream);
    if (mayShare && this.#values.length + values.length <= maxResults) this.#values = [...this.#values, ...values];
    else compute(values);
  }
}

/** Enqueues what must come before an access to some bytes of the allocation that has `deferred`. */
export function flushBeforeAccess(deferred: object, access: Access, start: number, end: number): void {
  const memory = Memory.behind(deferred);
  if (recorded.isRunning || !memory) return;
  const overwrite: Overwrite = { meets: (form) => form.start < end && start < form.end, includes: () => false };
  flushWrites(memory.writes.filter(({ form }) => overwrite.meets(form)));
  if (access === Access.Read || !memory.readBounds.mayMeetRange(start, end)) return;
  let nodes = endangeredBy(overwrite, memory);
  // A write elsewhere that needs the old values is enqueued, and not given memory of its own.
  for (let writes = writesAfter(nodes); writes.length > 0; writes = writesAfter(nodes)) {
    flushWrites(writes);
    nodes = endangeredBy(overwrite, memory);
  }
  if (nodes.length > 0) compute(rescue(nodes, overwrite, memory));
}

function writesAfter(nodes: readonly Node[]): Write[] {
  return dependentsOf(nodes).flatMap(({ write }) => write ?? []);
}

function isOutOfMemory(error: unknown): boolean {
  return hasCode(error, 'CUDA_ERROR_OUT_OF_MEMORY');
}
