// New arrays of the host's values.

import { isAnyArrayBuffer } from 'node:util/types';
import { bytesOf, cudaError, type DType, type DTypeOf, decodeHalf, dtypeOf, dtypes, invalid, isHalf } from '@cu/base';
import type { DType as BufferDType, ManagedBuffer, PinnedBuffer } from '@cu/context';
import { hostArrayOf, isHolder, pinnedSpanOf, type StreamState, spanKey, Upload } from '@cu/context/internal';
import { checkNoExtra } from '../../core/arguments.ts';
import { type CreateOptions, chooseStreamForNew } from '../../core/choose-stream.ts';
import type { Complex, HostData, Item } from '../../core/dtype.ts';
import {
  checkUnambiguous,
  dtypeOfNested,
  encodeItems,
  flatten,
  type NestedInput,
  type NestedRows,
} from '../../core/host-items.ts';
import type { Shape, ShapeLike } from '../../core/layout.ts';
import { isNDArray, type NDArray, produce } from '../../core/ndarray.ts';
import type { Promoted } from '../../core/promotion.ts';
import { resolveShape } from '../../core/slicing.ts';

/** How to make an array of the host's values. */
export interface ArrayOptions extends CreateOptions {
  /** The shape to give the values, instead of their own. One length may be -1. */
  readonly shape?: ShapeLike;
}

/**
 * Uploads an item, nested lists, or a typed array, which may be changed as soon as this returns.
 * Without a `dtype`, a typed array keeps its type, also as a row, and numbers are float64, bigints int64, booleans bool and `{ re, im }` complex128.
 *
 * Values are converted as in NumPy: a float is rounded, and loses its fraction as an integer. An integer that the type
 * cannot hold is refused. For pinned memory, the call blocks until the device has the values.
 *
 * Typed rows of different types are promoted to one. `values` may also be a `PinnedBuffer`. A `Uint16Array` for
 * `float16` or `bfloat16`, a `Float32Array` for `complex64` and a `Float64Array` for `complex128` could hold either
 * values or raw elements, so they are refused with `CU_WRONG_DTYPE`: use `astype` or `fromBytes`. Nested lists have the
 * size limits of `toArray`.
 *
 * Inside `Graph.capture`, this and `fromBytes` record the values as they are at the capture. Pinned memory is read
 * again at each launch.
 */
export function array<A extends HostData | Uint8ClampedArray>(
  values: A,
  dtype?: undefined,
  options?: ArrayOptions,
): NDArray<DTypeOf<A>>;
export function array<D extends BufferDType>(
  values: PinnedBuffer<D> | ManagedBuffer<D>,
  dtype?: undefined,
  options?: ArrayOptions,
): NDArray<D>;
export function array(
  values: readonly never[] | readonly (readonly never[])[],
  dtype?: undefined,
  options?: ArrayOptions,
): NDArray<'float64'>;
export function array<A extends HostData | Uint8ClampedArray>(
  values: NestedRows<A>,
  dtype?: undefined,
  options?: ArrayOptions,
): NDArray<Promoted<DTypeOf<A>, DTypeOf<A>>>;
export function array(values: NestedInput<number>, dtype?: undefined, options?: ArrayOptions): NDArray<'float64'>;
export function array(values: NestedInput<boolean>, dtype?: undefined, options?: ArrayOptions): NDArray<'bool'>;
export function array(values: NestedInput<bigint>, dtype?: undefined, options?: ArrayOptions): NDArray<'int64'>;
export function array(values: NestedInput<Complex>, dtype?: undefined, options?: ArrayOptions): NDArray<'complex128'>;
export function array<D extends DType = DType>(
  values: NestedInput<Item> | PinnedBuffer | ManagedBuffer,
  dtype?: D,
  options?: ArrayOptions,
): NDArray<NoInfer<D>>;
export function array(values: unknown, dtype?: DType, options?: ArrayOptions, ...extra: []): NDArray {
  const call = 'cu.array';
  checkNoExtra(call, extra);
  const stream = chooseStreamForNew(call, dtype === undefined ? 'float64' : dtype, options, 'shape');
  if (isNDArray(values) || isHolder(values, 'DeviceBuffer')) {
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      `${call} needs values on the host, and was given memory on a device.`,
      'Use x.copy() or x.astype(dtype) for an array, and cu.wrap(buffer) for a buffer.',
    );
  }
  const host =
    dtypeOf(values) || isHostBuffer(values) ? fromFlat(call, values, dtype) : fromNested(call, values, dtype);
  return upload(call, stream, host, options?.shape);
}

/**
 * Uploads raw bytes as elements of `dtype`, with no conversion. Whatever the dtype,
 * `fromBytes(await x.data(), x.dtype, { shape: x.shape })` has the values of `x`.
 */
export function fromBytes<D extends DType>(
  bytes: ArrayBufferLike | ArrayBufferView | PinnedBuffer | ManagedBuffer,
  dtype: D,
  options?: ArrayOptions,
): NDArray<D>;
export function fromBytes(bytes: unknown, dtype: DType, options?: ArrayOptions, ...extra: []): NDArray {
  const call = 'cu.fromBytes';
  checkNoExtra(call, extra);
  const stream = chooseStreamForNew(call, dtype, options, 'shape');
  const data = rawBytes(call, bytes);
  const width = dtypes[dtype].bytes;
  if (data.length % width !== 0) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} cannot read ${data.length} bytes as ${dtype}, whose elements have ${width} bytes each.`,
      'Give it whole elements, as with subarray().',
    );
  }
  return upload(call, stream, { data, shape: [data.length / width], dtype }, options?.shape);
}

function rawBytes(call: string, given: unknown): Uint8Array {
  if (ArrayBuffer.isView(given)) return bytesOf(given);
  if (isAnyArrayBuffer(given)) return given.byteLength === 0 ? new Uint8Array(0) : new Uint8Array(given);
  if (isHostBuffer(given)) return bytesOf(hostArrayOf(call, given).array);
  const remedy = 'For a list of values use cu.array, and for an array on a device, x.view(dtype).';
  throw invalid(call, 'an ArrayBuffer, a typed array, a DataView or a PinnedBuffer', given, remedy);
}

function isHostBuffer(value: unknown): boolean {
  return isHolder(value, 'PinnedBuffer') || isHolder(value, 'ManagedBuffer');
}

function upload(call: string, stream: StreamState, { data, shape, dtype }: OnHost, wanted?: ShapeLike): NDArray {
  return produce(stream, wanted === undefined ? shape : resolveShape(call, shape, wanted), dtype, (result) => {
    const transfer = new Upload(result[spanKey], data, stream);
    // The device reads pinned memory later, and the caller has no promise to say when that may be changed again.
    if (!stream.isCapturing && pinnedSpanOf(data, stream.context)) transfer.runSync();
    else transfer.flush();
  });
}

interface OnHost {
  readonly data: HostData;
  readonly shape: Shape;
  readonly dtype: DType;
}

function fromNested(call: string, values: unknown, wanted: DType | undefined): OnHost {
  const { shape, items } = flatten(call, values);
  const dtype = wanted ?? dtypeOfNested(values, shape.length);
  return { data: encodeItems(call, items, dtype), shape, dtype };
}

/** Flat data of another type is converted by value. */
function fromFlat(call: string, values: unknown, wanted: DType | undefined): OnHost {
  const { array: data, dtype: own } = hostArrayOf(call, values);
  const dtype = wanted ?? own;
  const shape = [data.length];
  if (dtype === own) return { data, shape, dtype };
  checkUnambiguous(call, values, dtype);
  // A pinned or managed buffer of halves holds their bits.
  const items = isHalf(own) ? new Float32Array(data as Uint16Array).map((bits) => decodeHalf(own, bits)) : data;
  return { data: encodeItems(call, items, dtype), shape, dtype };
}
