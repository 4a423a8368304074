// The operators on values: a row gives the PTX of one for each kind of type that has it.

import { bitsOf, instruction, operandText, registerOf, valueFrom, wrapped } from './instruction.ts';
import { traceError } from './trace.ts';
import { isHalf, isInteger, type ScalarType, scalarTypes, type TypeInfo } from './types.ts';
import { type AnyValue, Value } from './value.ts';

/** `$` stands for the type's suffix, and `#` for that of its bits. */
type Row = Partial<Record<TypeInfo['kind'], string>>;

const integers = (opcode: string): Row => ({ int: opcode, uint: opcode });
const numbers = (integer: string, float = integer): Row => ({ ...integers(integer), float });
const logic = (name: string): Row => ({ ...integers(`${name}.#`), bool: `${name}.pred` });

// With a rounding mode named, the driver never fuses a product with a sum, so every device gives the same bits.
const operators = {
  add: numbers('add.$', 'add.rn.$'),
  sub: numbers('sub.$', 'sub.rn.$'),
  mul: numbers('mul.lo.$', 'mul.rn.$'),
  mulAdd: numbers('mad.lo.$', 'fma.rn.$'),
  mulHigh: integers('mul.hi.$'),
  div: numbers('div.$', 'div.rn.$'),
  rem: integers('rem.$'),
  min: numbers('min.$'),
  max: numbers('max.$'),
  neg: { int: 'neg.$', float: 'neg.$' },
  abs: { int: 'abs.$', uint: 'mov.#', float: 'abs.$' },
  and: logic('and'),
  or: logic('or'),
  xor: logic('xor'),
  not: logic('not'),
  sqrt: { float: 'sqrt.rn.$' },
  floor: { float: 'cvt.rmi.$.$' },
  ceil: { float: 'cvt.rpi.$.$' },
  trunc: { float: 'cvt.rzi.$.$' },
  round: { float: 'cvt.rni.$.$' },
} satisfies Record<string, Row>;

/** Applies an operator to a value and to more operands of its type. */
export function operate(name: keyof typeof operators, first: Value, ...others: unknown[]): AnyValue {
  const { type } = first;
  const { kind, arithmetic, bytes } = scalarTypes[type];
  registerOf(name, first);
  const opcode = (operators[name] as Row)[kind];
  if (!opcode || (name === 'mulHigh' && bytes < 4)) throw noOperator(name, type);
  if (isHalf(type)) return operate(name, first.to('float32'), ...widened(name, type, others)).to(type);
  const texts = others.map((other) => operandText(name, type, other));
  return wrapped(instruction(type, opcode.replaceAll('$', arithmetic).replace('#', bitsOf(type)), first, ...texts));
}

/** Compares a value with an operand of its type. Only `ne` holds for a NaN. */
export function compare(name: 'eq' | 'ne' | 'lt' | 'le' | 'gt' | 'ge', a: Value, b: unknown): Value<'bool'> {
  const { type } = a;
  const { kind, arithmetic } = scalarTypes[type];
  registerOf(name, a);
  if (isHalf(type)) return compare(name, a.to('float32'), valueFrom(name, type, b).to('float32'));
  if (kind === 'bool') return compare(name, a.to('uint32'), valueFrom(name, type, b).to('uint32'));
  const test = name === 'ne' && kind === 'float' ? 'neu' : name;
  return instruction('bool', `setp.${test}.${arithmetic}`, a, operandText(name, type, b));
}

/** Shifts by a count of any integer type. A count past the width shifts every bit out. */
export function shift(name: 'shl' | 'shr', value: Value, count: unknown): AnyValue {
  const { type } = value;
  registerOf(name, value);
  if (!isInteger(type)) throw noOperator(name, type);
  const amount = count instanceof Value && isInteger(count.type) ? narrowCount(count) : count;
  const suffix = name === 'shl' ? bitsOf(type) : scalarTypes[type].arithmetic;
  return wrapped(instruction(type, `${name}.${suffix}`, value, operandText(name, 'uint32', amount)));
}

/** Counts the bits that are set, or the zeros before the highest. */
export function countBits(name: 'popCount' | 'leadingZeros', value: Value): Value<'uint32'> {
  const { type } = value;
  registerOf(name, value);
  if (!isInteger(type) || scalarTypes[type].bytes < 4) throw noOperator(name, type);
  return instruction('uint32', `${name === 'popCount' ? 'popc' : 'clz'}.${bitsOf(type)}`, value);
}

/** Chooses between two operands of `type`. */
export function choose(type: ScalarType, condition: unknown, ifTrue: unknown, ifFalse: unknown): AnyValue {
  const test: Value<'bool'> = valueFrom('select', 'bool', condition);
  const [a, b] = [operandText('select', type, ifTrue), operandText('select', type, ifFalse)];
  if (type !== 'bool') return instruction(type, `selp.${scalarTypes[type].register}`, a, b, test);
  return instruction(type, 'and.pred', test, a).or(instruction(type, 'and.pred', test.not(), b));
}

/** The error for an operator that a type does not have. */
export function noOperator(name: string, type: ScalarType): Error {
  return traceError(`A value of type ${type} has no ${name}().`, 'Convert it first, with value.to(type).');
}

function widened(call: string, type: ScalarType, operands: readonly unknown[]): Value<'float32'>[] {
  return operands.map((operand) => valueFrom(call, type, operand).to('float32'));
}

function narrowCount(count: Value): Value<'uint32'> {
  return (scalarTypes[count.type].bytes === 8 ? count.to('uint64').min(64) : count).to('uint32');
}
