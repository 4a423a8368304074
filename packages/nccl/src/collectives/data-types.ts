// NCCL's types and operators for each dtype.

import type { DType } from '@cu/array';
import { cudaError, type DTypeKind, dtypes, named } from '@cu/base';
import { NcclDataType, NcclRedOp } from '@cu/driver/internal';

/** How the ranks' values are combined. */
export type ReduceOp = 'sum' | 'prod' | 'min' | 'max' | 'mean';

/** NCCL's type for a dtype, and how many of those an element is. NCCL has no 16-bit integers, so those move as bytes. */
export function ncclTypeOf(dtype: DType): [type: number, count: number] {
  const part = isShort(dtype) ? (dtype.replace('16', '8') as DType) : dtypes[dtype].part;
  const name = `${part.charAt(0).toUpperCase()}${part.slice(1)}` as keyof typeof NcclDataType;
  return [NcclDataType[name], dtypes[dtype].bytes / dtypes[part].bytes];
}

const isShort = (dtype: DType): boolean => dtype === 'int16' || dtype === 'uint16';

const { Sum, Prod, Min, Max, Avg } = NcclRedOp;
const ofIntegers = { sum: Sum, prod: Prod, min: Min, max: Max };

/** What NCCL can do for each kind of dtype. The sum of booleans is "or", as in NumPy; its mean of integers would round. */
const operators: Readonly<Record<DTypeKind, Partial<Record<ReduceOp, number>>>> = {
  bool: { sum: Max, prod: Min, min: Min, max: Max },
  int: ofIntegers,
  uint: ofIntegers,
  float: { ...ofIntegers, mean: Avg },
  complex: { sum: Sum, mean: Avg },
};

/** NCCL's operator for `op` on `dtype`. Throws if it has none. */
export function operatorOf(call: string, op: ReduceOp, dtype: DType): number {
  named(call, operators.float, op, 'op');
  const { kind } = dtypes[dtype];
  const operator = operators[kind][op];
  if (operator !== undefined && !isShort(dtype)) return operator;
  throw cudaError(
    'CU_WRONG_DTYPE',
    `${call} cannot take the ${op} of ${dtype}, which NCCL does not have.`,
    kind === 'complex'
      ? 'Use allGather, and reduce its result.'
      : `Convert first, with x.astype('${op === 'mean' ? 'float64' : 'int32'}').`,
  );
}
