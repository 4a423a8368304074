// The operators on values: each has an opcode for every kind of type that has it. The 16-bit floats go through float32,
// and bfloat16 is rounded by its bits on devices before sm_80, which have no instruction for that.

import { isHalf } from '@cu/base';
import {
  bitsOf,
  emit,
  emitMove,
  operandText,
  type Register,
  registerFrom,
  registerOf,
  wrapNarrow,
} from './instruction.ts';
import { traceError, tracing } from './trace.ts';
import { type ScalarType, scalarTypes, type TypeInfo } from './types.ts';

/** `$` stands for the type's suffix, and `#` for that of its bits. */
type Opcodes = Partial<Record<TypeInfo['kind'], string>>;

const integers = (opcode: string): Opcodes => ({ int: opcode, uint: opcode });
const numbers = (integer: string, float = integer): Opcodes => ({ ...integers(integer), float });
const logic = (name: string): Opcodes => ({ ...integers(`${name}.#`), bool: `${name}.pred` });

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
} satisfies Record<string, Opcodes>;

/** Applies an operator to a value and to more operands of its type. */
export function operate(name: keyof typeof operators, first: Register, ...others: unknown[]): Register {
  const { type } = first;
  const { kind, arithmetic, bytes } = scalarTypes[type];
  registerOf(name, first);
  const opcode = (operators[name] as Opcodes)[kind];
  if (!opcode || (name === 'mulHigh' && bytes < 4)) throw noOperator(name, type);
  if (isHalf(type)) {
    const operands = [widenHalf(first), ...others.map((other) => widenHalf(registerFrom(name, type, other)))] as const;
    return roundToHalf(type, operate(name, ...operands));
  }
  const texts = others.map((other) => operandText(name, type, other));
  return wrapNarrow(emit(type, opcode.replaceAll('$', arithmetic).replace('#', bitsOf(type)), first, ...texts));
}

/** Compares a value with an operand of its type. Only `ne` holds for a NaN. */
export function compare(name: 'eq' | 'ne' | 'lt' | 'le' | 'gt' | 'ge', a: Register, b: unknown): Register<'bool'> {
  const { type } = a;
  const { kind, arithmetic } = scalarTypes[type];
  registerOf(name, a);
  if (isHalf(type)) return compare(name, widenHalf(a), widenHalf(registerFrom(name, type, b)));
  if (kind === 'bool')
    return compare(name, choose('uint32', a, 1, 0), choose('uint32', registerFrom(name, type, b), 1, 0));
  const test = name === 'ne' && kind === 'float' ? 'neu' : name;
  return emit('bool', `setp.${test}.${arithmetic}`, a, operandText(name, type, b));
}

/** Chooses between two operands of `type`. */
export function choose(type: ScalarType, condition: unknown, ifTrue: unknown, ifFalse: unknown): Register {
  const test = registerFrom('select', 'bool', condition);
  const [a, b] = [operandText('select', type, ifTrue), operandText('select', type, ifFalse)];
  if (type !== 'bool') return emit(type, `selp.${scalarTypes[type].register}`, a, b, test);
  return operate('or', emit(type, 'and.pred', test, a), emit(type, 'and.pred', operate('not', test), b));
}

/** The error for an operator that a type does not have. */
export function noOperator(name: string, type: ScalarType): Error {
  return traceError(`A value of type ${type} has no ${name}().`, 'Convert it first, with value.to(type).');
}

/** A 16-bit float as a float32, which is exact. */
export function widenHalf(half: Register): Register<'float32'> {
  if (half.type === 'float16') return emit('float32', 'cvt.f32.f16', half);
  return emitMove('float32', emit('uint32', 'shl.b32', emit('uint32', 'cvt.u32.u16', half), '16'));
}

/** The 16-bit float that is nearest to a float32, or the even one of two. */
export function roundToHalf(type: 'float16' | 'bfloat16', value: Register): Register {
  if (type === 'float16') return emit(type, 'cvt.rn.f16.f32', value);
  return tracing('to').withShortcut('cvt.rn.bf16.f32', registerOf('to', value), () => roundByBits(value));
}

function roundByBits(value: Register): Register {
  const word = (opcode: string, ...operands: (Register | string)[]) => emit('uint32', opcode, ...operands);
  const bits = emitMove('uint32', value);
  const biased = word('add.u32', bits, `${0x7fff}`);
  const lastKeptBit = word('and.b32', word('shr.u32', bits, '16'), '1');
  const nearest = word('shr.u32', word('add.u32', biased, lastKeptBit), '16');
  const isNan = emit('bool', 'setp.neu.f32', value, value);
  return emit('bfloat16', 'cvt.u16.u32', word('selp.b32', `${0x7fff}`, nearest, isNan));
}
