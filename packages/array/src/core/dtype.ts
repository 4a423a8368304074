import { type DType, dtypes, type HostArray, invalid } from '@cu/base';
import type { ScalarType } from '@cu/kernel';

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
export type PartOf<D extends DType> = (typeof dtypes)[D]['part'];

/** The typed array that holds elements of type `D`: bools as bytes, halves as bits, complex numbers interleaved. */
export type HostData<D extends DType = DType, B extends ArrayBufferLike = ArrayBufferLike> = HostArray<PartOf<D>, B>;

/** The dtype of the indices in an axis of this length, for the option "dtype". */
export function indexDTypeOf(call: string, length: number, given: unknown = 'int64'): IndexDType {
  if (given === 'int64' || (given === 'int32' && length <= 2 ** 31)) return given;
  throw invalid(
    call,
    length > 2 ** 31 ? `'int64' for "dtype", to count ${length} elements` : `'int32' or 'int64' for "dtype"`,
    given,
  );
}

/** The type of the one or two values that an element of `dtype` is made of. Pointers to elements have this type. */
export function partType(dtype: DType): ScalarType {
  return dtype === 'bool' ? dtype : dtypes[dtype].part;
}

/** How many values an element of `dtype` is made of. */
export function partCount(dtype: DType): 1 | 2 {
  return dtypes[dtype].kind === 'complex' ? 2 : 1;
}

/** The types of the values that elements of these dtypes are made of, one after another. */
export function partTypes(types: readonly DType[]): ScalarType[] {
  return types.flatMap((dtype) => new Array<ScalarType>(partCount(dtype)).fill(partType(dtype)));
}

/** How many elements of `dtype` the widest load takes. */
export function vectorLength(dtype: DType): number {
  return 16 / dtypes[dtype].bytes;
}
