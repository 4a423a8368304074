// How each dtype is put to NCCL.

import type { DType } from '@cu/array';
import { cudaError, dtypes, invalid } from '@cu/base';
import { NcclDataType, NcclRedOp } from '@cu/driver/internal';

/** How the ranks' values are combined. */
export type ReduceOp = 'sum' | 'prod' | 'min' | 'max' | 'mean';

/** NCCL's type for each dtype, and how many of those an element is. */
export const elementTypes: Readonly<Record<DType, readonly [type: number, count: number]>> = {
  bool: [NcclDataType.Uint8, 1],
  int8: [NcclDataType.Int8, 1],
  uint8: [NcclDataType.Uint8, 1],
  int16: [NcclDataType.Int8, 2],
  uint16: [NcclDataType.Uint8, 2],
  int32: [NcclDataType.Int32, 1],
  uint32: [NcclDataType.Uint32, 1],
  int64: [NcclDataType.Int64, 1],
  uint64: [NcclDataType.Uint64, 1],
  float16: [NcclDataType.Float16, 1],
  bfloat16: [NcclDataType.Bfloat16, 1],
  float32: [NcclDataType.Float32, 1],
  float64: [NcclDataType.Float64, 1],
  complex64: [NcclDataType.Float32, 2],
  complex128: [NcclDataType.Float64, 2],
};

const { Sum, Prod, Min, Max, Avg } = NcclRedOp;
const ofIntegers = { sum: Sum, prod: Prod, min: Min, max: Max };

/** What NCCL can do for each kind of dtype. The sum of booleans is "or", as in NumPy; its mean of integers would round. */
const operators: Readonly<Record<(typeof dtypes)[DType]['kind'], Partial<Record<ReduceOp, number>>>> = {
  bool: { sum: Max, prod: Min, min: Min, max: Max },
  int: ofIntegers,
  uint: ofIntegers,
  float: { ...ofIntegers, mean: Avg },
  complex: { sum: Sum, mean: Avg },
};

/** NCCL's operator for `op` on `dtype`. Throws if it has none. */
export function operatorOf(call: string, op: ReduceOp, dtype: DType): number {
  if (typeof op !== 'string' || !Object.hasOwn(operators.float, op)) {
    throw invalid(call, `one of ${Object.keys(operators.float).join(', ')} for "op"`, op);
  }
  const { kind } = dtypes[dtype];
  const operator = operators[kind][op];
  if (operator !== undefined && dtype !== 'int16' && dtype !== 'uint16') return operator;
  throw cudaError(
    'CU_WRONG_DTYPE',
    `${call} cannot take the ${op} of ${dtype}, which NCCL does not have.`,
    kind === 'complex'
      ? 'Use allGather, and reduce its result.'
      : `Convert first, with x.astype('${op === 'mean' ? 'float64' : 'int32'}').`,
  );
}
