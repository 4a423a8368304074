import type { Operation } from '../../codegen/operation.ts';
import { BITS, FLOATS, INTEGERS, type InstructionRow, row } from '../../codegen/row.ts';
import { literalBits, narrow, PRED, type Type, type Value } from '../../codegen/types.ts';
import { decode, eachHalf, PLAIN } from './doubles.ts';
import { equal, less, select } from './words.ts';

type Comparison = (type: Type, a: Value, b: Value) => string;

const lt: Comparison = less;
const gt: Comparison = (type, a, b) => less(type, b, a);
const le: Comparison = (type, a, b) => `!${less(type, b, a)}`;
const ge: Comparison = (type, a, b) => `!${less(type, a, b)}`;
const ne: Comparison = (type, a, b) => `!${equal(type, a, b)}`;
const INTEGER_COMPARISONS = { eq: equal, ne, lt, le, gt, ge, lo: lt, ls: le, hi: gt, hs: ge };

/** Those that end in `u` also hold where either operand is a NaN. */
const FLOAT_COMPARISONS: Record<string, (a: string, b: string) => string> = {
  eq: (a, b) => `${a}===${b}`,
  ne: (a, b) => `${a}<${b}||${a}>${b}`,
  lt: (a, b) => `${a}<${b}`,
  le: (a, b) => `${a}<=${b}`,
  gt: (a, b) => `${a}>${b}`,
  ge: (a, b) => `${a}>=${b}`,
  equ: (a, b) => `!(${a}<${b}||${a}>${b})`,
  neu: (a, b) => `${a}!==${b}`,
  ltu: (a, b) => `!(${a}>=${b})`,
  leu: (a, b) => `!(${a}>${b})`,
  gtu: (a, b) => `!(${a}<=${b})`,
  geu: (a, b) => `!(${a}<${b})`,
  num: (a, b) => `${a}===${a}&&${b}===${b}`,
  nan: (a, b) => `${a}!==${a}||${b}!==${b}`,
};

/** Takes the comparison that an instruction asks for. */
function takeComparison(op: Operation, whole: Type): Comparison {
  if (!whole.isFloat) return op.choose(INTEGER_COMPARISONS);
  const compare = op.choose(FLOAT_COMPARISONS);
  const mode = { ...PLAIN, flushes: op.flag('ftz') };
  return (type, a, b) => `(${compare(decode(op, type, a, mode), decode(op, type, b, mode))})`;
}

/** Takes the `.and`, `.or` or `.xor` that joins an outcome, 0 or 1, with the last operand. */
function takeJoin(op: Operation): (outcome: string) => string {
  if (op.instruction.operands.length < 4) return (outcome) => outcome;
  const operator = op.choose({ and: '&', or: '|', xor: '^' });
  const other = op.code.temporary(op.word(3, PRED));
  return (outcome) => `(${outcome}${operator}${other})`;
}

function setPredicate(op: Operation, type: Type): void {
  const compare = takeComparison(op, type);
  const join = takeJoin(op);
  const outcomes = eachHalf(type, [op.read(1, type), op.read(2, type)], (each, a, b) =>
    narrow(PRED, op.code.temporary(`${compare(each, a, b)}?1:0`)),
  ).lo;
  const [p, q] = op.pair(0);
  op.write(p, PRED, join(type.half ? `(${outcomes}&1)` : outcomes));
  op.write(q, PRED, join(type.half ? `(${outcomes}>>16)` : `(${outcomes}^1)`));
}

/** What `set` writes for true, where its result is a float. */
const ONE = { kind: 'float', width: 32, bits: 0x3f800000n } as const;

function setRegister(op: Operation, type: Type): void {
  const target = op.otherType();
  const compare = takeComparison(op, type);
  const join = takeJoin(op);
  const truth = target.isFloat ? literalBits(ONE, (target.half ?? target).name) : -1;
  const result = eachHalf(type, [op.read(1, type), op.read(2, type)], (each, a, b) => ({
    lo: `(${join(`(${compare(each, a, b)}?1:0)`)}?${truth}:0)`,
    hi: '0',
  }));
  op.write(0, target, result);
}

/** The classes that `testp` knows, from a magnitude and the smallest one that is normal. Zero counts as normal. */
const CLASSES: Record<string, (size: string, smallest: number) => string> = {
  finite: (size) => `${size}<Infinity`,
  infinite: (size) => `${size}===Infinity`,
  number: (size) => `${size}===${size}`,
  notanumber: (size) => `${size}!==${size}`,
  normal: (size, smallest) => `${size}===0||${size}>=${smallest}&&${size}<Infinity`,
  subnormal: (size, smallest) => `${size}>0&&${size}<${smallest}`,
};

function testClass(op: Operation, type: Type): void {
  const size = op.code.temporary(`Math.abs(${decode(op, type, op.read(1, type), PLAIN)})`);
  op.write(0, PRED, `${op.choose(CLASSES)(size, type.bits === 64 ? 2 ** -1022 : 2 ** -126)}?1:0`);
}

function selectBySign(op: Operation, type: Type): void {
  const target = op.otherType();
  const c = op.read(3, type);
  const number = type.isFloat ? decode(op, type, c, { ...PLAIN, flushes: op.flag('ftz') }) : c.lo;
  op.write(0, target, select(op, `${number}>=0`, op.read(1, target), op.read(2, target)));
}

/** Comparison and selection. */
export const COMPARISON_ROWS: InstructionRow[] = [
  row('setp', `${BITS} ${INTEGERS} ${FLOATS}`, [3, 4], setPredicate),
  row('set', `${BITS} ${INTEGERS} ${FLOATS}`, [3, 4], setRegister),
  row('testp', 'f32 f64', 2, testClass),
  row('slct', 's32 f32', 4, selectBySign),
  row('selp', `${BITS} ${INTEGERS} f32 f64`, 4, (op, type) =>
    op.write(0, type, select(op, `${op.word(3, PRED)}!==0`, op.read(1, type), op.read(2, type))),
  ),
];
