// Floating-point instructions work in doubles. These are the ways from a register's bits to a double, and back.

import type { Operation } from '../../codegen/operation.ts';
import { narrow, type Type, type Value } from '../../codegen/types.ts';
import { fusedExactly } from '../../numbers/exact.ts';
import type { Format, Rounding } from '../../numbers/formats.ts';
import { sumToOdd } from '../../numbers/fused.ts';
import { HALF_NAN, roundingsOf, roundScratch, valuesOf } from '../../numbers/halves.ts';
import { propagateNaN } from '../../numbers/nans.ts';
import { asDouble, asFloat, asWords } from '../../numbers/scratch.ts';

/** What an instruction's modifiers ask of its operands and its result. */
export interface FloatMode {
  readonly rounding: Rounding;
  /** `.ftz` */
  readonly flushes: boolean;
  /** `.sat` and `.relu` */
  readonly clamp: 'sat' | 'relu' | undefined;
}

/** The mode of an instruction without modifiers. */
export const PLAIN: FloatMode = { rounding: 'rn', flushes: false, clamp: undefined };

/** Takes the modifiers of rounding, flushing and clamping. */
export function takeFloatMode(op: Operation): FloatMode {
  const rounding = op.option(['rn', 'rna', 'rz', 'rm', 'rp']) ?? 'rn';
  return { rounding, flushes: op.flag('ftz'), clamp: op.option(['sat', 'relu']) };
}

/** Turns a subnormal into a zero of its sign, if the mode says so. */
function flush(op: Operation, type: Type, value: Value, { flushes }: FloatMode): Value {
  if (!flushes) return value;
  const { lo, hi } = value;
  if (type.format) return { lo: `${op.code.bind(type.format)}.flush(${lo})`, hi };
  return { lo: `(${hi}&0x7ff00000?${lo}:0)`, hi: `(${hi}&0x7ff00000?${hi}:${hi}&-2147483648)` };
}

/** A variable that holds a float as a double. */
export function decode(op: Operation, type: Type, value: Value, mode: FloatMode): string {
  const { code } = op;
  const { lo, hi } = flush(op, type, value, mode);
  if (type.bits === 16) return code.temporary(`${code.bind(valuesOf(type.format as Format))}[${lo}]`);
  if (type.bits < 32) return code.temporary(`${code.bind(type.format)}.decode(${lo})`);
  const words = code.bind(asWords);
  code.emit(type.bits === 64 ? `${words}[0]=${lo};${words}[1]=${hi};` : `${words}[0]=${lo};`);
  return code.temporary(`${code.bind(type.bits === 64 ? asDouble : asFloat)}[0]`);
}

/** The bits of a double, rounded to a type. For a narrower type it must be exact, or rounded to odd. */
export function encode(op: Operation, type: Type, double: string, mode: FloatMode): Value {
  const { code } = op;
  const x = code.temporary(double);
  if (mode.clamp === 'sat') code.emit(`${x}=${x}>0?Math.min(${x},1):0;`);
  if (mode.clamp === 'relu') code.emit(`${x}=Math.max(${x},0);`);
  const words = code.bind(asWords);
  if (type.bits === 64) {
    code.emit(`${code.bind(asDouble)}[0]=${x};`);
    return flush(op, type, { lo: code.temporary(`${words}[0]`), hi: code.temporary(`${words}[1]`) }, mode);
  }
  if (mode.flushes) {
    const flushed = `${code.bind(type.format)}.flushResult(${x},'${mode.rounding}')`;
    code.emit(`if(Math.abs(${x})<${type.format?.smallest}&&${x}!==0)${x}=${flushed};`);
  }
  if (type.bits === 16 && mode.rounding === 'rn') return { lo: encodeHalf(op, type.format as Format, x), hi: '0' };
  const bits =
    type.name === 'f32' && mode.rounding === 'rn'
      ? `(${code.bind(asFloat)}[0]=${x},${x}===${x}?${words}[0]:0x7fffffff)`
      : `${code.bind(type.format)}.encode(${x},'${mode.rounding}')${type.name === 'tf32' ? '<<13' : ''}`;
  return { lo: code.temporary(bits), hi: '0' };
}

/** A variable that holds the bits of the nearest half. Where there is room, it writes out `roundScratch`. */
function encodeHalf(op: Operation, format: Format, x: string): string {
  const { code } = op;
  const [words, roundings] = [code.bind(asWords), code.bind(roundingsOf(format))];
  code.emit(`${code.bind(asDouble)}[0]=${x};`);
  if (!code.hasRoom) return code.temporary(op.call(roundScratch, roundings));
  const upper = code.temporary(`${words}[1]`);
  const entry = code.temporary(`${roundings}[${upper}>>>20]`);
  const significand = code.temporary(`${upper}&1048575|1048576|${words}[0]!==0`);
  const bits = code.temporary(`(${significand}+(${significand}>>${entry}>>1&1)-1>>${entry})+(${entry}>>5)>>1`);
  return code.temporary(`${x}===${x}?${bits}:${HALF_NAN}`);
}

/** `usual`, unless a condition holds. Only then does the code of `special` run. */
export function unless(op: Operation, condition: string, usual: Value, special: () => Value): Value {
  const { code } = op;
  const result = op.hold(usual);
  code.emit(`if(${condition}){`);
  const { lo, hi } = special();
  code.emit(`${result.lo}=${lo};${result.hi}=${hi}}`);
  return result;
}

/** Gives a double result that is a NaN the payload of a source. Of several, a GPU mostly takes b, then c, then a. */
export function withPayload(op: Operation, result: Value, [a, ...others]: readonly Value[]): Value {
  const words = [result, ...others, a as Value].flatMap(({ lo, hi }) => [lo, hi]);
  return unless(op, `(~${result.hi}&0x7ff00000)===0`, result, () => op.callWide(propagateNaN, ...words));
}

/** An expression for the sum of two doubles, fit for `encode` however many bits they have. */
export function exactSum(op: Operation, type: Type, a: string, b: string, { rounding }: FloatMode): string {
  if (type.bits === 64) return rounding === 'rn' ? `${a}+${b}` : op.call(fusedExactly, a, 1, b, `'${rounding}'`);
  // Rounding down, and only then, opposites cancel to minus zero.
  return rounding === 'rm' ? `-${op.call(sumToOdd, `-(${a})`, `-(${b})`)}` : op.call(sumToOdd, a, b);
}

/** An expression for `pick` of two variables, in which a NaN gives way to a number. */
export function ignoringNaN(pick: string, a: string, b: string): string {
  return `${a}!==${a}?${b}:${b}!==${b}?${a}:${pick}(${a},${b})`;
}

/** Applies an operation to its sources, or to each half of them if the type is a pair. */
export function eachHalf(type: Type, sources: Value[], apply: (type: Type, ...sources: Value[]) => Value): Value {
  const { half } = type;
  if (!half) return apply(type, ...sources);
  const [lower, upper] = [0, 1].map((index) => apply(half, ...sources.map((each) => halfOf(half, each, index))));
  return pairOf(half, lower as Value, upper as Value);
}

/** The lower half of a pair for an index of 0, and the upper for 1. */
export function halfOf(half: Type, { lo, hi }: Value, index: number): Value {
  return narrow(half, index === 0 ? lo : half.bits === 32 ? hi : `(${lo}>>${half.bits})`);
}

/** Two values as a pair. */
export function pairOf({ bits }: Type, lower: Value, upper: Value): Value {
  if (bits === 32) return { lo: lower.lo, hi: upper.lo };
  return { lo: `(${lower.lo}&${2 ** bits - 1}|${upper.lo}<<${bits})`, hi: '0' };
}
