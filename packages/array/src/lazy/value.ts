// Recorded operations. A value never changes: a write in place makes a new one, and is itself recorded as a `Write`.

import { type DType, dtypes, singleton } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import type { Form, Shape } from '../core/layout.ts';
import { orphans, type Storage } from '../core/storage.ts';
import type { Op } from '../graph/op.ts';

/** A node's view of a value. */
export interface Read {
  value: Value;
  form: Form;
  /** If the value is that of a write, the view of the write's memory that holds the same elements afterwards. */
  inMemory: Form | undefined;
}

/** A write in place that has not been enqueued. Those of one storage do not overlap. */
export interface Write {
  readonly stream: StreamState;
  /** The storage's present contents. */
  readonly target: Value;
  readonly form: Form;
  value: Value;
}

/** What this thread has recorded. Every copy of the package on the thread works on the same one. */
export const recorded = singleton('arrayRecorded', () => ({
  writes: new Set<Write>(),
  /** Marks the nodes and values that one search has visited. */
  epoch: 0,
  /** Set while a plan is being enqueued, whose own accesses must not ask for more. */
  isRunning: false,
}));

/** An operation that has been checked, and not run. Its fields are as those of a `GraphNode`. */
export class Node {
  readonly op: Op;
  readonly shape: Shape;
  readonly axes: number;
  readonly reads: readonly Read[];
  readonly scalars: readonly unknown[];
  readonly stream: StreamState;
  readonly results: Value[] = [];
  /** How many of those still need it. */
  liveCount = 0;
  /** Whether some kernel has computed it, without storing it. */
  wasEvaluated = false;
  epoch = 0;

  constructor(stream: StreamState, call: Pick<Node, 'op' | 'shape' | 'axes' | 'scalars'>, reads: readonly Read[]) {
    this.op = call.op;
    this.shape = call.shape;
    this.axes = call.axes;
    this.reads = reads;
    this.scalars = call.scalars;
    this.stream = stream;
    for (let index = 0; index < reads.length; index++) reads[index]?.value.addReader(this);
  }
}

/** What stands for a value to the program. */
export interface Owner {
  /** Takes the memory in which the value has been computed. */
  receive(storage: Storage): void;
}

const minPruneCount = 16;

/** The elements of an array: a node's result, or else what is in some storage. */
export class Value {
  /** That of a new array of its shape, unless it is in storage. */
  readonly form: Form;
  node: Node | undefined;
  storage: Storage | undefined = undefined;
  /** The array or the write whose contents it is, if the program still has that. */
  owner: Owner | Write | undefined = undefined;
  /** The recorded writes to its storage. */
  writes: Write[] | undefined = undefined;
  /** Its number in the graph that was described last. */
  number = 0;
  epoch = 0;
  #readers: Node[] = [];
  #pruneAt = minPruneCount;
  /** The owner, each read, and each write to its storage. */
  #useCount = 0;

  constructor(form: Form, node?: Node) {
    this.form = form;
    this.node = node;
    if (!node) return;
    node.results.push(this);
    node.liveCount++;
  }

  get dtype(): DType {
    return this.form.dtype;
  }

  get byteLength(): number {
    return this.storage?.allocation.byteLength ?? this.form.size * dtypes[this.dtype].bytes;
  }

  get isUsed(): boolean {
    return this.#useCount > 0;
  }

  /** The nodes that read it and may still be computed, each once. */
  get readers(): readonly Node[] {
    this.#readers = this.#readers.filter(
      (node) => node.liveCount > 0 && node.reads.some(({ value }) => value === this),
    );
    return this.#readers;
  }

  addReader(node: Node): void {
    this.#useCount++;
    if (this.#readers.at(-1) === node) return;
    if (this.#readers.length >= this.#pruneAt) this.#pruneAt = Math.max(minPruneCount, 2 * this.readers.length);
    this.#readers.push(node);
  }

  retain(): void {
    this.#useCount++;
  }

  /** Ends one use. After the last, so end the uses of all that only it needed. */
  release(): void {
    if (--this.#useCount > 0) return;
    // Not by recursion, since a chain of operations can be of any length.
    const unused: Value[] = [this];
    for (let value = unused.pop(); value; value = unused.pop()) {
      const { node, storage } = value;
      value.node = value.storage = undefined;
      if (storage) endBorrowing(storage);
      if (!node || --node.liveCount > 0) continue;
      for (const read of node.reads) if (--read.value.#useCount === 0) unused.push(read.value);
    }
  }

  /** Stops being a node's result, since it is in memory now. */
  leaveNode(): void {
    const { node } = this;
    this.node = undefined;
    if (node && --node.liveCount === 0) for (const { value } of node.reads) value.release();
  }
}

function endBorrowing(storage: Storage): void {
  if (storage.borrower) orphans.delete(storage.borrower);
  storage.borrower = storage.allocation.deferred = undefined;
  storage.release();
}

/** Makes a read see another value. */
export function redirect(node: Node, read: Read, value: Value, form: Form): void {
  const old = read.value;
  Object.assign(read, { value, form, inMemory: undefined });
  value.addReader(node);
  old.release();
}

/** Forgets a write, which has been enqueued or will never be. */
export function endWrite(write: Write): void {
  const { target, value } = write;
  recorded.writes.delete(write);
  target.writes = target.writes?.filter((each) => each !== write);
  value.owner = undefined;
  value.release();
  target.release();
}
