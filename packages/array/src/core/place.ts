// Where an operation runs, and the arrays that it makes there.

import type { CudaError } from '@cu/base';
import { cudaError, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import {
  borrow,
  type ContextState,
  holdKey,
  shareOf,
  type Timeline,
  thread,
  timelineFor,
  tokenType,
} from '@cu/context/internal';
import type { DType } from './dtype.ts';
import { overlapsItself } from './overlap.ts';
import { cannotFuse, escaped, fusing, isStandIn } from './fusing.ts';
import { contiguousStrides, type Layout, type Shape, showShape } from './layout.ts';
import { Form, isNDArray, NDArray } from './ndarray.ts';
import { Storage } from './storage.ts';

/** The stream that an operation's work goes to. Its `capture` is set inside `Graph.capture`. */
export type Place = Timeline;

/** What kernels are sized by. */
export interface Limits {
  readonly multiprocessors: number;
  readonly threadsPerMultiprocessor: number;
  /** The most that a block can have, as a launch's `sharedBytes`. */
  readonly sharedBytes: number;
  readonly sharedBytesPerMultiprocessor: number;
  readonly l2Bytes: number;
  /** 90 for sm_90. */
  readonly architecture: number;
}

/**
 * Checks that the arrays among `operands`, of which there must be one, can be used together, and chooses the stream.
 * Other operands are passed over. The keys of `options` are the caller's to check.
 */
export function placeOf(call: string, operands: readonly unknown[], options?: StreamOptions): Place {
  if (fusing.recording) throw cannotFuse(call);
  let first: NDArray | undefined;
  for (let index = 0; index < operands.length; index++) {
    const operand = operands[index];
    if (typeof operand !== 'object' || !isNDArray(operand)) continue;
    checkUsable(call, operand);
    first ??= operand;
    if (!contextOf(operand).is(contextOf(first))) throw wrongContext(call, contextOf(first), contextOf(operand));
  }
  if (!first) throw notAnArray(call, operands[0]);
  const stream = options?.stream;
  if (stream === undefined && !thread.hasRunAStream) return contextOf(first).defaultTimeline;
  return timelineFor(call, first[holdKey].share, stream);
}

/** Throws unless `value` is an array that can be used, by a call that cannot be part of a fused function. */
export function checkArray(call: string, value: unknown): asserts value is NDArray {
  if (fusing.recording) throw cannotFuse(call);
  if (!isNDArray(value)) throw notAnArray(call, value);
  checkUsable(call, value);
}

/** The forms of recent results. An operation's result mostly has the very shape object of an operand. */
const recentForms: (Form | undefined)[] = Array.from({ length: 8 });
let oldestForm = 0;

function contiguousForm<D extends DType>(shape: Shape, dtype: D): Form<D> {
  for (let index = 0; index < recentForms.length; index++) {
    const form = recentForms[index];
    if (form?.shape === shape && form.dtype === dtype) return form as Form<D>;
  }
  const form = new Form({ shape, strides: contiguousStrides(shape), offset: 0 }, dtype);
  recentForms[oldestForm] = form;
  oldestForm = (oldestForm + 1) % recentForms.length;
  return form;
}

/**
 * A contiguous array whose values are arbitrary. It takes `shape` as it is, unchecked, and freezes it. `isBlank`
 * says that the program gets it unwritten.
 */
export function allocate<D extends DType>(place: Place, shape: Shape, dtype: D, isBlank = false): NDArray<D> {
  const form = contiguousForm(shape, dtype);
  return new NDArray(Storage.allocate(place, form.byteLength, isBlank), form);
}

/** Allocates an array and has `write` give it its values. If that throws, nothing is left. */
export function produce<D extends DType>(
  place: Place,
  shape: Shape,
  dtype: D,
  write: (result: NDArray<D>) => void,
): NDArray<D> {
  const result = allocate(place, shape, dtype);
  try {
    write(result);
  } catch (error) {
    result.dispose();
    throw error;
  }
  return result;
}

/** Another array on the storage of `x`. The layout counts elements of `dtype`; it is not checked, and is frozen. */
export function viewOf<D extends DType>(x: NDArray<D>, layout: Layout): NDArray<D>;
export function viewOf<D extends DType>(x: NDArray, layout: Layout, dtype: D): NDArray<D>;
export function viewOf(x: NDArray, layout: Layout, dtype: DType = x.dtype): NDArray {
  shareOf(x);
  return new NDArray(x.storage as Storage, new Form(layout, dtype));
}

/** Throws if several elements of `x` are one in memory, as in a broadcast view. */
export function checkWritable(call: string, x: NDArray): void {
  if (x.isContiguous || !overlapsItself(x)) return;
  const isBroadcast = x.strides.some((stride, axis) => stride === 0 && (x.shape[axis] as number) > 1);
  throw cudaError(
    'CU_READ_ONLY',
    `${call} cannot write to ${isBroadcast ? 'a broadcast view' : 'a view whose strides overlap'} (shape ${showShape(x.shape)}, strides ${showShape(x.strides)}).`,
    'Several of its elements are one in memory. Write to the array that it is a view of, or to a copy().',
  );
}

const limits = new WeakMap<ContextState, Limits>();

/** The limits of the device that `place` is on. */
export function limitsOf({ context }: Place): Limits {
  let known = limits.get(context);
  if (!known) {
    const { device } = borrow(context);
    known = {
      multiprocessors: device.attribute('MULTIPROCESSOR_COUNT'),
      threadsPerMultiprocessor: device.attribute('MAX_THREADS_PER_MULTIPROCESSOR'),
      sharedBytes: device.attribute('MAX_SHARED_MEMORY_PER_BLOCK_OPTIN'),
      sharedBytesPerMultiprocessor: device.attribute('MAX_SHARED_MEMORY_PER_MULTIPROCESSOR'),
      l2Bytes: device.attribute('L2_CACHE_SIZE'),
      architecture: 10 * device.attribute('COMPUTE_CAPABILITY_MAJOR') + device.attribute('COMPUTE_CAPABILITY_MINOR'),
    };
    limits.set(context, known);
  }
  return known;
}

function contextOf(x: NDArray): ContextState {
  return x[holdKey].share.context;
}

/** Throws if `x` has ended. */
export function checkUsable(call: string, x: NDArray): void {
  if (!x.disposed) return;
  const { ended } = x[holdKey];
  if (ended !== 'disposed') shareOf(x);
  throw cudaError(
    'CU_DISPOSED',
    `${call} cannot use an array that has been disposed (${x.dtype}, shape ${showShape(x.shape)}).`,
    'A `using` declaration disposes at the end of its block, and cu.scope of all that is not returned or given to cu.keep.',
  );
}

function notAnArray(call: string, value: unknown): CudaError {
  if (isStandIn(value)) return escaped(call);
  const remedy = tokenType(value)
    ? 'Call NDArray.adopt(token) first, and pass what that returns.'
    : 'Make one with cu.array(values), or cu.wrap(buffer).';
  return invalid(call, 'an NDArray', value, remedy);
}

function wrongContext(call: string, one: ContextState, other: ContextState): CudaError {
  return cudaError(
    'CU_WRONG_CONTEXT',
    `${call} cannot bring together arrays of ${one.describe()} and of ${other.describe()}.`,
    one.machine === other.machine
      ? 'Copy one of them with x.copyTo(context).'
      : 'They are on different backends: move the data through the host.',
  );
}
