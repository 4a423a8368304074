// The dtype that an operation computes in, and the dtype of its result.

import { type DType, isInteger } from '@cu/base';
import { type PartOf, partType } from '../../core/dtype.ts';
import { type AsDType, isWeak, type OperandType, type Promoted, promote } from '../../core/promotion.ts';

/** The least float that holds each integer. */
const floats = {
  bool: 'float16',
  int8: 'float16',
  uint8: 'float16',
  int16: 'float32',
  uint16: 'float32',
  int32: 'float64',
  uint32: 'float64',
  int64: 'float64',
  uint64: 'float64',
} as const;

type Exact = keyof typeof floats;

function isExact(dtype: DType): dtype is Exact {
  return dtype in floats;
}

/** The least float that holds each operand. */
function inexact(...types: OperandType[]): DType {
  const common = promote(...types);
  if (!isExact(common)) return common;
  return promote(...types.map((type) => floats[isWeak(type) ? common : (type as Exact)]));
}

/** From the types of the operands to the dtype that they are converted to. `Results` says the same of static types. */
export const rules = {
  /** Their promotion. */
  common: promote,
  /** The same, with bools as int8. */
  numeric: (...types) => (promote(...types) === 'bool' ? 'int8' : promote(...types)),
  /** The same, with bools as float16. */
  rounded: (...types) => (promote(...types) === 'bool' ? 'float16' : promote(...types)),
  /** The same, with integers as float64. */
  quotient: (...types) => (isExact(promote(...types)) ? 'float64' : promote(...types)),
  inexact,
  /** That of `atan2(0, x)`. */
  angle: (...types) => inexact(...types, 'int'),
  /** Each is tested for being other than 0. */
  truth: () => 'bool',
} satisfies Record<string, (...types: OperandType[]) => DType>;

/** From the dtype that is computed in to that of a result. */
export const outcomes = {
  same: (dtype) => dtype,
  bool: () => 'bool',
  int32: () => 'int32',
  part: partType,
} satisfies Record<string, (dtype: DType) => DType>;

/** Whether it is an integer dtype, signed or not. */
export function isIntegral(type: OperandType): type is DType {
  return !isWeak(type) && isInteger(type);
}

type FloatOf<D> = D extends Exact ? (typeof floats)[D] : D;
type RealOf<D> = D extends 'complex64' | 'complex128' ? PartOf<D> : D;
type Inexact<A, B, Common = Promoted<A, B>> = Common extends Exact
  ? Promoted<FloatOf<A extends DType ? A : Common>, FloatOf<B extends DType ? B : Common>>
  : Common;

interface Results<A, B, Common = Promoted<A, B>> {
  common: Common;
  numeric: Common extends 'bool' ? 'int8' : Common;
  rounded: Common extends 'bool' ? 'float16' : Common;
  quotient: Common extends Exact ? 'float64' : Common;
  inexact: Inexact<A, B>;
  bool: 'bool';
  part: RealOf<Common>;
  angle: RealOf<Inexact<A, 'int'>>;
  complex: Promoted<Common, 'complex64'>;
}

/** The ways in which a result's static type follows from its operands'. */
export type Rule = keyof Results<never, never>;

/** The dtype of the result of an operation with the rule `R`, for operands of types `A` and `B`. */
export type Result<R extends Rule, A, B = 'bool'> = R extends 'bool' ? R : AsDType<EachResult<R, A, B>>;

type EachResult<R extends Rule, A, B> = A extends OperandType
  ? B extends OperandType
    ? Results<A, B>[R]
    : never
  : never;
