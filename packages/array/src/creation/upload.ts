// New arrays of the host's values.

import type { DType as BufferDType, ManagedBuffer, PinnedBuffer } from '@cu/context';
import {
  type DTypeOf,
  dtypeOf,
  hostArrayOf,
  hostDType,
  invalid,
  isHolder,
  spanKey,
  Upload,
} from '@cu/context/internal';
import { cudaError } from '@cu/driver/internal';
import { type Complex, type DType, dtypes, type HostData, type Item } from '../dtype.ts';
import { dtypeOfItems, encodeItems, flatten, type NestedInput } from '../host/items.ts';
import type { Shape, ShapeLike } from '../layout.ts';
import { isNDArray, type NDArray } from '../ndarray.ts';
import { produce } from '../place.ts';
import { resolveShape } from '../views/slicing.ts';
import { type CreateOptions, placeOfNew } from './options.ts';

/** How to make an array of the host's values. */
export interface ArrayOptions extends CreateOptions {
  /** The shape to give the values, instead of their own. One length may be -1. */
  readonly shape?: ShapeLike;
}

/**
 * Uploads an item, nested lists, or a typed array, which may be changed as soon as this returns unless it is pinned.
 * Without a `dtype`, a typed array keeps its type, and numbers are float64, bigints int64, booleans bool and `{ re, im }` complex128.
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
export function array(values: NestedInput<number>, dtype?: undefined, options?: ArrayOptions): NDArray<'float64'>;
export function array(values: NestedInput<boolean>, dtype?: undefined, options?: ArrayOptions): NDArray<'bool'>;
export function array(values: NestedInput<bigint>, dtype?: undefined, options?: ArrayOptions): NDArray<'int64'>;
export function array(values: NestedInput<Complex>, dtype?: undefined, options?: ArrayOptions): NDArray<'complex128'>;
export function array<D extends DType = DType>(
  values: NestedInput<Item> | PinnedBuffer | ManagedBuffer,
  dtype?: D,
  options?: ArrayOptions,
): NDArray<NoInfer<D>>;
export function array(values: unknown, dtype?: DType, options?: ArrayOptions): NDArray {
  const call = 'cu.array';
  const place = placeOfNew(call, dtype === undefined ? 'float64' : dtype, options, 'shape');
  if (isNDArray(values) || isHolder(values, 'DeviceBuffer')) {
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      `${call} needs values on the host, and was given memory on a device.`,
      'Use x.copy() or x.astype(dtype) for an array, and cu.wrap(buffer) for a buffer.',
    );
  }
  const isFlat = dtypeOf(values) || isHolder(values, 'PinnedBuffer') || isHolder(values, 'ManagedBuffer');
  const host = isFlat ? fromFlat(call, values, dtype) : fromNested(call, values, dtype);
  const shape = options?.shape === undefined ? host.shape : resolveShape(call, host.shape, options.shape);
  return produce(place, shape, host.dtype, (result) => new Upload(result[spanKey], host.data, place).flush());
}

interface OnHost {
  readonly data: HostData;
  readonly shape: Shape;
  readonly dtype: DType;
}

function fromNested(call: string, values: unknown, wanted: DType | undefined): OnHost {
  const { shape, items } = flatten(call, values);
  const dtype = wanted ?? dtypeOfItems(items);
  return { data: encodeItems(call, items, dtype), shape, dtype };
}

/** A typed array of the kind that `data()` gives for the type is read as that; any other is converted by value. */
function fromFlat(call: string, values: unknown, wanted: DType | undefined): OnHost {
  const { array: data, dtype: own } = hostArrayOf(call, values);
  const dtype = wanted ?? own;
  const { kind, part } = dtypes[dtype];
  if (kind === 'bool' || (own !== part && own !== hostDType(part))) {
    return { data: encodeItems(call, data, dtype), shape: [data.length], dtype };
  }
  const size = kind === 'complex' ? data.length / 2 : data.length;
  if (!Number.isInteger(size))
    throw invalid(call, `an even count of numbers for ${dtype}: re, im, re, im`, data.length);
  return { data, shape: [size], dtype };
}
