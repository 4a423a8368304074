// The operators on values: each has an opcode for every kind of type that has it.

import { divideByConstant } from './division.ts';
import { operateOnHalves, widenHalf } from './halves.ts';
import { bitsOf, emit, operandText, type Register, registerFrom, registerOf, wrapNarrow } from './instruction.ts';
import { operateOnPairs } from './packed.ts';
import { traceError, tracing } from './trace.ts';
import { isHalf, isPacked, type TypeInfo, type ValueType, valueTypes } from './types.ts';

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

/** The low bits of their results depend only on the low bits of their operands, so a chain of them is wrapped once. */
const modular = new Set<keyof typeof operators>(['add', 'sub', 'mul', 'mulAdd']);

const ofPairs = new Set<keyof typeof operators>(['add', 'sub', 'mul', 'mulAdd', 'div', 'min', 'max', 'neg', 'abs']);

/** Applies an operator to a value and to more operands of its type. */
export function operate(name: keyof typeof operators, first: Register, ...others: unknown[]): Register {
  const { type } = first;
  const { kind, arithmetic, bytes } = valueTypes[type];
  registerOf(name, first);
  const opcode = (operators[name] as Opcodes)[kind === 'packed' && ofPairs.has(name) ? 'float' : kind];
  if (!opcode || (name === 'mulHigh' && bytes < 4)) throw noOperator(name, type);
  if (isHalf(type) || isPacked(type)) {
    const operands = [first, ...others.map((other) => registerFrom(name, type, other))];
    return (isPacked(type) ? operateOnPairs : operateOnHalves)(name, operands, (part, ...rest) =>
      operate(name, part as Register, ...rest),
    );
  }
  if ((name === 'min' || name === 'max') && arithmetic === 's32') {
    // For sm_90 and sm_100, NVIDIA's compiler can drop the sign of `-x` as it joins two `min.s32` into one instruction. It
    // joins comparisons too, but rightly.
    const other = registerFrom(name, type, others[0]);
    return choose(type, compare(name === 'min' ? 'lt' : 'gt', first, other), first, other);
  }
  const { unwrapped } = tracing(name);
  const texts = [first, ...others]
    .map((operand) => operandText(name, type, operand))
    .map((text) => (modular.has(name) && unwrapped.get(text)) || text);
  const [divisor] = others;
  if ((name === 'div' || name === 'rem') && kind !== 'float' && bytes >= 4 && isPositiveConstant(divisor)) {
    return divideByConstant(name, first, BigInt(divisor));
  }
  return wrapNarrow(emit(type, opcode.replaceAll('$', arithmetic).replace('#', bitsOf(type)), ...texts));
}

function isPositiveConstant(operand: unknown): operand is number | bigint {
  return (typeof operand === 'number' || typeof operand === 'bigint') && operand > 0;
}

/** Compares a value with an operand of its type. Only `ne` holds for a NaN. */
export function compare(name: 'eq' | 'ne' | 'lt' | 'le' | 'gt' | 'ge', a: Register, b: unknown): Register<'bool'> {
  const { type } = a;
  const { kind, arithmetic } = valueTypes[type];
  registerOf(name, a);
  if (isPacked(type)) throw noOperator(name, type);
  if (type === 'bfloat16') return compare(name, widenHalf(a), widenHalf(registerFrom(name, type, b)));
  if (kind === 'bool')
    return compare(name, choose('uint32', a, 1, 0), choose('uint32', registerFrom(name, type, b), 1, 0));
  const test = name === 'ne' && kind === 'float' ? 'neu' : name;
  return emit('bool', `setp.${test}.${arithmetic}`, a, operandText(name, type, b));
}

/** The lesser or the greater of two floats, or a NaN if either is one. Of two zeros, -0 is the lesser. */
export function extremeOrNaN(name: 'min' | 'max', a: Register, b: Register): Register {
  const { type } = a;
  const bySelection = (): Register => {
    const [x, y] = (type === 'bfloat16' ? [a, b].map(widenHalf) : [a, b]) as [Register, Register];
    const hasNaN = emit('bool', `setp.nan.${valueTypes[x.type].arithmetic}`, x, y);
    return choose(type, hasNaN, Number.NaN, operate(name, a, b));
  };
  if (type === 'float64') return bySelection();
  return tracing(name).byArchitecture(bySelection, () =>
    emit(type, `${name}.NaN.${valueTypes[type].arithmetic}`, a, b),
  );
}

/** Chooses between two operands of `type`. */
export function choose(type: ValueType, condition: unknown, ifTrue: unknown, ifFalse: unknown): Register {
  const test = registerFrom('select', 'bool', condition);
  const [a, b] = [operandText('select', type, ifTrue), operandText('select', type, ifFalse)];
  if (type !== 'bool') return emit(type, `selp.${valueTypes[type].register}`, a, b, test);
  return operate('or', emit(type, 'and.pred', test, a), emit(type, 'and.pred', operate('not', test), b));
}

/** The error for an operator that a type does not have. */
export function noOperator(name: string, type: ValueType): Error {
  const remedy = isPacked(type)
    ? 'Take its halves first, with value.unpack().'
    : 'Convert it first, with value.to(type).';
  return traceError(`A value of type ${type} has no ${name}().`, remedy);
}
