import type { Operation } from '../../codegen/operation.ts';
import { FLOATS, HALVES, type InstructionRow, row } from '../../codegen/row.ts';
import { type Type, typeNamed, type Value } from '../../codegen/types.ts';
import { divideExactly, fusedExactly, multiplyExactly, rootExactly } from '../../numbers/exact.ts';
import type { Format } from '../../numbers/formats.ts';
import { fusedDouble, fusedFloat, fusedFloatFlushed } from '../../numbers/fused.ts';
import { fusedHalf, roundingsOf, valuesOf } from '../../numbers/halves.ts';
import {
  decode,
  eachHalf,
  encode,
  exactSum,
  type FloatMode,
  ignoringNaN,
  takeFloatMode,
  withPayload,
} from './doubles.ts';

const F32 = typeNamed('f32');

/** What a formula may ask of the instruction. */
interface Context {
  readonly op: Operation;
  /** That of the result, and never a pair. */
  readonly type: Type;
  readonly mode: FloatMode;
  /** The bits of the sources. */
  readonly values: readonly Value[];
  /** Whether it has this one of the modifiers that its row lists. */
  has(modifier: string): boolean;
}

/** An expression for the result as a double, from variables that hold the sources. */
type Formula = (context: Context, ...sources: string[]) => string;

function sourcesOf(op: Operation, type: Type): Value[] {
  return op.instruction.operands.slice(1).map((operand) => op.read(operand, type));
}

function evaluate(formula: Formula, modifiers: string[] = []): InstructionRow['emit'] {
  return (op, whole) => {
    const mode = takeFloatMode(op);
    if ((whole.half ?? whole).bits === 16 && mode.rounding !== 'rn') op.unsupported();
    const present = modifiers.filter((modifier) => op.flag(modifier));
    const has = (modifier: string) => present.includes(modifier);
    const result = eachHalf(whole, sourcesOf(op, whole), (type, ...values) => {
      const doubles = values.map((value) => decode(op, type, value, mode));
      const bits = encode(op, type, formula({ op, type, mode, values, has }, ...doubles), mode);
      return type.bits === 64 && mode.clamp !== 'sat' ? withPayload(op, bits, values) : bits;
    });
    op.write(0, whole, result);
  };
}

/** A sum, which may also be of halves and a last source of `f32`, as in `add.f32.f16`. */
function accumulate(formula: Formula): InstructionRow['emit'] {
  const unmixed = evaluate(formula);
  return (op, narrower) => {
    if (narrower.bits !== 16 || !op.flag('f32')) return unmixed(op, narrower);
    const mode = takeFloatMode(op);
    const doubles = op.instruction.operands.slice(1).map((operand, index, { length }) => {
      const type = index === length - 1 ? F32 : narrower;
      return decode(op, type, op.read(operand, type), mode);
    });
    op.write(0, F32, encode(op, F32, formula({ op, type: F32, mode, values: [], has: () => false }, ...doubles), mode));
  };
}

/**
 * JavaScript's own product, quotient and root of narrower operands round again without harm, in every direction. Only
 * a double that is not rounded to nearest needs `exactly`.
 */
function native({ op, type, mode }: Context, plain: string, exactly: (...args: never[]) => number, ...args: string[]) {
  return type.bits === 64 && mode.rounding !== 'rn' ? op.call(exactly, ...args, `'${mode.rounding}'`) : plain;
}

const sum: Formula = ({ op, type, mode }, a, b) =>
  mode.rounding === 'rn' ? `${a}+${b}` : exactSum(op, type, a, b, mode);
const difference: Formula = (context, a, b) => sum(context, a, `(-${b})`);
const product: Formula = (context, a, b) => native(context, `${a}*${b}`, multiplyExactly, a, b);
const reciprocal: Formula = (context, a) => native(context, `1/${a}`, divideExactly, '1', a);
const root: Formula = (context, a) => native(context, `Math.sqrt(${a})`, rootExactly, a);
// `div.approx` multiplies by a reciprocal, which is flushed to zero for the largest divisors.
const quotient: Formula = (context, a, b) =>
  context.has('approx')
    ? `Math.abs(${b})>2**126?${a}*(0/${b}):${a}/${b}`
    : native(context, `${a}/${b}`, divideExactly, a, b);

const fusedInAnyMode = accumulate(({ op, type, mode }, a, b, c) => {
  if (type.bits === 64) return op.call(fusedExactly, a, b, c, `'${mode.rounding}'`);
  // In the range of `f16`, a double loses bits of the sum only where the product is far too small to move `c`.
  return type.name === 'f16' ? `${a}*${b}+${c}` : exactSum(op, type, `${a}*${b}`, c, mode);
});

/** The plain forms are most of all arithmetic, and have functions of their own. For `f16`, written out is quicker. */
function fused(op: Operation, whole: Type): void {
  const { name, bits } = whole.half ?? whole;
  const isHalf = bits === 16;
  const isPlain = op.modifiers.every((each) => each === 'rn' || (each === 'ftz' && !isHalf));
  if (!isPlain || (name === 'f16' && op.code.hasRoom)) {
    fusedInAnyMode(op, whole);
    return;
  }
  op.flag('rn');
  const ofFloats = whole.name !== 'f64' && op.flag('ftz') ? fusedFloatFlushed : fusedFloat;
  const result = eachHalf(whole, sourcesOf(op, whole), (type, ...values) => {
    if (type.bits === 64) {
      return withPayload(op, op.callWide(fusedDouble, ...values.flatMap(({ lo, hi }) => [lo, hi])), values);
    }
    const words = values.map(({ lo }) => lo);
    if (!isHalf) return { lo: op.call(ofFloats, ...words), hi: '0' };
    const tables = [valuesOf, roundingsOf].map((tableOf) => op.code.bind(tableOf(type.format as Format)));
    return { lo: op.call(fusedHalf, ...tables, ...words), hi: '0' };
  });
  op.write(0, whole, result);
}

/** A NaN gives way to a number, unless `.NaN` says otherwise. */
function extreme(pick: string): InstructionRow['emit'] {
  const formula: Formula = ({ op, type, values, has }, ...sources) => {
    const compared = has('abs') ? sources.map((source) => op.code.temporary(`Math.abs(${source})`)) : sources;
    const result = compared.reduce((a, b) =>
      op.code.temporary(has('NaN') ? `${pick}(${a},${b})` : ignoringNaN(pick, a, b)),
    );
    if (!has('xorsign')) return result;
    return `(${values.map(({ lo }) => lo).join('^')})&${1 << (type.bits - 1)}?-${result}:${result}`;
  };
  return evaluate(formula, ['NaN', 'abs', 'xorsign']);
}

/** An approximate function. It is computed to full precision, which is within any stated error. */
function approximate(formula: (a: string) => string): InstructionRow['emit'] {
  return evaluate((_, a) => formula(a), ['approx']);
}

/** `.approx.ftz.f64` is the hardware's first guess, which has an upper word only, from the upper word of its source. */
function orFirstGuess(otherwise: InstructionRow['emit'], formula: (a: string) => string): InstructionRow['emit'] {
  return (op, type) => {
    if (type.bits !== 64 || !op.modifiers.includes('ftz') || !op.flag('approx')) return otherwise(op, type);
    const mode = takeFloatMode(op);
    const guess = op.code.temporary(formula(decode(op, type, { ...op.read(1, type), lo: '0' }, mode)));
    op.write(0, type, { lo: '0', hi: `${guess}===${guess}?${encode(op, type, guess, mode).hi}:0x7fffffff` });
  };
}

function copySign(op: Operation, type: Type): void {
  const [a, b] = [op.read(1, type), op.read(2, type)];
  const top = type.bits === 64 ? 'hi' : 'lo';
  op.write(0, type, { ...b, [top]: `(${a[top]}&-2147483648|${b[top]}&2147483647)` });
}

const inverse = (a: string) => `1/${a}`;
const inverseRoot = (a: string) => `1/Math.sqrt(${a})`;

const APPROXIMATIONS: [opcode: string, types: string, formula: (a: string) => string][] = [
  ['ex2', `f32 ${HALVES}`, (a) => `2**${a}`],
  ['lg2', 'f32', (a) => `Math.log2(${a})`],
  ['sin', 'f32', (a) => `Math.sin(${a})`],
  ['cos', 'f32', (a) => `Math.cos(${a})`],
  ['tanh', `f32 ${HALVES}`, (a) => `Math.tanh(${a})`],
];

// These are arithmetic, and not work on the sign bit: a NaN comes out as it would from a sum.
const magnitude: Formula = (_, a) => `Math.abs(${a})`;
const opposite: Formula = (_, a) => `-${a}`;

/** Floating-point arithmetic. */
export const FLOAT_ROWS: InstructionRow[] = [
  row('add', `${FLOATS} f32x2`, 3, accumulate(sum)),
  row('sub', `${FLOATS} f32x2`, 3, accumulate(difference)),
  row('mul', `${FLOATS} f32x2`, 3, evaluate(product)),
  row('fma', `${FLOATS} f32x2`, 4, fused),
  row('mad', 'f32 f64', 4, fused),
  row('div', 'f32 f64', 3, evaluate(quotient, ['approx', 'full'])),
  row('rcp', 'f32 f64', 2, orFirstGuess(evaluate(reciprocal, ['approx']), inverse)),
  row('sqrt', 'f32 f64', 2, evaluate(root, ['approx'])),
  row('rsqrt', 'f32 f64', 2, orFirstGuess(approximate(inverseRoot), inverseRoot)),
  row('min', FLOATS, [3, 4], extreme('Math.min')),
  row('max', FLOATS, [3, 4], extreme('Math.max')),
  row('abs', FLOATS, 2, evaluate(magnitude)),
  row('neg', FLOATS, 2, evaluate(opposite)),
  row('copysign', 'f32 f64', 3, copySign),
  ...APPROXIMATIONS.map(([opcode, types, formula]) => row(opcode, types, 2, approximate(formula))),
];
