import type { Literal } from '@cu/ptx';
import { FORMATS, type Format } from '../numbers/formats.ts';
import { asDouble, asWords, doubleOf, floatOf } from '../numbers/scratch.ts';

/** The type of an instruction's operand. */
export interface Type {
  readonly name: string;
  /** 1 for a predicate. */
  readonly bits: number;
  readonly isSigned: boolean;
  readonly isFloat: boolean;
  /** For a float narrower than a double. */
  readonly format: Format | undefined;
  /** For a pair such as `f16x2`, the type of each half. */
  readonly half: Type | undefined;
}

/**
 * JavaScript expressions for the words of a value, each an int32. Floats are held as their bits too, so a copy keeps
 * the payload of a NaN, and a register may be read as any type. Up to 32 bits, `hi` extends `lo` as the type does.
 */
export interface Value {
  readonly lo: string;
  readonly hi: string;
}

const NAMES = `pred b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f16 bf16 tf32 f32 f64
  u16x2 s16x2 f16x2 bf16x2 f32x2 e4m3x2 e5m2x2`;

function describe(name: string): Type {
  const half = name.endsWith('x2') ? describe(name.slice(0, -2)) : undefined;
  const ownBits = name.startsWith('e') ? 8 : Number(/\d+/.exec(name) ?? 1);
  const format = FORMATS[name as keyof typeof FORMATS];
  const [isSigned, isFloat] = [!half && name.startsWith('s'), /f|^e/.test(name)];
  return { name, bits: half ? 2 * half.bits : ownBits, isSigned, isFloat, format, half };
}

/** The types that are simulated, by name. */
export const TYPES: ReadonlyMap<string, Type> = new Map(NAMES.split(/\s+/).map((name) => [name, describe(name)]));

/** The type of this name, which must be one. */
export function typeNamed(name: string): Type {
  return TYPES.get(name) as Type;
}

/** The type of predicates. */
export const PRED = typeNamed('pred');
/** The type of counts, masks and other plain words. */
export const U32 = typeNamed('u32');
/** The type of addresses. */
export const U64 = typeNamed('u64');

/** A value of at most 32 bits, from an expression whose bits above the type's may be anything. */
export function narrow(type: Type, word: string): Value {
  const spare = 32 - type.bits;
  const extended = type.isSigned ? `(${word}<<${spare}>>${spare})` : `(${word}&${2 ** type.bits - 1})`;
  const lo = type.bits === 8 || type.bits === 16 ? extended : word;
  return { lo, hi: type.isSigned ? `(${lo}>>31)` : '0' };
}

/** A constant. */
export function constant(type: Type, bits: bigint): Value {
  const value = type.isSigned ? BigInt.asIntN(type.bits, bits) : BigInt.asUintN(type.bits, bits);
  const [lo, hi] = [value, value >> 32n].map((word) => BigInt.asIntN(32, word)) as [bigint, bigint];
  return { lo: lo < 0n ? `(${lo})` : `${lo}`, hi: hi < 0n ? `(${hi})` : `${hi}` };
}

/** The number that an expression is, if it is a constant that is not negative. */
export function knownNumber(word: string): number | undefined {
  return /^\d+$/.test(word) ? Number(word) : undefined;
}

/** The bits that a literal has as an operand or initial value of this type. */
export function literalBits(literal: Literal, typeName: string): bigint {
  const type = TYPES.get(typeName);
  if (literal.kind === 'integer' && type === PRED) return literal.value === 0n ? 0n : 1n;
  if (literal.kind === 'integer' && (!type?.isFloat || type.half || type.bits === 16)) return literal.value;
  if (literal.kind === 'float' && literal.width === type?.bits) return literal.bits;
  asDouble[0] = numberOf(literal);
  if (type?.bits === 64) return (BigInt(asWords[1] as number) << 32n) | BigInt((asWords[0] as number) >>> 0);
  return BigInt((type?.format ?? FORMATS.f32).encode(asDouble[0], 'rn'));
}

function numberOf(literal: Literal): number {
  if (literal.kind === 'integer') return Number(literal.value);
  const lo = Number(literal.bits & 0xffffffffn);
  return literal.width === 32 ? floatOf(lo) : doubleOf(lo, Number(literal.bits >> 32n));
}
