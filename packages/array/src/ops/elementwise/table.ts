// The operations that convert all their operands to one dtype. Those that do more are in special.ts.

import { constant } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import {
  addElements,
  conjugateElement,
  isNaNElement,
  maxElements,
  minElements,
  mulElements,
  subElements,
} from '../../codegen/arithmetic.ts';
import * as complex from '../../codegen/complex.ts';
import { floatQuotient } from '../../codegen/division.ts';
import { type ComplexValue, type Element, mapParts } from '../../codegen/element.ts';
import { floatDivmod, integerDivmod, modf, realSign, truncatedDivision } from '../../codegen/real.ts';
import { sCurve } from '../../codegen/s-curves.ts';
import * as trigonometry from '../../codegen/trigonometry.ts';
import { copySign, logAddExp, nextAfter, signBit } from './floats.ts';
import type { OperationSpec } from './spec.ts';

const same = (a: Element): Element => a;
const zeroLike = (a: AnyValue): AnyValue => constant(a.type, a.type === 'bool' ? false : 0);
const oneLike = (a: AnyValue): AnyValue => constant(a.type, 1);

type Elementary = 'exp' | 'exp2' | 'expm1' | 'log' | 'log2' | 'log10' | 'log1p' | 'sqrt';
type Trigonometric = `${'' | 'a'}${'sin' | 'cos' | 'tan'}${'' | 'h'}`;

function analytic(name: Elementary | Trigonometric, ofComplex: (z: ComplexValue) => ComplexValue): OperationSpec {
  return { rule: 'inexact', float: (a) => a[name](), complex: ofComplex };
}

function rounding(name: 'ceil' | 'floor' | 'trunc' | 'round'): OperationSpec {
  return { rule: 'common', bool: same, integer: same, float: (a) => a[name]() };
}

function logical(name: 'and' | 'or' | 'xor' | 'not'): OperationSpec {
  return { rule: 'truth', bool: (a, b) => a[name](b) };
}

function bitwise(name: 'and' | 'or' | 'xor' | 'not'): OperationSpec {
  return { rule: 'common', bool: (a, b) => a[name](b), integer: (a, b) => a[name](b) };
}

/** The operations of two operands, by the name of the method. */
export const binarySpecs = {
  add: { rule: 'common', any: addElements, takesHalves: true, takesPairs: true },
  sub: {
    rule: 'common',
    number: subElements,
    takesHalves: true,
    takesPairs: true,
    remedy: 'Use logicalXor(), or convert with astype().',
  },
  mul: { rule: 'common', any: mulElements, takesHalves: true, takesPairs: true },
  div: { rule: 'quotient', float: floatQuotient, complex: complex.div, takesHalves: true },
  floorDiv: { rule: 'numeric', integer: (a, b) => integerDivmod(a, b)[0], float: (a, b) => floatDivmod(a, b)[0] },
  mod: { rule: 'numeric', integer: (a, b) => integerDivmod(a, b)[1], float: (a, b) => floatDivmod(a, b)[1] },
  fmod: { rule: 'numeric', integer: (a, b) => truncatedDivision(a, b)[1], float: (a, b) => a.fmod(b) },
  minimum: { rule: 'common', any: minElements, takesHalves: true },
  maximum: { rule: 'common', any: maxElements, takesHalves: true },
  atan2: { rule: 'inexact', float: (a, b) => a.atan2(b) },
  hypot: { rule: 'inexact', float: (a, b) => a.hypot(b) },
  logAddExp: { rule: 'inexact', float: logAddExp },
  copySign: { rule: 'inexact', float: copySign, takesHalves: true },
  nextAfter: { rule: 'inexact', float: nextAfter, takesHalves: true },

  logicalAnd: logical('and'),
  logicalOr: logical('or'),
  logicalXor: logical('xor'),
  bitwiseAnd: bitwise('and'),
  bitwiseOr: bitwise('or'),
  bitwiseXor: bitwise('xor'),
  leftShift: { rule: 'numeric', integer: (a, b) => a.shl(b) },
  rightShift: { rule: 'numeric', integer: (a, b) => a.shr(b) },
} satisfies Record<string, OperationSpec>;

/** The operations of one operand, by the name of the method. */
export const unarySpecs = {
  neg: {
    rule: 'common',
    number: (a) => mapParts(a, (part) => part.neg()),
    takesHalves: true,
    remedy: 'Use logicalNot().',
  },
  positive: { rule: 'common', number: same, takesHalves: true, remedy: 'Use copy().' },
  abs: {
    rule: 'common',
    results: ['part'],
    bool: same,
    integer: (a) => a.abs(),
    float: (a) => a.abs(),
    complex: complex.abs,
    takesHalves: true,
  },
  sign: { rule: 'common', integer: realSign, float: realSign, complex: complex.sign },
  square: { rule: 'numeric', number: (a) => mulElements(a, a), takesHalves: true, takesPairs: true },
  reciprocal: {
    rule: 'numeric',
    integer: (a) => truncatedDivision(oneLike(a), a)[0],
    float: (a) => oneLike(a).div(a),
    complex: complex.reciprocal,
  },

  logicalNot: logical('not'),
  bitwiseNot: bitwise('not'),

  ceil: rounding('ceil'),
  floor: rounding('floor'),
  trunc: rounding('trunc'),
  round: { ...rounding('round'), rule: 'rounded', complex: (z) => mapParts(z, (part) => part.round()) },
  frexp: { rule: 'inexact', results: ['same', 'int32'], float: (a) => a.frexp() },
  modf: { rule: 'inexact', results: ['same', 'same'], float: modf },

  exp: { ...analytic('exp', complex.exp), takesHalves: true },
  exp2: analytic('exp2', (z) => complex.exp(complex.scale(z, Math.LN2))),
  expm1: analytic('expm1', complex.expm1),
  log: analytic('log', complex.log),
  log2: analytic('log2', (z) => complex.scale(complex.log(z), Math.LOG2E)),
  log10: analytic('log10', (z) => complex.scale(complex.log(z), Math.LOG10E)),
  log1p: analytic('log1p', complex.log1p),
  sqrt: analytic('sqrt', complex.sqrt),
  rsqrt: { rule: 'inexact', float: (a) => a.rsqrt(), remedy: 'Use sqrt().reciprocal().' },
  erf: { rule: 'inexact', float: (a) => sCurve('erf', a), takesHalves: true, remedy: 'Take real() or abs() first.' },
  sin: analytic('sin', trigonometry.sin),
  cos: analytic('cos', trigonometry.cos),
  tan: analytic('tan', trigonometry.tan),
  asin: analytic('asin', trigonometry.asin),
  acos: analytic('acos', trigonometry.acos),
  atan: analytic('atan', trigonometry.atan),
  sinh: analytic('sinh', trigonometry.sinh),
  cosh: analytic('cosh', trigonometry.cosh),
  tanh: { ...analytic('tanh', trigonometry.tanh), float: (a) => sCurve('tanh', a), takesHalves: true },
  asinh: analytic('asinh', trigonometry.asinh),
  acosh: analytic('acosh', trigonometry.acosh),
  atanh: analytic('atanh', trigonometry.atanh),

  signBit: { rule: 'inexact', results: ['bool'], float: signBit, takesHalves: true },
  isNaN: { rule: 'common', results: ['bool'], any: isNaNElement },
  isInf: {
    rule: 'common',
    results: ['bool'],
    any: () => constant('bool', false),
    float: (a) => a.isInf(),
    complex: ({ re, im }) => re.isInf().or(im.isInf()),
  },
  isFinite: {
    rule: 'common',
    results: ['bool'],
    any: () => constant('bool', true),
    float: (a) => a.isFinite(),
    complex: ({ re, im }) => re.isFinite().and(im.isFinite()),
  },

  real: { rule: 'common', results: ['part'], any: same, complex: ({ re }) => re },
  imag: { rule: 'common', results: ['part'], any: (a) => zeroLike(a as AnyValue), complex: ({ im }) => im },
  conj: { rule: 'numeric', number: conjugateElement },
  angle: {
    rule: 'angle',
    results: ['part'],
    float: (a) => zeroLike(a).atan2(a),
    complex: ({ re, im }) => im.atan2(re),
  },
} satisfies Record<string, OperationSpec>;
