// Questions about dtypes, which the host answers.

import { checkDType, cudaError, type DType, dtypes, floatFormats, invalid, isInteger, rangeOf } from '@cu/base';
import type { FloatType, IntegerType } from '@cu/kernel';
import { checkNoExtra } from '../../core/arguments.ts';
import { type Item, partType } from '../../core/dtype.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { promote } from '../../core/promotion.ts';
import { type Operand, typeOfItem } from './operand.ts';

/** The limits of a floating-point type. */
export interface FloatInfo {
  /** The real type that is described: for a complex type, that of its parts. */
  readonly dtype: FloatType;
  readonly bits: number;
  /** The distance from 1 to the next greater number. */
  readonly eps: number;
  /** The least and the greatest finite numbers. */
  readonly min: number;
  readonly max: number;
  /** The least positive number that has full precision. */
  readonly smallestNormal: number;
}

/** The limits of an integer type. Those of 64 bits are bigints. */
export interface IntegerInfo<D extends IntegerType = IntegerType> {
  readonly dtype: D;
  readonly bits: number;
  readonly min: Item<D>;
  readonly max: Item<D>;
}

const kinds = {
  'signed integer': ['int'],
  'unsigned integer': ['uint'],
  integral: ['int', 'uint'],
  'real floating': ['float'],
  'complex floating': ['complex'],
  numeric: ['int', 'uint', 'float', 'complex'],
};

/** A group of dtypes, as the array API standard names it, or one dtype. */
export type DTypeKind = keyof typeof kinds | DType;

function dtypeFrom(call: string, given: unknown): DType {
  if (isNDArray(given)) return given.dtype;
  checkDType(call, given);
  return given;
}

/** The limits of a floating-point or complex dtype, or of an array's. */
export function finfo(type: DType | NDArray, ...extra: []): FloatInfo {
  const call = 'cu.finfo';
  checkNoExtra(call, extra);
  const dtype = partType(dtypeFrom(call, type)) as FloatType;
  if (dtypes[dtype].kind !== 'float') {
    throw cudaError('CU_WRONG_DTYPE', `${call} is not defined for ${dtype}.`, 'For integers, use cu.iinfo.');
  }
  const { fractionBits, bias } = floatFormats[dtype];
  const eps = 2 ** -fractionBits;
  const max = (2 - eps) * 2 ** bias;
  return { dtype, bits: 8 * dtypes[dtype].bytes, eps, min: -max, max, smallestNormal: 2 ** (1 - bias) };
}

/** The limits of an integer dtype, or of an array's. */
export function iinfo<D extends IntegerType>(type: D | NDArray<D>, ...extra: []): IntegerInfo<D> {
  const call = 'cu.iinfo';
  checkNoExtra(call, extra);
  const dtype = dtypeFrom(call, type) as D;
  if (!isInteger(dtype)) {
    throw cudaError('CU_WRONG_DTYPE', `${call} is not defined for ${dtype}.`, 'For floats, use cu.finfo.');
  }
  const bits = 8 * dtypes[dtype].bytes;
  const [least, end] = rangeOf(dtype);
  const [min, max] = bits === 64 ? [BigInt(least), BigInt(end) - 1n] : [least, end - 1];
  return { dtype, bits, min: min as Item<D>, max: max as Item<D> };
}

/** Whether a dtype, or an array's, is of a kind, or of any in a list. */
export function isDType(type: DType | NDArray, kind: DTypeKind | readonly DTypeKind[], ...extra: []): boolean {
  const call = 'cu.isDType';
  checkNoExtra(call, extra);
  const dtype = dtypeFrom(call, type);
  const answers = [kind].flat().map((each) => {
    if (typeof each === 'string' && Object.hasOwn(dtypes, each)) return each === dtype;
    if (typeof each === 'string' && Object.hasOwn(kinds, each)) {
      return kinds[each as keyof typeof kinds].includes(dtypes[dtype].kind);
    }
    throw invalid(call, `a dtype, or one of the kinds '${Object.keys(kinds).join("', '")}'`, each);
  });
  return answers.includes(true);
}

/** Whether `from` promotes to `to`, which NumPy calls a safe cast. */
export function canCast(from: DType | NDArray, to: DType, ...extra: []): boolean {
  const call = 'cu.canCast';
  checkNoExtra(call, extra);
  checkDType(call, to);
  return promote(dtypeFrom(call, from), to) === to;
}

/** The dtype that these dtypes, arrays and host items promote to. */
export function resultType(...operands: readonly (DType | Operand)[]): DType {
  const call = 'cu.resultType';
  if (operands.length === 0) throw invalid(call, 'one or more dtypes, arrays or host items', undefined);
  return promote(...operands.map((operand) => typeOfItem(operand) ?? dtypeFrom(call, operand)));
}
