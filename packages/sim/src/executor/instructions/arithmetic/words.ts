// Integer expressions that several instructions are made of.

import type { Operation } from '../../codegen/operation.ts';
import { knownNumber, narrow, type Type, type Value } from '../../codegen/types.ts';
import { shiftLeft64, shiftRight64 } from '../../numbers/integers.ts';

/** The value 0. */
export const ZERO: Value = { lo: '0', hi: '0' };

/** Applies an expression to both words. */
export function eachWord(apply: (a: string, b: string) => string, a: Value, b = ZERO): Value {
  return { lo: `(${apply(a.lo, b.lo)})`, hi: `(${apply(a.hi, b.hi)})` };
}

/** `condition ? yes : no` */
export function select(op: Operation, condition: string, yes: Value, no: Value): Value {
  const chosen = op.code.temporary(condition);
  return eachWord((a, b) => `${chosen}?${a}:${b}`, yes, no);
}

// Flipping the sign bits orders words as unsigned, and unlike `>>> 0` never leaves V8's small integers.
const below = (a: string, b: string) => `(${a}^-2147483648)<(${b}^-2147483648)`;

/** The condition `a < b`. */
export function less(type: Type, a: Value, b: Value): string {
  const order = (x: string, y: string) => (type.isSigned ? `${x}<${y}` : below(x, y));
  return type.bits < 64 ? `(${order(a.lo, b.lo)})` : `(${a.hi}===${b.hi}?${below(a.lo, b.lo)}:${order(a.hi, b.hi)})`;
}

/** The condition `a == b`. */
export function equal(type: Type, a: Value, b: Value): string {
  return type.bits < 64 ? `(${a.lo}===${b.lo})` : `(${a.lo}===${b.lo}&&${a.hi}===${b.hi})`;
}

/** `a + b`, wrapping. */
export function add(op: Operation, type: Type, a: Value, b: Value): Value {
  if (type.bits < 64) return narrow(type, `(${a.lo}+${b.lo}|0)`);
  const lo = op.code.temporary(`${a.lo}+${b.lo}|0`);
  return { lo, hi: `(${a.hi}+${b.hi}+(${lo}>>>0<${a.lo}>>>0|0)|0)` };
}

/** `a - b`, wrapping. */
export function subtract(op: Operation, type: Type, a: Value, b: Value): Value {
  if (type.bits < 64) return narrow(type, `(${a.lo}-${b.lo}|0)`);
  const lo = op.code.temporary(`${a.lo}-${b.lo}|0`);
  return { lo, hi: `(${a.hi}-${b.hi}-((~${a.lo}&${b.lo}|(~${a.lo}|${b.lo})&${lo})>>>31)|0)` };
}

/** The smaller of two. */
export function minimum(op: Operation, type: Type, a: Value, b: Value): Value {
  return select(op, less(type, a, b), a, b);
}

/** The larger of two. */
export function maximum(op: Operation, type: Type, a: Value, b: Value): Value {
  return select(op, less(type, a, b), b, a);
}

/** `a << count`, where a count beyond the width shifts everything out. */
export function shiftLeft(op: Operation, type: Type, a: Value, count: string): Value {
  const known = knownNumber(count) ?? Infinity;
  if (type.bits < 64) return narrow(type, known < 32 ? `(${a.lo}<<${count})` : `(${count}&-32?0:${a.lo}<<${count})`);
  if (known === 0 || known > 31) return op.callWide(shiftLeft64, a.lo, a.hi, count);
  return { lo: `(${a.lo}<<${known})`, hi: `(${a.hi}<<${known}|${a.lo}>>>${32 - known})` };
}

/** `a >> count`, filling as the type says. */
export function shiftRight(op: Operation, type: Type, a: Value, count: string): Value {
  if (type.bits === 64) return op.callWide(shiftRight64, a.lo, a.hi, count, type.isSigned);
  const shifted = type.isSigned ? `(${a.lo}>>${count})` : `(${a.lo}>>>${count}|0)`;
  return narrow(type, (knownNumber(count) ?? Infinity) < 32 ? shifted : `(${count}&-32?${a.hi}:${shifted})`);
}

/** An expression for some bits of a word, as a JavaScript number. */
export function field(word: string, start: number, length: number, isSigned: boolean): string {
  return `(${word}<<${32 - start - length}${isSigned ? '>>' : '>>>'}${32 - length})`;
}

/** An expression for an integer as a JavaScript number, which rounds beyond 2^53. */
export function toNumber(type: Type, { lo, hi }: Value): string {
  if (type.bits < 64) return type.isSigned ? lo : `(${lo}>>>0)`;
  return `((${hi}${type.isSigned ? '' : '>>>0'})*4294967296+(${lo}>>>0))`;
}

/** An expression for a JavaScript number held to the range of a type of at most 32 bits. */
export function saturate(type: Pick<Type, 'bits' | 'isSigned'>, number: string): string {
  const lowest = type.isSigned ? -(2 ** (type.bits - 1)) : 0;
  return `(Math.min(Math.max(${number},${lowest}),${lowest + 2 ** type.bits - 1})|0)`;
}
