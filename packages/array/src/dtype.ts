import type { DType as BufferDType, HostArray } from '@cu/context';
import { invalid } from '@cu/context/internal';

/** The type of an array's elements, by NumPy's name. */
export type DType = BufferDType | 'bool' | 'complex64' | 'complex128';

/** The dtypes that indices are given in. Those of `int32` are read as plain numbers. */
export type IndexDType = 'int32' | 'int64';

/** A complex number on the host. */
export interface Complex {
  readonly re: number;
  readonly im: number;
}

/** One element of type `D` on the host. */
export type Item<D extends DType = DType> = D extends 'bool'
  ? boolean
  : D extends 'int64' | 'uint64'
    ? bigint
    : D extends 'complex64' | 'complex128'
      ? Complex
      : number;

/** The element type of the buffers that hold `D`: a bool is a byte, and a complex number is two floats. */
export type PartOf<D extends DType> = D extends BufferDType
  ? D
  : D extends 'bool'
    ? 'uint8'
    : D extends 'complex64'
      ? 'float32'
      : 'float64';

/** The typed array that holds elements of type `D`: bools as bytes, halves as bits, complex numbers interleaved. */
export type HostData<D extends DType = DType, B extends ArrayBufferLike = ArrayBufferLike> = HostArray<PartOf<D>, B>;

/** The families of element types. */
export type Kind = 'bool' | 'int' | 'uint' | 'float' | 'complex';

/** What there is to know of each element type. `part` is its `PartOf`. */
export const dtypes: {
  readonly [D in DType]: { readonly kind: Kind; readonly bytes: number; readonly part: PartOf<D> };
} = {
  bool: { kind: 'bool', bytes: 1, part: 'uint8' },
  int8: { kind: 'int', bytes: 1, part: 'int8' },
  int16: { kind: 'int', bytes: 2, part: 'int16' },
  int32: { kind: 'int', bytes: 4, part: 'int32' },
  int64: { kind: 'int', bytes: 8, part: 'int64' },
  uint8: { kind: 'uint', bytes: 1, part: 'uint8' },
  uint16: { kind: 'uint', bytes: 2, part: 'uint16' },
  uint32: { kind: 'uint', bytes: 4, part: 'uint32' },
  uint64: { kind: 'uint', bytes: 8, part: 'uint64' },
  float16: { kind: 'float', bytes: 2, part: 'float16' },
  bfloat16: { kind: 'float', bytes: 2, part: 'bfloat16' },
  float32: { kind: 'float', bytes: 4, part: 'float32' },
  float64: { kind: 'float', bytes: 8, part: 'float64' },
  complex64: { kind: 'complex', bytes: 8, part: 'float32' },
  complex128: { kind: 'complex', bytes: 16, part: 'float64' },
};

/** Whether it is an integer dtype, signed or not. */
export function isInteger(dtype: DType): boolean {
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

/** The dtype of the indices in an axis of this length, for the option "dtype". */
export function indexDTypeOf(call: string, length: number, given: unknown = 'int64'): IndexDType {
  if (given === 'int64' || (given === 'int32' && length <= 2 ** 31)) return given;
  throw invalid(
    call,
    length > 2 ** 31 ? `'int64' for "dtype", to count ${length} elements` : `'int32' or 'int64' for "dtype"`,
    given,
  );
}

/** Throws unless `dtype` is one. */
export function checkDType(call: string, dtype: unknown): asserts dtype is DType {
  if (typeof dtype !== 'string' || !Object.hasOwn(dtypes, dtype)) {
    throw invalid(call, `an element type (${Object.keys(dtypes).join(', ')})`, dtype);
  }
}
