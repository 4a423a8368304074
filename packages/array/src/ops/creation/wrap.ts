// Arrays over memory that exists already.

import { checkDType, checkOptions, cudaError, type DType, dtypes, hasCode, invalid } from '@cu/base';
import type { DType as BufferDType, ContextOptions, DeviceBuffer, ManagedBuffer, PinnedBuffer } from '@cu/context';
import { Allocation, type ContextState, current, holdKey, isHolder, shareOf, spanKey } from '@cu/context/internal';
import type { DevicePointer } from '@cu/driver';
import { checkNoExtra } from '../../core/arguments.ts';
import { denseLayout, extentOf, Form, type Layout, type ShapeLike, shapeOf, showShape } from '../../core/layout.ts';
import { NDArray } from '../../core/ndarray.ts';
import { resolveShape } from '../../core/slicing.ts';
import { Storage } from '../../core/storage.ts';

type AnyBuffer<D extends BufferDType = BufferDType> = DeviceBuffer<D> | ManagedBuffer<D> | PinnedBuffer<D>;

interface StridesOption {
  /** In elements, from the first. By default, those of a C-contiguous array. */
  readonly strides?: readonly number[];
}

/** How to read a buffer as an array. */
export interface WrapOptions<D extends DType = DType> extends StridesOption {
  /** By default, one axis. Without `strides` it must take up the whole buffer, and one length may be -1. */
  readonly shape?: ShapeLike;
  /** The type to read its bytes as, instead of its own. */
  readonly dtype?: D;
}

const call = 'cu.wrap';

/**
 * An array on a buffer's memory. Like a `subarray`, it needs no `dispose()`, and ends when the buffer is disposed.
 *
 * `wrap(buffer, { shape, dtype, strides })` takes a `DeviceBuffer`, `ManagedBuffer` or `PinnedBuffer`.
 * `wrap(pointer, shape, dtype, { strides, context })` takes memory of foreign code, which must keep it alive and finish
 * its own work on it. The bounds are checked if the driver knows the allocation.
 *
 * With `strides` that overlap, as for a sliding window, the array can be read, and writing to it is `CU_READ_ONLY`.
 */
export function wrap<B extends BufferDType, D extends DType = B>(
  buffer: AnyBuffer<B>,
  options?: WrapOptions<D>,
): NDArray<NoInfer<D>>;
/** An array whose element [0, 0, ...] is at `pointer`, in memory that stays foreign code's to keep alive and to free. */
export function wrap<D extends DType>(
  pointer: DevicePointer | bigint,
  shape: ShapeLike,
  dtype: D,
  options?: StridesOption & ContextOptions,
): NDArray<D>;
export function wrap(
  memory: unknown,
  second?: unknown,
  dtype?: DType,
  options?: ContextOptions,
  ...extra: []
): NDArray {
  checkNoExtra(call, extra);
  if (typeof memory === 'number' || typeof memory === 'bigint') {
    return wrapPointer(Number(memory), second as ShapeLike, dtype as DType, options);
  }
  if (['DeviceBuffer', 'ManagedBuffer', 'PinnedBuffer'].some((type) => isHolder(memory, type))) {
    checkNoExtra(call, [dtype, options]);
    return wrapBuffer(memory as AnyBuffer, second as WrapOptions | undefined);
  }
  const expected = 'a DeviceBuffer, a ManagedBuffer, a PinnedBuffer or a device address';
  throw invalid(call, expected, memory, 'To upload values, use cu.array.');
}

function wrapBuffer(buffer: AnyBuffer, options: WrapOptions | undefined): NDArray {
  checkOptions(call, options, ['shape', 'dtype', 'strides']);
  const allocation = shareOf<Allocation>(buffer);
  const { dtype = buffer.dtype, shape = -1, strides } = options ?? {};
  if (strides !== undefined && shape === -1) throw invalid(call, 'a "shape" beside "strides"', options?.shape);
  checkDType(call, dtype);
  const { bytes } = dtypes[dtype];
  const { start, pointer, byteLength } = buffer[spanKey];
  if (start % bytes !== 0 || pointer % bytes !== 0 || (strides === undefined && byteLength % bytes !== 0)) {
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      `${call} cannot read ${byteLength} bytes at 0x${pointer.toString(16)} as ${dtype}.`,
      `The buffer must start at a multiple of ${bytes} bytes, and hold whole elements.`,
    );
  }
  const length = Math.floor(byteLength / bytes);
  const layout = layoutOf(strides === undefined ? resolveShape(call, [length], shape) : shape, strides);
  const [first, end] = extentOf(layout);
  if (first < 0 || end > length) throw outOfBounds(layout, `The buffer has elements 0 to ${length - 1}.`);
  const parent = buffer[holdKey].parent ?? buffer;
  return new NDArray(new Storage(allocation, parent), new Form({ ...layout, offset: start / bytes }, dtype));
}

function wrapPointer(
  pointer: number,
  shape: ShapeLike,
  dtype: DType,
  options: (StridesOption & ContextOptions) | undefined,
): NDArray {
  checkOptions(call, options, ['strides', 'context']);
  checkDType(call, dtype);
  const layout = layoutOf(shape, options?.strides);
  const { bytes } = dtypes[dtype];
  const [first, end] = extentOf(layout);
  if (!Number.isSafeInteger(pointer) || pointer < Math.sign(end) || pointer % bytes !== 0) {
    throw invalid(call, `a device address that is aligned for ${dtype}`, pointer);
  }
  const context = current.chooseContext(call, options);
  const [low, high] = [pointer + first * bytes, pointer + end * bytes];
  if (low < high && (low <= 0 || !Number.isSafeInteger(high) || leavesAllocation(context, pointer, low, high))) {
    throw outOfBounds(layout, `That leaves the allocation that 0x${pointer.toString(16)} is in.`);
  }
  const storage = new Storage(Allocation.wrap(context, low, high - low), 'made');
  return new NDArray(storage, new Form({ ...layout, offset: Math.abs(first) }, dtype));
}

function layoutOf(given: ShapeLike, strides: readonly number[] | undefined): Layout {
  const shape = shapeOf(call, given);
  if (strides === undefined) return denseLayout(shape);
  if (!Array.isArray(strides) || strides.length !== shape.length || ![...strides].every(Number.isSafeInteger)) {
    throw invalid(call, `a whole number in "strides" for each axis of shape ${showShape(shape)}`, strides);
  }
  return { shape, strides: [...strides], offset: 0 };
}

/** Whether the driver knows `pointer`, and not all from `low` to `high`. Mapped memory comes in pieces that adjoin. */
function leavesAllocation(context: ContextState, pointer: number, low: number, high: number): boolean {
  const endOfPiece = (address: number): number | undefined => {
    try {
      const [base, size] = context.within((cu) => cu.cuMemGetAddressRange(address));
      return base + size;
    } catch (error) {
      if (hasCode(error, 'CUDA_ERROR_NOT_FOUND', 'CUDA_ERROR_INVALID_VALUE')) return undefined;
      throw error;
    }
  };
  if (endOfPiece(pointer) === undefined) return false;
  let reached: number | undefined = low;
  while (reached !== undefined && reached < high) reached = endOfPiece(reached);
  return reached === undefined;
}

function outOfBounds(layout: Layout, limit: string): Error {
  const [first, end] = extentOf(layout);
  return cudaError(
    'CU_INDEX_OUT_OF_RANGE',
    `${call} was given shape ${showShape(layout.shape)} and strides ${showShape(layout.strides)}, which reach from element ${first} to ${end - 1}.`,
    limit,
  );
}
