// Typed arrays, by the dtypes that they hold.

import { constants } from 'node:buffer';
import { invalid } from './checks.ts';
import { bufferDTypes, bytesPerElement, checkBufferDType, type BufferDType as DType, dtypes, isHalf } from './dtype.ts';
import { encodeHalf } from './half.ts';

interface HostArrays<B extends ArrayBufferLike = ArrayBufferLike> {
  int8: Int8Array<B>;
  uint8: Uint8Array<B>;
  int16: Int16Array<B>;
  uint16: Uint16Array<B>;
  int32: Int32Array<B>;
  uint32: Uint32Array<B>;
  int64: BigInt64Array<B>;
  uint64: BigUint64Array<B>;
  float16: Uint16Array<B>;
  bfloat16: Uint16Array<B>;
  float32: Float32Array<B>;
  float64: Float64Array<B>;
}

/** The typed array that holds elements of type `D` on the host. */
export type HostArray<D extends DType = DType, B extends ArrayBufferLike = ArrayBufferLike> = HostArrays<B>[D];

/** The element type of a typed array. */
export type DTypeOf<A> = A extends Uint8ClampedArray
  ? 'uint8'
  : { [D in DType]: A extends HostArrays[D] ? D : never }[Exclude<DType, 'float16' | 'bfloat16'>];

type ArrayType<D extends DType> = new (buffer: ArrayBufferLike, byteOffset: number, length: number) => HostArray<D>;

// By name, so that arrays of other realms are recognised too.
const dtypesByClass = new Map<string, string>([
  ...bufferDTypes.map((dtype) => [dtypes[dtype].array.name, hostDType(dtype)] as const),
  [Uint8ClampedArray.name, 'uint8'],
]);

/** The element type of the typed array that holds `dtype`. */
export function hostDType(dtype: DType): DType {
  return isHalf(dtype) ? 'uint16' : dtype;
}

/** The element type of `value`, if it is a typed array. */
export function dtypeOf(value: unknown): DType | undefined {
  if (!ArrayBuffer.isView(value)) return undefined;
  return dtypesByClass.get((value as HostArray)[Symbol.toStringTag]) as DType | undefined;
}

/** The size of `length` elements, after checking both arguments. */
export function byteLengthOf(call: string, length: number, dtype: DType): number {
  checkBufferDType(call, dtype);
  const byteLength = Number.isInteger(length) ? length * bytesPerElement(dtype) : Number.NaN;
  if (!Number.isSafeInteger(byteLength) || length < 0) throw invalid(call, 'a whole number of elements', length);
  return byteLength;
}

/** A typed array over existing memory. */
export function viewAs<D extends DType>(
  dtype: D,
  memory: ArrayBufferLike,
  byteOffset: number,
  length: number,
): HostArray<D> {
  return new (dtypes[dtype].array as unknown as ArrayType<D>)(memory, byteOffset, length);
}

/** The bytes of a typed array, not copied. */
export function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array {
  return byteLength === 0 ? new Uint8Array(0) : new Uint8Array(buffer, byteOffset, byteLength);
}

/** One element's bytes. A float is rounded; a value that the type cannot hold is refused. */
export function encodeElement(call: string, dtype: DType, value: number | bigint): Uint8Array {
  if (isHalf(dtype)) {
    const bits = typeof value === 'number' ? encodeHalf(dtype, value) : undefined;
    if (bits === undefined) throw invalid(call, `a value that ${dtype} can hold`, value);
    return bytesOf(Uint16Array.of(bits));
  }
  const element = viewAs(dtype, new ArrayBuffer(8), 0, 1);
  const isFloat = dtype.startsWith('float');
  const fits = isFloat ? typeof value === 'number' : typeof value === 'bigint' || Number.isSafeInteger(value);
  if (fits) element[0] = typeof element[0] === 'bigint' ? BigInt(value) : Number(value);
  const stored = element[0] as number | bigint;
  if (!fits || (isFloat ? Number.isFinite(stored) !== Number.isFinite(value) : BigInt(stored) !== BigInt(value))) {
    throw invalid(call, `a value that ${dtype} can hold`, value);
  }
  return bytesOf(element);
}

/** Throws unless one typed array can have this many elements. */
export function checkHostLength(call: string, length: number): void {
  if (length <= constants.MAX_LENGTH) return;
  throw invalid(
    call,
    `at most ${constants.MAX_LENGTH} elements, which is all that a typed array holds`,
    length,
    'Work on subarrays.',
  );
}
