// The dtypes that reductions give, and that they compute in. Each rule has its static twin beside it.

import { type DType, dtypes, isHalf } from '@cu/base';
import { partType } from './dtype.ts';

type Unsigned = Extract<DType, `uint${string}`>;
type Whole = Extract<DType, 'bool' | `${string}int${string}`>;

/** `SumType[D]` is the dtype of a sum or a product. A look-up, unlike a conditional type, keeps `NDArray` covariant. */
export type SumType = { [D in DType]: D extends Unsigned ? 'uint64' : D extends Whole ? 'int64' : D };

/** Bools and integers are summed in 64 bits. */
export function sumType(dtype: DType): DType {
  if (!isWhole(dtype)) return dtype;
  return dtypes[dtype].kind === 'uint' ? 'uint64' : 'int64';
}

/** `MeanType[D]` is the dtype of a mean. */
export type MeanType = { [D in DType]: D extends Whole ? 'float64' : D };

/** The mean of bools and integers is a float64. */
export function meanType(dtype: DType): DType {
  return isWhole(dtype) ? 'float64' : dtype;
}

/** `SpreadType[D]` is the dtype of a variance or a norm. */
export type SpreadType = {
  [D in DType]: D extends 'complex64' ? 'float32' : D extends Whole | 'complex128' ? 'float64' : D;
};

/** As `meanType`, but real. */
export function spreadType(dtype: DType): DType {
  return partType(meanType(dtype));
}

/** What results of `dtype` are computed in: the 16-bit floats in float32. */
export function workingType(dtype: DType): DType {
  return isHalf(dtype) ? 'float32' : dtype;
}

/** Whether it is bool or an integer type. */
export function isWhole(dtype: DType): boolean {
  const { kind } = dtypes[dtype];
  return kind !== 'float' && kind !== 'complex';
}
