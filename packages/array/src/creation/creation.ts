// New arrays: of the host's values, or all of one value.

import type { DType as BufferDType, ContextOptions, ManagedBuffer, PinnedBuffer, StreamOptions } from '@cu/context';
import {
  bytesOf,
  checkOptions,
  chosenTimeline,
  type DTypeOf,
  dtypeOf,
  fill,
  hostArrayOf,
  hostDType,
  invalid,
  isHolder,
  spanKey,
  Upload,
} from '@cu/context/internal';
import { cudaError } from '@cu/driver/internal';
import type { Formula } from '../device/formula.ts';
import { type Complex, checkDType, type DType, dtypes, type HostData, type Item } from '../dtype.ts';
import { launchFormula } from '../elementwise/engine.ts';
import { cannotFuse, fusing } from '../fuse/fusing.ts';
import { dtypeOfItems, encodeItems, flatten, type NestedInput } from '../host/items.ts';
import { type Shape, type ShapeLike, shapeOf } from '../layout.ts';
import { isNDArray, type NDArray } from '../ndarray.ts';
import { allocate, checkArray, type Place, placeOf, produce } from '../place.ts';
import { resolveShape } from '../views/slicing.ts';

/** Where to make an array: in a stream's context and order, in a context, or else in the current one. */
export interface CreateOptions extends ContextOptions, StreamOptions {}

/** How to make an array of the host's values. */
export interface ArrayOptions extends CreateOptions {
  /** The shape to give the values, instead of their own. One length may be -1. */
  readonly shape?: ShapeLike;
}

/** The element type that an item has unless another is asked for. */
type DTypeOfItem<T> = T extends boolean
  ? 'bool'
  : T extends bigint
    ? 'int64'
    : T extends number
      ? 'float64'
      : 'complex128';

/** Checks the element type and the options of a call that makes an array, and chooses its stream. */
export function placeOfNew(call: string, dtype: DType, options: CreateOptions | undefined, ...keys: string[]): Place {
  if (fusing.recording) throw cannotFuse(call);
  if (typeof dtype === 'object' || typeof dtype === 'number') {
    const remedy = 'A shape is one list, and options come after the type, which may be undefined.';
    throw invalid(call, "an element type, such as 'float32'", dtype, remedy);
  }
  checkDType(call, dtype);
  checkOptions(call, options, [...keys, 'context', 'stream']);
  return chosenTimeline(call, options);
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

const constants: Partial<Record<DType, Formula>> = {};

/** Sets every element of `x`. The driver does that where it can, which compiles nothing. */
export function fillWith(call: string, place: Place, x: NDArray, value: Item): void {
  const { dtype } = x;
  const element = bytesOf(encodeItems(call, [value], dtype));
  if (x.isContiguous && (element.length <= 4 || element.every((byte) => byte === element[0]))) {
    fill(x[spanKey], element, place);
    return;
  }
  constants[dtype] ??= {
    key: `full ${dtype}`,
    inputs: [],
    scalars: [dtype],
    outputs: [dtype],
    evaluate: (_, scalars) => [...scalars],
  };
  launchFormula(call, place, constants[dtype], [x], [], [value]);
}

function filled<D extends DType>(call: string, place: Place, shape: Shape, value: Item, dtype: D): NDArray<D> {
  return produce(place, shape, dtype, (result) => fillWith(call, place, result, value));
}

/** An array whose values are arbitrary. */
export function empty<D extends DType = 'float64'>(
  shape: ShapeLike,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>>;
export function empty(shape: ShapeLike, dtype: DType = 'float64', options?: CreateOptions): NDArray {
  const call = 'cu.empty';
  return allocate(placeOfNew(call, dtype, options), shapeOf(call, shape), dtype);
}

/** An array of zeros. */
export function zeros<D extends DType = 'float64'>(
  shape: ShapeLike,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>>;
export function zeros(shape: ShapeLike, dtype: DType = 'float64', options?: CreateOptions): NDArray {
  const call = 'cu.zeros';
  return filled(call, placeOfNew(call, dtype, options), shapeOf(call, shape), 0, dtype);
}

/** An array of ones. */
export function ones<D extends DType = 'float64'>(
  shape: ShapeLike,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>>;
export function ones(shape: ShapeLike, dtype: DType = 'float64', options?: CreateOptions): NDArray {
  const call = 'cu.ones';
  return filled(call, placeOfNew(call, dtype, options), shapeOf(call, shape), 1, dtype);
}

/** An array of one value, whose type is by default what `array(value)` would have. */
export function full<T extends Item, D extends DType = DTypeOfItem<T>>(
  shape: ShapeLike,
  value: T,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>>;
export function full(shape: ShapeLike, value: Item, dtype = dtypeOfItems([value]), options?: CreateOptions): NDArray {
  const call = 'cu.full';
  return filled(call, placeOfNew(call, dtype, options), shapeOf(call, shape), value, dtype);
}

/** Checks a call that makes an array like `x`, which is in the context of `x` unless the options name another. */
function like(call: string, x: NDArray, wanted: DType | undefined, options: CreateOptions | undefined): [Place, DType] {
  checkArray(call, x);
  const dtype = wanted === undefined ? x.dtype : wanted;
  if (options?.context !== undefined || options?.stream !== undefined) return [placeOfNew(call, dtype, options), dtype];
  checkDType(call, dtype);
  checkOptions(call, options, ['context', 'stream']);
  return [placeOf(call, [x]), dtype];
}

function filledLike(call: string, x: NDArray, value: Item, wanted?: DType, options?: CreateOptions): NDArray {
  const [place, dtype] = like(call, x, wanted, options);
  return filled(call, place, x.shape, value, dtype);
}

/** As `empty`, with the shape of `x`, and by default its type and context. */
export function emptyLike<X extends DType, D extends DType = X>(
  x: NDArray<X>,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>>;
export function emptyLike(x: NDArray, wanted?: DType, options?: CreateOptions): NDArray {
  const [place, dtype] = like('cu.emptyLike', x, wanted, options);
  return allocate(place, x.shape, dtype);
}

/** As `zeros`, with the shape of `x`, and by default its type and context. */
export function zerosLike<X extends DType, D extends DType = X>(
  x: NDArray<X>,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>> {
  return filledLike('cu.zerosLike', x, 0, dtype, options) as NDArray<D>;
}

/** As `ones`, with the shape of `x`, and by default its type and context. */
export function onesLike<X extends DType, D extends DType = X>(
  x: NDArray<X>,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>> {
  return filledLike('cu.onesLike', x, 1, dtype, options) as NDArray<D>;
}

/** As `full`, with the shape of `x`, and by default its type and context. */
export function fullLike<X extends DType, D extends DType = X>(
  x: NDArray<X>,
  value: Item,
  dtype?: D,
  options?: CreateOptions,
): NDArray<NoInfer<D>> {
  return filledLike('cu.fullLike', x, value, dtype, options) as NDArray<D>;
}
