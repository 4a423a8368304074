// The elementwise operations as methods and functions. Their types and their documentation are in signatures.ts.

import { checkDType, checkOptions, type DType, invalid } from '@cu/base';
import type { FloatType } from '@cu/kernel';
import { cast, type Operation } from '../../codegen/expression.ts';
import { checkNoExtra } from '../../core/arguments.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import type { Alike, Plain } from '../generic-floats.ts';
import { powerOperator } from './exponent.ts';
import type { Operand, OutOptions, TypeOf } from './operand.ts';
import { type Operator, operator } from './operate.ts';
import type { Result } from './rules.ts';
import type { AssignOptions, Elementwise } from './signatures.ts';
import { fromSpec, type OperationSpec } from './spec.ts';
import * as special from './special.ts';
import { binarySpecs, unarySpecs } from './table.ts';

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

function fromSpecs<Name extends string>(
  specs: Record<Name, OperationSpec>,
  method: typeof unary,
): Record<Name, Method> {
  const entries = Object.entries<OperationSpec>(specs).map(([name, spec]) => [
    name,
    method(fromSpec(`array.${name}`, spec)),
  ]);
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
const assignWhere = operator(special.assignWhere);
const [clipBoth, clipBelow, clipAbove] = [
  operator(special.clipping('maximum', 'minimum')),
  operator(special.clipping('maximum')),
  operator(special.clipping('minimum')),
];

/** The methods of `Elementwise`. */
export const elementwiseMethods: Record<keyof Elementwise<DType>, Method> = {
  ...fromSpecs(unarySpecs, unary),
  ...fromSpecs(binarySpecs, binary),
  pow(exponent: unknown, options?: OutOptions) {
    return pow([this, exponent], options);
  },
  rpow(base: unknown, options?: OutOptions) {
    return rpow([base, this], options);
  },
  rsub: binary(special.reflected(fromSpec('array.rsub', binarySpecs.sub))),
  rdiv: binary(special.reflected(fromSpec('array.rdiv', binarySpecs.div))),
  eq: binary(special.comparison('eq')),
  ne: binary(special.comparison('ne')),
  lt: binary(special.comparison('lt')),
  le: binary(special.comparison('le')),
  gt: binary(special.comparison('gt')),
  ge: binary(special.comparison('ge')),
  ldexp: binary(special.ldexp),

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

const [choose, pair] = [operator(special.where), operator(special.complex)];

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
