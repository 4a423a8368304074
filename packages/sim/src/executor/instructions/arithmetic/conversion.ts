import type { Operation } from '../../codegen/operation.ts';
import { INTEGERS, type InstructionRow, row } from '../../codegen/row.ts';
import { constant, narrow, type Type, U32, type Value } from '../../codegen/types.ts';
import { roundToEven } from '../../numbers/formats.ts';
import { saturate64 } from '../../numbers/integers.ts';
import { narrowNaN, widenNaN } from '../../numbers/nans.ts';
import { decode, encode, exactSum, type FloatMode, halfOf, PLAIN, pairOf, takeFloatMode, unless } from './doubles.ts';
import { saturate, select, toNumber, ZERO } from './words.ts';

const TO_WHOLE = { rni: roundToEven, rzi: Math.trunc, rmi: Math.floor, rpi: Math.ceil };

/** In a conversion, `.ftz` concerns only the side that is `.f32`. */
function modeFor(type: Type, mode: FloatMode): FloatMode {
  return { ...mode, flushes: mode.flushes && type.name === 'f32' };
}

function integerToInteger(op: Operation, to: Type, from: Type): Value | string {
  const a = op.read(1, from);
  if (!op.flag('sat')) return a;
  if (to.bits < 64) return saturate(to, toNumber(from, a));
  if (to.isSigned === from.isSigned) return a;
  return select(op, `${a.hi}<0`, to.isSigned ? constant(to, 2n ** 63n - 1n) : ZERO, a);
}

function integerToFloat(op: Operation, to: Type, from: Type): Value {
  const mode = modeFor(to, takeFloatMode(op));
  const a = op.read(1, from);
  if (from.bits < 64) return encode(op, to, toNumber(from, a), mode);
  const parts = [
    { ...a, lo: '0' },
    { ...a, hi: '0' },
  ].map((part) => toNumber(from, part)) as [string, string];
  return encode(op, to, exactSum(op, to, ...parts, mode), mode);
}

function floatToInteger(op: Operation, to: Type, from: Type): Value {
  const a = decode(op, from, op.read(1, from), modeFor(from, takeFloatMode(op)));
  const whole = op.call(op.choose(TO_WHOLE), a);
  const result = to.bits === 64 ? op.callWide(saturate64, whole, to.isSigned) : narrow(to, saturate(to, whole));
  // The ISA turns a NaN into zero, unless either side has 64 bits.
  const forNaN = from.bits === 64 || to.bits === 64 ? constant(to, 1n << BigInt(to.bits - 1)) : ZERO;
  return select(op, `${a}===${a}`, result, forNaN);
}

/** What a conversion that passes on the bits of a NaN makes of one. */
function convertNaN(op: Operation, to: Type, from: Type, { lo, hi }: Value, { flushes }: FloatMode): Value {
  if (to.name === 'tf32') return narrow(to, `(${lo}&-8192)`);
  if (to.format) return narrow(to, op.call(narrowNaN, op.code.bind(to.format), lo, hi));
  if (from.format) return op.callWide(widenNaN, op.code.bind(from.format), flushes ? 0x7fffffff : lo);
  return { lo, hi: `(${hi}|0x80000)` };
}

function floatToFloat(op: Operation, whole: Type, wholeSource: Type): Value {
  const [to, from] = [whole.half ?? whole, wholeSource.half ?? wholeSource];
  // These are moves, which leave even a signalling NaN as it is.
  if (op.modifiers.length === 0 && to.bits >= 32) {
    if (to === from) return op.read(1, from);
    if (to.name === 'f32' && from.name === 'bf16') return narrow(to, `(${op.word(1, from)}<<16)`);
  }
  const mode = takeFloatMode(op);
  const toWhole = op.option(Object.keys(TO_WHOLE) as (keyof typeof TO_WHOLE)[]);
  const largest = op.flag('satfinite') ? to.format?.largest : undefined;
  if (to.bits === 8 && !largest) op.invalid('needs .satfinite');
  const keepsPayload = !mode.clamp && (from.bits === 64 || to.bits === 64 || mode.rounding === 'rna');
  const convert = (source: Value) => {
    // On its way to a half, a GPU does not flush a float. It shows only in rounding up or down.
    const a = decode(op, from, source, to.name === 'f16' ? PLAIN : modeFor(from, mode));
    let number = toWhole ? op.call(TO_WHOLE[toWhole], a) : a;
    if (largest) number = `Math.min(Math.max(${number},${-largest}),${largest})`;
    const result = encode(op, to, number, modeFor(to, mode));
    return keepsPayload ? unless(op, `${a}!==${a}`, result, () => convertNaN(op, to, from, source, mode)) : result;
  };
  const a = op.read(1, wholeSource);
  if (!whole.half) return convert(a);
  if (wholeSource.half) return pairOf(to, convert(halfOf(from, a, 0)), convert(halfOf(from, a, 1)));
  return pairOf(to, convert(op.read(2, from)), convert(a));
}

/** `cvt.pack`: two integers, saturated, and above them as much as fits of a third. */
function pack(op: Operation): void {
  const name = op.option(['u16', 's16', 'u8', 's8', 'u4', 's4', 'u2', 's2']) ?? op.unsupported();
  if (!op.flag('pack') || !op.flag('sat')) op.unsupported();
  op.flag('s32');
  const to = { bits: Number(name.slice(1)), isSigned: name.startsWith('s') };
  const [a, b] = [1, 2].map((index) => `(${saturate(to, op.word(index))}&${2 ** to.bits - 1})`);
  op.write(0, U32, `${to.bits < 16 ? op.word(3) : 0}<<${2 * to.bits}|${a}<<${to.bits}|${b}`);
}

/** `cvt`, by the type of its source. */
export const CONVERSION_ROWS: InstructionRow[] = [
  row('cvt', `u8 s8 ${INTEGERS}`, [2, 3], (op, from) => {
    if (op.modifiers.includes('pack')) return pack(op);
    const to = op.otherType();
    op.write(0, to, (to.isFloat ? integerToFloat : integerToInteger)(op, to, from));
  }),
  row('cvt', 'b32', 4, pack),
  row('cvt', 'f16 bf16 f32 f64 f16x2 e4m3x2 e5m2x2', [2, 4], (op, from) => {
    const to = op.otherType();
    op.write(0, to, (to.isFloat ? floatToFloat : floatToInteger)(op, to, from));
  }),
];
