import type { Operation } from '../../codegen/operation.ts';
import { INTEGERS, type InstructionRow, row, SIGNED } from '../../codegen/row.ts';
import { knownNumber, narrow, type Type, typeNamed, U64, type Value } from '../../codegen/types.ts';
import {
  addWithCarry,
  divide64,
  multiplyHigh64,
  multiplyHighSigned,
  multiplyHighUnsigned,
  multiplyLow64,
} from '../../numbers/integers.ts';
import { eachHalf } from './doubles.ts';
import {
  add,
  eachWord,
  field,
  less,
  maximum,
  minimum,
  saturate,
  select,
  shiftLeft,
  subtract,
  toNumber,
  ZERO,
} from './words.ts';

const PAIRS = 'u16x2 s16x2';

/** The carry flag, as a register that PTX cannot name. */
const CARRY = {};

type Binary = (op: Operation, type: Type, a: Value, b: Value) => Value | string;

function binary(opcode: string, types: string, apply: Binary): InstructionRow {
  return row(opcode, types, 3, (op, type) => op.write(0, type, apply(op, type, op.read(1, type), op.read(2, type))));
}

/** A sum or a difference, with `.sat`, with `.cc`, and with the carry in that `addc`, `subc` and `madc` take. */
function sum(sign: '+' | '-', takesCarry: boolean): Binary {
  return (op, type, a, b) => {
    const setsCarry = op.flag('cc');
    if (type.name === 's32' && op.flag('sat')) return saturate(type, `${a.lo}${sign}${b.lo}`);
    if (!setsCarry && !takesCarry) return (sign === '+' ? add : subtract)(op, type, a, b);
    // As in the hardware, a difference adds the complement, so that the flag is set where nothing is borrowed.
    const addend = sign === '+' ? b : eachWord((word) => `~${word}`, b);
    const low = op.callWide(addWithCarry, a.lo, addend.lo, takesCarry ? op.code.read(CARRY, 0) : Number(sign === '-'));
    const top = type.bits === 64 ? op.callWide(addWithCarry, a.hi, addend.hi, low.hi) : low;
    if (setsCarry) op.code.write(CARRY, 0, top.hi);
    return { lo: low.lo, hi: top.lo };
  };
}

/** The whole product of operands of at most 32 bits. */
function wideProduct(op: Operation, type: Type, a: Value, b: Value): Value {
  const lo = `Math.imul(${a.lo},${b.lo})`;
  if (type.bits < 32) return { lo, hi: '0' };
  // Scaling an index by the size of an element is the commonest product of all.
  const shift = Math.log2(knownNumber(b.lo) ?? 0);
  if (Number.isInteger(shift)) return shiftLeft(op, U64, a, `${shift}`);
  return { lo, hi: op.call(type.isSigned ? multiplyHighSigned : multiplyHighUnsigned, a.lo, b.lo) };
}

/** Gives the part of the product of operands 1 and 2 that the instruction asks for, and its type. */
type Product = (op: Operation, type: Type) => [Value, Type];

function product(op: Operation, type: Type): [Value, Type] {
  const [a, b] = [op.read(1, type), op.read(2, type)];
  const part = op.option(['lo', 'hi', 'wide']) ?? op.invalid('needs .lo, .hi or .wide');
  if (type.bits === 64) {
    if (part === 'wide') op.invalid('has no result wider than 64 bits');
    const words = [a.lo, a.hi, b.lo, b.hi];
    return [
      part === 'lo' ? op.callWide(multiplyLow64, ...words) : op.callWide(multiplyHigh64, ...words, type.isSigned),
      type,
    ];
  }
  if (part === 'lo') return [narrow(type, `Math.imul(${a.lo},${b.lo})`), type];
  const { lo, hi } = wideProduct(op, type, a, b);
  if (part === 'hi') return [narrow(type, type.bits === 32 ? hi : `(${lo}>>16)`), type];
  return [{ lo: op.code.temporary(lo), hi }, typeNamed(`${type.name[0]}${2 * type.bits}`)];
}

/** The low or the high 32 bits of the 48 that two operands of 24 give. */
function product24(op: Operation, type: Type): [Value, Type] {
  const [a, b] = [1, 2].map((index) => narrow(type, field(op.word(index), 0, 24, type.isSigned))) as [Value, Value];
  const { lo, hi } = wideProduct(op, type, a, b);
  return [narrow(type, op.choose({ lo, hi: `(${hi}<<16|${lo}>>>16)` })), type];
}

function multiply(productOf: Product): InstructionRow['emit'] {
  return (op, type) => {
    const [value, resultType] = productOf(op, type);
    op.write(0, resultType, value);
  };
}

function multiplyAdd(productOf: Product, takesCarry: boolean): InstructionRow['emit'] {
  return (op, type) => {
    const [value, resultType] = productOf(op, type);
    op.write(0, resultType, sum('+', takesCarry)(op, resultType, value, op.read(3, resultType)));
  };
}

function divide(operator: '/' | '%'): Binary {
  return (op, type, a, b) =>
    type.bits === 64
      ? op.callWide(divide64, a.lo, a.hi, b.lo, b.hi, type.isSigned, operator === '%')
      : `${b.lo}===0?-1:${toNumber(type, a)}${operator}${toNumber(type, b)}|0`;
}

/** `min` or `max`, which `.relu` keeps from being negative. */
function extreme(opcode: string, pick: typeof minimum): InstructionRow {
  return binary(opcode, `${INTEGERS} ${PAIRS}`, (op, whole, ...sources) => {
    const rectifies = op.flag('relu');
    return eachHalf(whole, sources, (type, a, b) =>
      rectifies ? maximum(op, type, pick(op, type, a, b), ZERO) : pick(op, type, a, b),
    );
  });
}

/** Integer arithmetic. */
export const INTEGER_ROWS: InstructionRow[] = [
  binary('add', INTEGERS, sum('+', false)),
  binary('addc', INTEGERS, sum('+', true)),
  binary('sub', INTEGERS, sum('-', false)),
  binary('subc', INTEGERS, sum('-', true)),
  binary('div', INTEGERS, divide('/')),
  binary('rem', INTEGERS, divide('%')),
  extreme('min', minimum),
  extreme('max', maximum),
  row('mul', INTEGERS, 3, multiply(product)),
  row('mad', INTEGERS, 4, multiplyAdd(product, false)),
  row('madc', INTEGERS, 4, multiplyAdd(product, true)),
  row('mul24', 'u32 s32', 3, multiply(product24)),
  row('mad24', 'u32 s32', 4, multiplyAdd(product24, false)),
  binary('add', PAIRS, (op, whole, ...sources) => eachHalf(whole, sources, (type, a, b) => add(op, type, a, b))),
  row('sad', INTEGERS, 4, (op, type) => {
    const [a, b] = [op.read(1, type), op.read(2, type)];
    const distance = subtract(op, type, maximum(op, type, a, b), minimum(op, type, a, b));
    op.write(0, type, add(op, type, distance, op.read(3, type)));
  }),
  row('neg', SIGNED, 2, (op, type) => op.write(0, type, subtract(op, type, ZERO, op.read(1, type)))),
  row('abs', SIGNED, 2, (op, type) => {
    const a = op.read(1, type);
    op.write(0, type, select(op, less(type, a, ZERO), subtract(op, type, ZERO, a), a));
  }),
];
