/// <reference path="./ptx.d.ts" />
// The operations on floats that are more than one instruction. The 16-bit floats go through float32.

import { convert, reinterpret } from '../emit/conversion.ts';
import { emit, emitCall, type Register, registerFrom, registerOf } from '../emit/instruction.ts';
import { noOperator, operate } from '../emit/operators.ts';
import { type Trace, tracing } from '../emit/trace.ts';
import { isHalf, unsignedOf, type ValueType, valueTypes } from '../emit/types.ts';
import definitions from './functions.ptx';

const classes = { isNaN: 'notanumber', isInf: 'infinite', isFinite: 'finite' };

/** Applies a function of functions.cu to a float, and to more operands of its type. */
export function evaluate(name: string, first: Register, ...others: unknown[]): Register {
  const x = widened(name, first);
  if (name === 'exp' && isHalf(first.type)) return convert(roughExp(x, first.type === 'float16'), first.type);
  const rest = others.map((other) => widened(name, registerFrom(name, first.type, other)));
  return convert(callLibrary(name, x.type, x, ...rest), first.type);
}

/** `value * 2 ** exponent` */
export function ldexp(value: Register, exponent: unknown): Register {
  const x = widened('ldexp', value);
  return convert(callLibrary('ldexp', x.type, x, registerFrom('ldexp', 'int32', exponent)), value.type);
}

/** The fraction and the exponent of a float. */
export function frexp(value: Register): [Register, Register<'int32'>] {
  const x = widened('frexp', value);
  return [convert(callLibrary('fraction', x.type, x), value.type), callLibrary('exponent', 'int32', x)];
}

/** By bits, since a conversion would lose the sign of a NaN. */
export function copySign(value: Register, sign: unknown): Register {
  const { type } = value;
  checkFloat('copySign', value);
  const bitsOf = (float: Register): Register => reinterpret(float, unsignedOf(type));
  const signBit = 1n << BigInt(8 * valueTypes[type].bytes - 1);
  const magnitude = operate('and', bitsOf(value), signBit - 1n);
  const newSign = operate('and', bitsOf(registerFrom('copySign', type, sign)), signBit);
  return reinterpret(operate('or', magnitude, newSign), type);
}

/** Whether a float is of a class. */
export function classify(name: keyof typeof classes, value: Register): Register<'bool'> {
  const x = widened(name, value);
  return emit('bool', `testp.${classes[name]}.${valueTypes[x.type].arithmetic}`, x);
}

/** `e ** x` to 17 bits, in a quarter of the instructions. float16 has no use for results that are subnormal in float32. */
function roughExp(x: Register, mayFlush: boolean): Register {
  return emit('float32', `ex2.approx${mayFlush ? '.ftz' : ''}.f32`, operate('mul', x, Math.LOG2E));
}

function widened(call: string, value: Register): Register {
  checkFloat(call, value);
  return isHalf(value.type) ? convert(value, 'float32') : value;
}

function checkFloat(call: string, value: Register): void {
  registerOf(call, value);
  if (valueTypes[value.type].kind !== 'float') throw noOperator(call, value.type);
}

/** Calls the function `name` of functions.ptx for the type of its first argument. A kernel gets only what it reaches. */
function callLibrary<T extends ValueType>(name: string, type: T, ...args: [Register, ...Register[]]): Register<T> {
  const callee = `$__${name}_${args[0].type}`;
  include(tracing(name), callee);
  return emitCall(callee, type, args);
}

/** Adds a definition after those that it refers to. */
function include(trace: Trace, name: string): void {
  const definition = definitions[name];
  if (!definition || trace.prelude.has(name)) return;
  for (const reference of definition.references) include(trace, reference);
  trace.prelude.set(name, definition.text);
}
