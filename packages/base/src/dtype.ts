// The element types, by NumPy's names. What else is known of one, such as its spelling in PTX, is derived from this table.

import { invalid } from './checks.ts';

/** The families of element types. */
export type DTypeKind = 'bool' | 'int' | 'uint' | 'float' | 'complex';

/** `part` is the type of the buffers that hold it, and `array` the typed array for that. Halves are held as their bits. */
export const dtypes = {
  bool: { kind: 'bool', bytes: 1, part: 'uint8', array: Uint8Array, cType: 'bool' },
  int8: { kind: 'int', bytes: 1, part: 'int8', array: Int8Array, cType: 'int8_t' },
  int16: { kind: 'int', bytes: 2, part: 'int16', array: Int16Array, cType: 'int16_t' },
  int32: { kind: 'int', bytes: 4, part: 'int32', array: Int32Array, cType: 'int32_t' },
  int64: { kind: 'int', bytes: 8, part: 'int64', array: BigInt64Array, cType: 'int64_t' },
  uint8: { kind: 'uint', bytes: 1, part: 'uint8', array: Uint8Array, cType: 'uint8_t' },
  uint16: { kind: 'uint', bytes: 2, part: 'uint16', array: Uint16Array, cType: 'uint16_t' },
  uint32: { kind: 'uint', bytes: 4, part: 'uint32', array: Uint32Array, cType: 'uint32_t' },
  uint64: { kind: 'uint', bytes: 8, part: 'uint64', array: BigUint64Array, cType: 'uint64_t' },
  float16: { kind: 'float', bytes: 2, part: 'float16', array: Uint16Array, cType: '__half' },
  bfloat16: { kind: 'float', bytes: 2, part: 'bfloat16', array: Uint16Array, cType: '__nv_bfloat16' },
  float32: { kind: 'float', bytes: 4, part: 'float32', array: Float32Array, cType: 'float' },
  float64: { kind: 'float', bytes: 8, part: 'float64', array: Float64Array, cType: 'double' },
  complex64: { kind: 'complex', bytes: 8, part: 'float32', array: Float32Array, cType: 'float2' },
  complex128: { kind: 'complex', bytes: 16, part: 'float64', array: Float64Array, cType: 'double2' },
} as const;

/** How many bits of each float are its fraction, and what is added to its exponent. */
export const floatFormats = {
  float16: { fractionBits: 10, bias: 15 },
  bfloat16: { fractionBits: 7, bias: 127 },
  float32: { fractionBits: 23, bias: 127 },
  float64: { fractionBits: 52, bias: 1023 },
} as const;

/** The type of an array's elements, by NumPy's name. */
export type DType = keyof typeof dtypes;

/** The type of a buffer's elements, by NumPy's name. The host holds `float16` and `bfloat16` as bits, in a `Uint16Array`. */
export type BufferDType = Exclude<DType, 'bool' | 'complex64' | 'complex128'>;

const allDTypes = Object.keys(dtypes) as DType[];

/** The dtypes that a buffer can have. */
export const bufferDTypes = allDTypes.filter((dtype): dtype is BufferDType => dtypes[dtype].part === dtype);

/** The size of one element. */
export function bytesPerElement(dtype: DType): number {
  return dtypes[dtype].bytes;
}

/** Whether it is an integer dtype, signed or not. */
export function isInteger<D extends DType>(dtype: D): dtype is D & `${string}int${string}` {
  return dtypes[dtype].kind === 'int' || dtypes[dtype].kind === 'uint';
}

/** Whether it is one of the 16-bit floats. */
export function isHalf(dtype: DType): dtype is 'float16' | 'bfloat16' {
  return dtype === 'float16' || dtype === 'bfloat16';
}

/** The least value of an integer dtype, and the one past its greatest. Doubles hold both exactly. */
export function rangeOf(dtype: DType): [least: number, end: number] {
  const { kind, bytes } = dtypes[dtype];
  const half = bytes === 8 ? 2 ** 63 : (1 << (8 * bytes - 1)) >>> 0;
  return kind === 'int' ? [-half, half] : [0, 2 * half];
}

/** Throws unless `dtype` is one. */
export function checkDType(
  call: string,
  dtype: unknown,
  allowed: readonly DType[] = allDTypes,
): asserts dtype is DType {
  if (!allowed.includes(dtype as DType)) throw invalid(call, `an element type (${allowed.join(', ')})`, dtype);
}

/** Throws unless a buffer can have `dtype`. */
export function checkBufferDType(call: string, dtype: unknown): void {
  checkDType(call, dtype, bufferDTypes);
}
