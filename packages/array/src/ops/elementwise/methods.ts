// The elementwise operations as methods and functions. Their types and their documentation are in signatures.ts.

import { checkDType, checkOptions, invalid } from '@cu/base';
import type { FloatType } from '@cu/kernel';
import { checkNoExtra } from '../../core/arguments.ts';
import type { DType } from '../../core/dtype.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { powerOperator } from './exponent.ts';
import type { Alike, Plain } from '../generic-floats.ts';
import * as irregular from './special.ts';
import type { Operand, OutOptions, TypeOf } from './operand.ts';
import { type Operator, operator } from './operate.ts';
import { fromRow, type Row } from './spec.ts';
import type { Result } from './rules.ts';
import type { AssignOptions, Elementwise } from './signatures.ts';
import { binaryRows, unaryRows } from './table.ts';
import { cast, type Operation } from '../../codegen/expression.ts';

type Method = (this: NDArray, ...args: never[]) => unknown;

function unary(operation: Operation): Method {
  const apply = operator(operation);
  return function (options?: OutOptions) {
    return apply([this], options);
  };
}

function binary(operation: Operation): Method {
  const apply = operator(operation);
  return function (other: unknown, options?: OutOptions) {
    return apply([this, other], options);
  };
}

function fromRows<Name extends string>(rows: Record<Name, Row>, method: typeof unary): Record<Name, Method> {
  const entries = Object.entries<Row>(rows).map(([name, row]) => [name, method(fromRow(`array.${name}`, row))]);
  return Object.fromEntries(entries);
}

/** For each dtype, what converts its operand to that, whatever is lost. */
function converters(name: string, isAssignment = false): (dtype: DType) => Operator {
  const made: Partial<Record<DType, Operator>> = {};
  return (dtype) => (made[dtype] ??= operator({ name, isAssignment, build: (x) => [cast(x, dtype)] }));
}

const [astype, copy, assign, fill] = [
  converters('array.astype'),
  converters('array.copy'),
  converters('array.assign', true),
  converters('array.fill'),
];
const [pow, rpow] = [powerOperator('array.pow'), powerOperator('array.rpow')];
const assignWhere = operator(irregular.assignWhere);
const [clipBoth, clipBelow, clipAbove] = [
  operator(irregular.clipping('maximum', 'minimum')),
  operator(irregular.clipping('maximum')),
  operator(irregular.clipping('minimum')),
];

/** The methods of `Elementwise`. A stand-in of `fuse` has them too. */
export const elementwiseMethods: Record<keyof Elementwise<DType>, Method> = {
  ...fromRows(unaryRows, unary),
  ...fromRows(binaryRows, binary),
  pow(exponent: unknown, options?: OutOptions) {
    return pow([this, exponent], options);
  },
  rpow(base: unknown, options?: OutOptions) {
    return rpow([base, this], options);
  },
  rsub: binary(irregular.reflected(fromRow('array.rsub', binaryRows.sub))),
  rdiv: binary(irregular.reflected(fromRow('array.rdiv', binaryRows.div))),
  eq: binary(irregular.comparison('eq')),
  ne: binary(irregular.comparison('ne')),
  lt: binary(irregular.comparison('lt')),
  le: binary(irregular.comparison('le')),
  gt: binary(irregular.comparison('gt')),
  ge: binary(irregular.comparison('ge')),
  ldexp: binary(irregular.ldexp),

  clip(min: unknown, max: unknown, options?: OutOptions) {
    const [hasMin, hasMax] = [min !== null && min !== undefined, max !== null && max !== undefined];
    if (hasMin) return hasMax ? clipBoth([this, min, max], options) : clipBelow([this, min], options);
    return hasMax ? clipAbove([this, max], options) : this.copy(options);
  },

  astype(dtype: DType, options?: OutOptions) {
    checkDType('array.astype', dtype);
    return astype(dtype)([this], options);
  },

  copy(options?: OutOptions) {
    return copy(this.dtype)([this], options);
  },

  assign(value: unknown, options?: AssignOptions) {
    checkOptions('array.assign', options, ['where', 'stream']);
    const target = { out: this, stream: options?.stream };
    const mask = options?.where;
    return mask === undefined ? assign(this.dtype)([value], target) : assignWhere([this, value, mask], target);
  },

  fill(value: unknown, options?: AssignOptions) {
    checkOptions('array.fill', options, ['stream']);
    if (isNDArray(value)) throw invalid('array.fill', 'a host item', `${value}`, 'For an array, use assign().');
    return fill(this.dtype)([value], { out: this, stream: options?.stream });
  },
};

const [choose, pair] = [operator(irregular.where), operator(irregular.complex)];

/** `a` where `condition` is other than 0, and `b` elsewhere. All three broadcast. */
export function where<F extends FloatType>(condition: Operand, a: NDArray<F>, b: Alike<F>, options?: Plain): NDArray<F>;
export function where<F extends FloatType>(condition: Operand, a: number, b: NDArray<F>, options?: Plain): NDArray<F>;
export function where<A extends Operand, B extends Operand, O extends DType = Result<'common', TypeOf<A>, TypeOf<B>>>(
  condition: Operand,
  a: A,
  b: B,
  options?: OutOptions<NDArray<O>>,
): NDArray<NoInfer<O>>;
export function where(
  condition: Operand,
  a: Operand,
  b: Operand,
  options?: OutOptions<unknown>,
  ...extra: []
): NDArray {
  checkNoExtra('cu.where', extra);
  return choose([condition, a, b], options) as NDArray;
}

/** The complex numbers with these real and imaginary parts. */
export function complex<
  A extends Operand,
  B extends Operand,
  O extends DType = Result<'complex', TypeOf<A>, TypeOf<B>>,
>(re: A, im: B, options?: OutOptions<NDArray<O>>, ...extra: []): NDArray<NoInfer<O>> {
  checkNoExtra('cu.complex', extra);
  return pair([re, im], options) as NDArray<O>;
}
