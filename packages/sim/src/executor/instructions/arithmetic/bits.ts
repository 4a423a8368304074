import type { Operation } from '../../codegen/operation.ts';
import { BITS, INTEGERS, type InstructionRow, row } from '../../codegen/row.ts';
import { knownNumber, PRED, type Type, U32, type Value } from '../../codegen/types.ts';
import {
  countOnes,
  extractField,
  highestBit,
  insertField,
  maskBetween,
  nthSetBit,
  permuteBytes,
  reverseBits,
} from '../../numbers/bit-fields.ts';
import { shiftLeft64, shiftRight64 } from '../../numbers/integers.ts';
import { eachWord, shiftLeft, shiftRight } from './words.ts';

const WORDS = 'b32 b64';
const NUMBERS = 'u32 u64 s32 s64';

/** Gives an instruction's result, from its first source. */
type Apply = (op: Operation, type: Type, a: Value) => Value | string;

/** A row whose result has the type of its first source. */
function sameType(opcode: string, types: string, arity: number | [number, number], apply: Apply): InstructionRow {
  return row(opcode, types, arity, (op, type) => op.write(0, type, apply(op, type, op.read(1, type))));
}

/** A row that counts or finds bits. */
function counting(opcode: string, types: string, apply: Apply): InstructionRow {
  return row(opcode, types, 2, (op, type) => op.write(0, U32, apply(op, type, op.read(1, type))));
}

function logic(opcode: string, operator: string): InstructionRow {
  return sameType(opcode, `pred ${BITS}`, 3, (op, type, a) =>
    eachWord((x, y) => x + operator + y, a, op.read(2, type)),
  );
}

/** A position or a length, which `.clamp` holds to 32 and `.wrap` takes modulo 32. */
function limiter(op: Operation): (word: string) => string {
  return op.choose({ clamp: (word: string) => `(${word}&-32?32:${word})`, wrap: (word: string) => `(${word}&31)` });
}

/** The start and length of a field. The ISA allows up to 255; beyond that a GPU takes the low byte, in 32 bits only. */
function fieldAt(op: Operation, type: Type, index: number): string[] {
  return [op.word(index), op.word(index + 1)].map((word) =>
    type.bits === 32 ? `${word}&255` : `${word}&-256?255:${word}`,
  );
}

/** `lop3` as the union of the rows of its truth table that are true. */
function lookUp(op: Operation, type: Type): void {
  const table = knownNumber(op.word(4)) ?? op.invalid('needs a constant truth table');
  const sources = [op.word(1), op.word(2), op.word(3)];
  const terms = [0, 1, 2, 3, 4, 5, 6, 7]
    .filter((line) => (table >> line) & 1)
    .map((line) => sources.map((source, index) => ((line << index) & 4 ? source : `~${source}`)).join('&'));
  const result = op.code.temporary(terms.join('|') || '0');
  const [d, p] = op.pair(0);
  op.write(d, type, result);
  if (op.instruction.operands.length < 6) return;
  op.write(p, PRED, `(${result}===0?0:1)${op.choose({ and: '&', or: '|' })}${op.word(5, PRED)}`);
}

/** The modes of `prmt`, as the selector that each value of its two low bits stands for. */
const PERMUTATIONS = {
  f4e: [0x3210, 0x4321, 0x5432, 0x6543],
  b4e: [0x5670, 0x6701, 0x7012, 0x0123],
  rc8: [0x0000, 0x1111, 0x2222, 0x3333],
  ecl: [0x3210, 0x3211, 0x3222, 0x3333],
  ecr: [0x0000, 0x1110, 0x2210, 0x3210],
  rc16: [0x1010, 0x3232, 0x1010, 0x3232],
};

/** Logic, shifts and bit fields. */
export const BIT_ROWS: InstructionRow[] = [
  logic('and', '&'),
  logic('or', '|'),
  logic('xor', '^'),
  sameType('not', `pred ${BITS}`, 2, (_, type, a) => eachWord((x) => (type === PRED ? `${x}^1` : `~${x}`), a)),
  sameType('cnot', BITS, 2, (_, __, a) => `(${a.lo}|${a.hi})===0?1:0`),
  row('lop3', 'b32', [5, 6], lookUp),
  sameType('shl', BITS, 3, (op, type, a) => shiftLeft(op, type, a, op.word(2))),
  sameType('shr', `${BITS} ${INTEGERS}`, 3, (op, type, a) => shiftRight(op, type, a, op.word(2))),
  sameType('shf', 'b32', 4, (op, _, a) => {
    const funnel = [a.lo, op.word(2), limiter(op)(op.word(3))];
    return op.choose({
      l: () => op.callWide(shiftLeft64, ...funnel).hi,
      r: () => op.call(shiftRight64, ...funnel, false),
    })();
  }),
  sameType('brev', WORDS, 2, (op, type, { lo, hi }) =>
    type.bits === 32 ? op.call(reverseBits, lo) : { lo: op.call(reverseBits, hi), hi: op.call(reverseBits, lo) },
  ),
  sameType('bfe', NUMBERS, 4, (op, type, a) =>
    op.callWide(extractField, a.lo, a.hi, ...fieldAt(op, type, 2), type.isSigned),
  ),
  sameType('bfi', WORDS, 5, (op, type, a) => {
    const b = op.read(2, type);
    return op.callWide(insertField, a.lo, a.hi, b.lo, b.hi, ...fieldAt(op, type, 3));
  }),
  sameType('bmsk', 'b32', 3, (op, _, a) => {
    const limit = limiter(op);
    return op.call(maskBetween, limit(a.lo), `${limit(a.lo)}+${limit(op.word(2))}`);
  }),
  sameType('szext', 'u32 s32', 3, (op, type, a) => {
    const length = op.code.temporary(limiter(op)(op.word(2)));
    return `${length}===0?0:${a.lo}<<32-${length}${type.isSigned ? '>>' : '>>>'}32-${length}|0`;
  }),
  sameType('fns', 'b32', 4, (op, _, a) => op.call(nthSetBit, a.lo, op.word(2), op.word(3))),
  sameType('prmt', 'b32', 4, (op, _, a) => {
    const selector = op.modifiers.length > 0 ? `${op.code.bind(op.choose(PERMUTATIONS))}[${op.word(3)}&3]` : op.word(3);
    return op.call(permuteBytes, a.lo, op.word(2), selector);
  }),
  counting('popc', WORDS, (op, _, a) => `${op.call(countOnes, a.lo)}+${op.call(countOnes, a.hi)}`),
  counting('clz', WORDS, (op, type, a) => `${type.bits - 1}-${op.call(highestBit, a.lo, a.hi)}`),
  counting('bfind', NUMBERS, (op, type, a) => {
    const { lo, hi } = type.isSigned ? eachWord((word) => `${word}^${a.hi}>>31`, a) : a;
    const position = op.code.temporary(op.call(highestBit, lo, hi));
    return op.flag('shiftamt') ? `${position}<0?-1:${type.bits - 1}-${position}` : position;
  }),
];
