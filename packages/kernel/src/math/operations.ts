// The operations on floats that are more than a row of operators.ts. The 16-bit floats go through float32.

import { instruction, registerOf, valueFrom } from '../instruction.ts';
import { noOperator } from '../operators.ts';
import { isHalf, scalarTypes, unsignedOf } from '../types.ts';
import type { AnyValue, Value } from '../value.ts';
import { callLibrary } from './library.ts';

const classes = { isNaN: 'notanumber', isInf: 'infinite', isFinite: 'finite' };

/** Applies a function of functions.cu to a float, and to more operands of its type. */
export function evaluate(name: string, first: Value, ...others: unknown[]): AnyValue {
  const x = widened(name, first);
  const rest = others.map((other) => widened(name, valueFrom(name, first.type, other)));
  return callLibrary(name, x.type, x, ...rest).to(first.type);
}

/** `value * 2 ** exponent` */
export function ldexp(value: Value, exponent: unknown): AnyValue {
  const x = widened('ldexp', value);
  return callLibrary('ldexp', x.type, x, valueFrom('ldexp', 'int32', exponent)).to(value.type);
}

/** The fraction and the exponent of a float. */
export function frexp(value: Value): [AnyValue, Value<'int32'>] {
  const x = widened('frexp', value);
  return [callLibrary('fraction', x.type, x).to(value.type), callLibrary('exponent', 'int32', x)];
}

/** By bits, since a conversion would lose the sign of a NaN. */
export function copySign(value: Value, sign: unknown): AnyValue {
  const { type } = value;
  checkFloat('copySign', value);
  const bitsOf = (float: Value): AnyValue => float.bitsAs(unsignedOf(type));
  const signBit = 1n << BigInt(8 * scalarTypes[type].bytes - 1);
  const magnitude = bitsOf(value).and(signBit - 1n);
  return magnitude.or(bitsOf(valueFrom('copySign', type, sign)).and(signBit)).bitsAs(type as 'float32');
}

/** Whether a float is of a class. */
export function classify(name: keyof typeof classes, value: Value): Value<'bool'> {
  const x = widened(name, value);
  return instruction('bool', `testp.${classes[name]}.${scalarTypes[x.type].arithmetic}`, x);
}

function widened(call: string, value: Value): Value {
  checkFloat(call, value);
  return isHalf(value.type) ? value.to('float32') : value;
}

function checkFloat(call: string, value: Value): void {
  registerOf(call, value);
  if (scalarTypes[value.type].kind !== 'float') throw noOperator(call, value.type);
}
