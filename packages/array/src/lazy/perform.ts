// Every map, reduction, `take` and concatenation comes here once it has been checked: in a scope to be recorded, and
// otherwise to run at once.

import type { DType } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { Form, type Shape, sizeOf } from '../core/layout.ts';
import { allocate, contiguousForm, NDArray } from '../core/ndarray.ts';
import { formsMeet, mayOverlap } from '../core/overlap.ts';
import { disposeAll } from '../core/scope.ts';
import type { Storage } from '../core/storage.ts';
import { applyCall, type Call, runCall } from '../schedule/immediate.ts';
import { compute, contentsOf, flushWrites } from './flush.ts';
import { LazyArray } from './lazy-array.ts';
import { currentWindow } from './scope.ts';
import { endWrite, Node, type Read, recorded, Value, type Write } from './value.ts';
import type { Window } from './window.ts';

/** A recorded result may be larger than the device's memory. One of more elements than this is refused at once, for lack of that. */
const maxRecordedSize = 2 ** 41;

/** Where results go. One that is left out is a new array. */
export type Outs = readonly (NDArray | undefined)[];

/**
 * Performs a call whose results have the shape `shape`, and returns them. Each of `outs` has that shape and the dtype of
 * its result, and may overlap the operands but no other of them.
 */
export function perform(stream: StreamState, call: Call, shape: Shape, outs?: Outs): NDArray[] {
  const window = currentWindow();
  if (window?.accepts(stream) && canRecord(call, shape, outs)) return record(window, stream, call, shape, outs);
  const types = call.op.outputs;
  const results: NDArray[] = [];
  try {
    for (let index = 0; index < types.length; index++)
      results.push(outs?.[index] ?? allocate(stream, shape, types[index] as DType));
    if (outs) applyCall(stream, call, results);
    else runCall(stream, call, results);
  } catch (error) {
    disposeAll(results.filter((result) => !outs?.includes(result)));
    throw error;
  }
  return results;
}

/** Computes those of an opaque call's operands that are only recorded, together and not one at a time. */
export function computeAll(arrays: readonly NDArray[]): void {
  compute([...new Set(arrays.flatMap(({ lazy }) => (lazy as LazyArray | undefined)?.value ?? []))]);
}

function isExposed(x: NDArray | undefined): x is NDArray {
  return x !== undefined && !x.lazy && (x.storage as Storage).isExposed;
}

function canRecord({ shape: positions, operands }: Call, shape: Shape, outs: Outs | undefined): boolean {
  if (sizeOf(positions) === 0 || sizeOf(shape) > maxRecordedSize) return false;
  if (!operands.some(isExposed) && !outs?.some(isExposed)) return true;
  // Work on exposed memory is enqueued at once, so recording it pays only if it has recorded operands to take in. Two
  // allocations that are exposed can be the same memory, which a graph could not show.
  const isAliased = (out: NDArray | undefined): boolean =>
    isExposed(out) && operands.some((x) => isExposed(x) && mayOverlap(out, x));
  return operands.some((x) => x.lazy || x.storage?.borrower) && !outs?.some(isAliased);
}

function record(window: Window, stream: StreamState, call: Call, shape: Shape, outs: Outs | undefined): NDArray[] {
  const { operands, op } = call;
  // Getting one array ready can enqueue what another was ready with, so none is looked at until all are.
  let isUrgent = false;
  for (let epoch = -1; epoch !== recorded.epoch; ) {
    epoch = recorded.epoch;
    for (let index = 0; index < operands.length; index++) prepareRead(stream, operands[index] as NDArray);
    for (const out of outs ?? []) if (out) prepareWrite(stream, out);
  }
  const reads: Read[] = [];
  for (let index = 0; index < operands.length; index++) {
    const operand = operands[index] as NDArray;
    reads.push(readOf(operand));
    isUrgent ||= isExposed(operand);
  }
  const node = new Node(stream, call, reads);
  const values = op.outputs.map((dtype) => new Value(contiguousForm(shape, dtype), node));
  const results = values.map((value, index) => {
    const out = outs?.[index];
    if (!out) return new NDArray(new LazyArray(stream.context, value), value.form);
    isUrgent ||= isExposed(out);
    if (out.lazy) (out.lazy as LazyArray).replace(value);
    else window.addWrite(writeOf(stream, out, value));
    return out;
  });
  try {
    if (isUrgent) enqueueNow(values);
    else window.addNode(node);
  } catch (error) {
    for (const { owner } of values) if (recorded.writes.has(owner as Write)) endWrite(owner as Write);
    disposeAll(results.filter((result) => !outs?.includes(result)));
    throw error;
  }
  return results;
}

function enqueueNow(values: readonly Value[]): void {
  const writes = values.map(({ owner }) => owner as Write).filter((owner) => recorded.writes.has(owner));
  const arrays = values.filter(({ owner }) => !writes.includes(owner as Write));
  flushWrites(writes, arrays);
  compute(arrays);
}

/** Enqueues what a recorded read of `x` could not be computed from. */
function prepareRead(stream: StreamState, x: NDArray): void {
  const value = (x.lazy as LazyArray | undefined)?.value;
  if (value?.node?.stream === stream && value.dtype === x.dtype) return;
  const blocking = writesTo(x).filter((write) => write.stream !== stream || !viewWithin(write, x.form));
  if (blocking.length > 0) flushWrites(blocking);
}

/** Enqueues what a recorded write to `x` would replace only in part. */
function prepareWrite(stream: StreamState, x: NDArray): void {
  const value = (x.lazy as LazyArray | undefined)?.value;
  if (value?.dtype === x.dtype && value.node?.stream === stream && x.isContiguous && x.size === value.form.size) return;
  const blocking = writesTo(x).filter((write) => write.stream !== stream || !covers(x.form, write.form));
  if (blocking.length > 0) flushWrites(blocking);
}

const noWrites: readonly Write[] = [];

/** Gives `x` memory, enqueues the copies and batches that were given that before, and returns the recorded writes that it meets. */
function writesTo(x: NDArray): readonly Write[] {
  const { allocation, borrower } = x.storage as Storage;
  if (allocation.pending.length > 0) allocation.flushPending();
  // A kernel that has been given the memory does not look at it again until the version changes.
  allocation.version++;
  const writes = (borrower || allocation.deferred) && contentsOf(x.storage as Storage, x.form).writes;
  return writes?.length ? writes.filter((write) => formsMeet(write.form, x.form)) : noWrites;
}

function readOf(x: NDArray): Read {
  const { form, lazy } = x;
  if (lazy) return { value: (lazy as LazyArray).value as Value, form, inMemory: undefined };
  const memory = contentsOf(x.storage as Storage, form);
  const write = memory.writes?.find((each) => formsMeet(each.form, form));
  if (!write) return { value: memory, form, inMemory: undefined };
  return { value: write.value, form: viewWithin(write, form) as Form, inMemory: form };
}

function writeOf(stream: StreamState, x: NDArray, value: Value): Write {
  const { form } = x;
  const target = contentsOf(x.storage as Storage, form);
  const write = { stream, target, form, value };
  const replaced = target.writes?.filter((each) => formsMeet(each.form, form)) ?? [];
  target.writes = [...(target.writes ?? []), write];
  target.retain();
  value.owner = write;
  value.retain();
  recorded.writes.add(write);
  for (const each of replaced) endWrite(each);
  return write;
}

function isSameView(a: Form, b: Form): boolean {
  return a.dtype === b.dtype && a.offset === b.offset && a.isLike(b);
}

function covers(outer: Form, inner: Form): boolean {
  return isSameView(outer, inner) || (outer.isContiguous && outer.start <= inner.start && inner.end <= outer.end);
}

/** The view of a write's value that has the elements of `form`, if there is one. */
function viewWithin({ form: written, value }: Write, form: Form): Form | undefined {
  if (isSameView(written, form)) return contiguousForm(form.shape, value.dtype);
  if (written.dtype !== form.dtype || !covers(written, form)) return undefined;
  return new Form({ shape: form.shape, strides: form.strides, offset: form.offset - written.offset }, form.dtype);
}
