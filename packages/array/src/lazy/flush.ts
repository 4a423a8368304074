// Enqueues recorded work: the values that are asked for, or the writes, with all that they are computed from.

import { dtypes, hasCode } from '@cu/base';
import { Access, copy, fill, Span, type StreamState, streamsOf } from '@cu/context/internal';
import { conversion } from '../codegen/formula.ts';
import type { Form } from '../core/layout.ts';
import { formsMeet } from '../core/overlap.ts';
import { orphans, Storage, type Stored } from '../core/storage.ts';
import { costOf } from '../graph/op.ts';
import { Description } from './describe.ts';
import { endWrite, Node, type Read, recorded, redirect, Value, type Write } from './value.ts';

/** The most results of one plan. It is less while they would take memory that operations one by one had freed by now. */
const [maxResults, maxResultsBesideOrphans] = [64, 4];
/** A value that was evaluated before is stored when it is next needed, if it takes this many instructions for each byte. */
const maxInstructionsPerByte = 30;

/** Gives values memory. */
export function compute(values: readonly Value[]): void {
  let left = values.filter(({ node }) => node);
  while (left.length > 0) {
    const { stream } = (left[0] as Value).node as Node;
    const own = left.length === 1 ? left : left.filter(({ node }) => node?.stream === stream);
    run(stream, own.slice(0, orphans.size > maxResultsBesideOrphans ? maxResultsBesideOrphans : maxResults), []);
    left = left.filter(({ node }) => node);
  }
}

/** Enqueues these writes and the others on their streams. Those of `values` that can share their kernels are computed too. */
export function flushWrites(writes: Iterable<Write>, values: readonly Value[] = []): void {
  for (const stream of new Set(Array.from(writes, (write) => write.stream))) {
    const own = [...recorded.writes].filter((write) => write.stream === stream);
    const results = values.filter(({ node }) => node?.stream === stream).slice(0, maxResults);
    for (const target of new Set(own.map((write) => write.target))) {
      const isOverwritten = ({ form }: Read): boolean =>
        own.some((write) => write.target === target && formsMeet(form, write.form));
      const lost = keepOldValues(
        target,
        isOverwritten,
        (value) => results.includes(value) || own.includes(value.owner as Write),
      );
      compute(lost.filter(({ node }) => node?.stream !== stream));
      results.push(...lost.filter((value) => value.node && !results.includes(value)));
    }
    run(
      stream,
      results.filter(({ node }) => node),
      own,
    );
  }
}

/** The value that stands for what is in `storage`. The caller must use it, or else retain and release it. */
export function contentsOf(storage: Storage, form: Form): Value {
  const known = storage.allocation.deferred as StoredValue | undefined;
  if (known) return known.value;
  const value = new Value(form);
  putIn(storage, value);
  return value;
}

function putIn(storage: Storage, value: Value): void {
  value.storage = storage;
  storage.acquire();
  storage.borrower = storage.allocation.deferred = new StoredValue(value);
  storage.allocation.version++;
}

/** What memory knows of the recorded work on it. */
class StoredValue {
  readonly value: Value;

  constructor(value: Value) {
    this.value = value;
  }

  before(access: Access, start: number, end: number): void {
    if (recorded.isRunning) return;
    const { value } = this;
    const meets = ({ form }: { form: Form }): boolean => form.start < end && start < form.end;
    if (value.writes?.some(meets)) flushWrites(value.writes.filter(meets));
    if (access === Access.Read || !value.storage) return;
    // A recorded write elsewhere is enqueued, and not given memory of its own.
    const readers = [...recorded.writes].filter((write) => dependsOnMemory(write.value, value));
    if (readers.length > 0) flushWrites(readers);
    if (value.storage) compute(keepOldValues(value, meets, () => false));
  }

  giveBack(): void {
    const { value } = this;
    if (recorded.isRunning || !value.storage) return;
    const found = new Set([value]);
    for (const each of found) {
      if (each !== value && each.owner) continue;
      for (const { results } of each.readers) for (const result of results) if (result.node) found.add(result);
    }
    const owned = [...found].filter(({ owner }) => owner);
    const writes = [...(value.writes ?? []), ...[...recorded.writes].filter((write) => owned.includes(write.value))];
    const results = owned.filter((each) => !recorded.writes.has(each.owner as Write));
    if (bytesOf(results) > value.byteLength) return;
    orphans.delete(this);
    flushWrites(writes, results);
    compute(results);
  }
}

function dependsOnMemory(value: Value, memory: Value): boolean {
  const found = new Set([value]);
  for (const { node } of found) for (const read of node?.reads ?? []) found.add(read.value);
  return found.has(memory);
}

function bytesOf(values: readonly Value[]): number {
  return values.reduce((sum, { byteLength }) => sum + byteLength, 0);
}

/**
 * Prepares for a write to the storage of `memory`. Nodes whose reads `isOverwritten`, and that will still be wanted once all
 * that `isAboutToRun` has run, either get a copy of the storage, or have their results returned: those must be computed.
 */
function keepOldValues(
  memory: Value,
  isOverwritten: (read: Read) => boolean,
  isAboutToRun: (value: Value) => boolean,
): Value[] {
  const known = new Map<Value, boolean>();
  const isWanted = (value: Value): boolean => {
    if (!value.node || isAboutToRun(value)) return false;
    const answer =
      known.get(value) ?? (value.owner !== undefined || value.readers.some(({ results }) => results.some(isWanted)));
    known.set(value, answer);
    return answer;
  };
  const isLost = (read: Read): boolean => read.value === memory && isOverwritten(read);
  const nodes = memory.readers.filter(({ reads, results }) => results.some(isWanted) && reads.some(isLost));
  const results = nodes.flatMap((node) => node.results.filter(isWanted));
  const [first] = nodes;
  const { allocation } = memory.storage as Storage;
  // A copy would pass the error of a bad index from any of the bytes to all of them.
  const mayCopy = first && !allocation.taints && nodes.every(({ stream }) => stream === first.stream);
  if (!mayCopy || bytesOf(results) <= memory.byteLength) return results;

  const stream = openStream(first.stream);
  const storage = whileRunning(() => Storage.allocate(stream, allocation.byteLength, false));
  const old = contentsOf(storage, memory.form);
  old.retain();
  try {
    const [to, from] = [storage.allocation, allocation].map((each) => new Span(each, 0, allocation.byteLength));
    whileRunning(() => copy(to as Span, from as Span, stream));
    for (const node of nodes) for (const read of node.reads.filter(isLost)) redirect(node, read, old, read.form);
  } finally {
    old.release();
  }
  return [];
}

/** Memory orders work across streams by itself, so any stream will do for one that has been disposed. */
function openStream(stream: StreamState): StreamState {
  return stream.isOpen ? stream : streamsOf(stream.context).default;
}

function whileRunning<T>(fn: () => T): T {
  const { isRunning } = recorded;
  recorded.isRunning = true;
  try {
    return fn();
  } finally {
    recorded.isRunning = isRunning;
  }
}

/** Runs one plan. If memory runs out nothing has changed, so it can be tried again. */
function run(stream: StreamState, wanted: readonly Value[], writes: readonly Write[]): void {
  const { nodes, results } = collect(wanted, writes);
  if (nodes.length === 0) return;
  let storages: Storage[];
  try {
    storages = whileRunning(() => enqueue(openStream(stream), nodes, results, writes));
  } catch (error) {
    if (!hasCode(error, 'CUDA_ERROR_OUT_OF_MEMORY')) for (const write of writes) endWrite(write);
    throw error;
  }
  for (const node of nodes) node.wasEvaluated = true;
  for (const [index, value] of results.entries()) {
    const storage = storages[index] as Storage;
    if (value.isUsed) settle(value, storage);
    storage.release();
  }
  for (const write of writes) {
    const { value, target } = write;
    for (const node of value.readers) {
      for (const read of node.reads)
        if (read.value === value && read.inMemory) redirect(node, read, target, read.inMemory);
    }
    endWrite(write);
  }
}

/** Moves a value to the memory that it has been computed in, and hands that to its array. */
function settle(value: Value, storage: Storage): void {
  const { owner } = value;
  putIn(storage, value);
  value.leaveNode();
  if (!owner) return;
  if ('receive' in owner) owner.receive(storage);
  else {
    // A write is always a node's result, so it becomes that of a copy.
    const { form } = value;
    const call = { op: conversion([form.dtype]), shape: form.shape, axes: 0, scalars: [] };
    owner.value = new Value(form, new Node(owner.stream, call, [{ value, form, inMemory: undefined }]));
    owner.value.owner = owner;
    owner.value.retain();
  }
  value.owner = undefined;
  value.release();
}

function enqueue(
  stream: StreamState,
  nodes: readonly Node[],
  results: readonly Value[],
  writes: readonly Write[],
): Storage[] {
  if (nodes.length === 1 && writes.length === 0 && isZeros(nodes[0] as Node))
    return [zeros(stream, results[0] as Value)];
  const description = new Description(nodes, results, writes);
  const values = description.inputs.slice();
  description.plan.run(stream, values, description.scalars);
  return results.map((value) => (values[description.numberOf(value)] as Stored).storage);
}

function isZeros({ op, scalars }: Node): boolean {
  return !op.kind && op.name === 'full' && scalars.every((scalar) => Object.is(Number(scalar), 0));
}

/** The driver can fill memory, which compiles nothing. */
function zeros(stream: StreamState, { byteLength }: Value): Storage {
  const storage = Storage.allocate(stream, byteLength, false);
  storage.acquire();
  try {
    fill(new Span(storage.allocation, 0, byteLength), new Uint8Array(1), stream);
  } catch (error) {
    storage.release();
    throw error;
  }
  return storage;
}

/** The nodes to run, each after those that it reads, and the values to store: those wanted, and those not to be computed again. */
function collect(wanted: readonly Value[], writes: readonly Write[]): { nodes: Node[]; results: Value[] } {
  const epoch = ++recorded.epoch;
  const [nodes, results]: [Node[], Value[]] = [[], []];
  const store = (value: Value): void => {
    if (value.epoch === epoch) return;
    value.epoch = epoch;
    results.push(value);
  };
  const visit = (node: Node): void => {
    node.epoch = epoch;
    for (let index = 0; index < node.reads.length; index++) {
      const { value } = node.reads[index] as Read;
      if (!value.node) continue;
      if (value.node.wasEvaluated && !node.wasEvaluated && isCostly(value)) store(value);
      if (value.node.epoch !== epoch) visit(value.node);
    }
    nodes.push(node);
  };
  for (const value of wanted) {
    const node = value.node as Node;
    store(value);
    if (node.results.length > 1)
      for (const other of node.results) if (other.node && other.owner && 'receive' in other.owner) store(other);
    if (node.epoch !== epoch) visit(node);
  }
  for (const { value } of writes) if (value.node && value.node.epoch !== epoch) visit(value.node);
  return { nodes, results };
}

/** Whether computing it again takes longer than storing and loading it. */
function isCostly(value: Value): boolean {
  let budget = maxInstructionsPerByte * dtypes[value.dtype].bytes;
  const spend = ({ node }: Value, form: Form, share: number): void => {
    if (node?.op.kind === 'reduce') budget = -1;
    budget -= node ? Math.max(0.5, costOf(node.op) * share) : 10 * dtypes[form.dtype].bytes * share;
    for (const read of node?.reads ?? []) {
      if (budget >= 0)
        spend(
          read.value,
          read.form,
          share *
            Math.min(
              1,
              (read.form.end - read.form.start) / dtypes[read.form.dtype].bytes / (node?.results[0]?.form.size ?? 1),
            ),
        );
    }
  };
  spend(value, value.form, 1);
  return budget < 0;
}
