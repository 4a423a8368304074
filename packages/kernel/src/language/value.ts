import { inspect } from 'node:util';
import { countBits, shift } from '../emit/bits.ts';
import { convert, reinterpret } from '../emit/conversion.ts';
import { emit, emitCall, emitMove, Register, registerFrom } from '../emit/instruction.ts';
import { compare, extremeOrNaN, operate } from '../emit/operators.ts';
import { unpackHalves } from '../emit/packed.ts';
import { traceError } from '../emit/trace.ts';
import type {
  FloatType,
  HalfOf,
  IntegerType,
  Literal,
  PackedType,
  ScalarType,
  ValueType,
  Word,
} from '../emit/types.ts';
import { isPacked } from '../emit/types.ts';
import { classify, copySign, evaluate, frexp, ldexp } from '../math/operations.ts';

/** A traced value, or a constant of its type. */
export type Operand<T extends ValueType> = Value<T> | Literal<T>;

/** A value whose type is known only as the kernel is traced. */
// biome-ignore lint/suspicious/noExplicitAny: it must have the methods of every type.
export type AnyValue = Value<any>;

/**
 * The operations on a value.
 *
 * - Integers wrap. `div` and `rem` round towards zero, and their result for a divisor of 0 is arbitrary. A shift past
 *   the width shifts every bit out.
 * - Each float operation is rounded by itself, to the nearest, so all devices agree: only `mulAdd` is fused. Arithmetic
 *   on the 16-bit floats gives the result of `float32`, rounded.
 * - `round` takes a tie to the even number. `min` and `max` of a number and a NaN give the number.
 * - `to` takes a float to an integer towards zero. The result is arbitrary for a NaN, or a number that the type cannot
 *   hold.
 *
 * **Math**
 *
 * Each function is within 2 ulp of the true result over its whole range (`tan` within 4), and has C's special values.
 * `fmod` is exact, and so is `pow` where the type can hold the result. A kernel's PTX has only the functions that it
 * uses. The last bit can differ between devices, and on the simulator. `fast` has quicker and rougher ones.
 *
 * These are the worst errors seen on an H100, in ulp. `float32` is compared with `float64` for all 2^32 arguments, or
 * for 2^32 pairs. `float64` is compared with exact arithmetic for 12,000 seeded and hard cases each, so its true worst
 * can be higher. `CU_TEST_BACKEND=gpu npx vitest run packages/kernel/test/math` checks the bounds.
 *
 * | | `exp` | `exp2` | `expm1` | `log` | `log2` | `log10` | `log1p` | `pow` |
 * |---|---|---|---|---|---|---|---|---|
 * | `float32` | 1.94 | 1.08 | 1.45 | 0.87 | 0.92 | 0.95 | 0.89 | 0.81 |
 * | `float64` | 0.79 | 0.79 | 1.04 | 0.53 | 1.20 | 1.35 | 1.48 | 0.71 |
 *
 * | | `sin` | `cos` | `tan` | `asin` | `acos` | `atan` | `atan2` | `hypot` |
 * |---|---|---|---|---|---|---|---|---|
 * | `float32` | 1.50 | 1.52 | 3.10 | 1.36 | 1.34 | 1.21 | 1.66 | 1.02 |
 * | `float64` | 1.19 | 1.32 | 1.38 | 1.90 | 1.17 | 1.27 | 1.46 | 1.50 |
 *
 * | | `sinh` | `cosh` | `tanh` | `asinh` | `acosh` | `atanh` | `rsqrt` | `cbrt` | `erf` |
 * |---|---|---|---|---|---|---|---|---|---|
 * | `float32` | 1.62 | 1.55 | 1.82 | 1.35 | 1.34 | 1.35 | 1.52 | 1.00 | 1.04 |
 * | `float64` | 1.32 | 1.14 | 1.15 | 1.00 | 0.99 | 1.00 | 0.51 | 0.50 | 1.22 |
 */
export interface Value<T extends ValueType = ScalarType> {
  /** `this + other` */
  add(other: Operand<T>): Value<T>;
  /** `this - other` */
  sub(other: Operand<T>): Value<T>;
  /** `this * other` */
  mul(other: Operand<T>): Value<T>;
  /** `this * factor + term`, with no rounding of the product. */
  mulAdd(factor: Operand<T>, term: Operand<T>): Value<T>;
  /** The upper half of the full product. */
  mulHigh(this: Value<Word>, other: Operand<T>): Value<T>;
  /** `this / other`. Integers round towards zero, as in C. */
  div(other: Operand<T>): Value<T>;
  /** `this % other`, which has the sign of this, as in C. */
  rem(this: Value<IntegerType>, other: Operand<T>): Value<T>;
  /** The lesser. Of a number and a NaN it is the number, as in C. */
  min(other: Operand<T>): Value<T>;
  /** The greater. Of a number and a NaN it is the number, as in C. */
  max(other: Operand<T>): Value<T>;
  /** `-this` */
  neg(): Value<T>;
  /** The magnitude. */
  abs(): Value<T>;
  /** `this & other`. Of two conditions, both are evaluated. */
  and(this: Value<IntegerType | 'bool'>, other: Operand<T>): Value<T>;
  /** `this | other`. Of two conditions, both are evaluated. */
  or(this: Value<IntegerType | 'bool'>, other: Operand<T>): Value<T>;
  /** `this ^ other` */
  xor(this: Value<IntegerType | 'bool'>, other: Operand<T>): Value<T>;
  /** `~this`, or `!this` for a condition. */
  not(this: Value<IntegerType | 'bool'>): Value<T>;
  /** `this << count`. A count past the width gives 0. */
  shl(this: Value<IntegerType>, count: Value<IntegerType> | number): Value<T>;
  /** `this >> count`, which keeps the sign of a signed type. */
  shr(this: Value<IntegerType>, count: Value<IntegerType> | number): Value<T>;
  /** How many bits are set. */
  popCount(this: Value<Word>): Value<'uint32'>;
  /** How many zeros come before the highest bit that is set. */
  leadingZeros(this: Value<Word>): Value<'uint32'>;
  /** `this == other` */
  eq(this: Value<ScalarType>, other: Operand<T>): Value<'bool'>;
  /** `this != other` */
  ne(this: Value<ScalarType>, other: Operand<T>): Value<'bool'>;
  /** `this < other` */
  lt(this: Value<ScalarType>, other: Operand<T>): Value<'bool'>;
  /** `this <= other` */
  le(this: Value<ScalarType>, other: Operand<T>): Value<'bool'>;
  /** `this > other` */
  gt(this: Value<ScalarType>, other: Operand<T>): Value<'bool'>;
  /** `this >= other` */
  ge(this: Value<ScalarType>, other: Operand<T>): Value<'bool'>;
  /** Converts it. Integers wrap; a float becomes an integer towards zero, and another float to the nearest. */
  to<U extends ScalarType>(type: U): Value<U>;
  /** Takes its bits for a number of another type of the same size. */
  bitsAs<U extends IntegerType | FloatType | PackedType>(type: U): Value<U>;
  /** The halves of a pair, of which `low` comes first in memory. */
  unpack<P extends PackedType>(this: { readonly type: P }): [low: Value<HalfOf<P>>, high: Value<HalfOf<P>>];
  /** The square root, correctly rounded. */
  sqrt(this: Value<FloatType>): Value<T>;
  /** The whole number at or below it. */
  floor(this: Value<FloatType>): Value<T>;
  /** The whole number at or above it. */
  ceil(this: Value<FloatType>): Value<T>;
  /** Its whole part. */
  trunc(this: Value<FloatType>): Value<T>;
  /** The nearest whole number, or the even one of two. */
  round(this: Value<FloatType>): Value<T>;
  /** `1 / sqrt(this)` */
  rsqrt(this: Value<FloatType>): Value<T>;
  /** The cube root. */
  cbrt(this: Value<FloatType>): Value<T>;
  /** `e ** this` */
  exp(this: Value<FloatType>): Value<T>;
  /** `2 ** this` */
  exp2(this: Value<FloatType>): Value<T>;
  /** `e ** this - 1`, which is accurate near 0. */
  expm1(this: Value<FloatType>): Value<T>;
  /** The natural logarithm. */
  log(this: Value<FloatType>): Value<T>;
  /** The logarithm to base 2. */
  log2(this: Value<FloatType>): Value<T>;
  /** The logarithm to base 10. */
  log10(this: Value<FloatType>): Value<T>;
  /** `log(1 + this)`, which is accurate near 0. */
  log1p(this: Value<FloatType>): Value<T>;
  /** The sine of an angle in radians, however large. */
  sin(this: Value<FloatType>): Value<T>;
  /** The cosine of an angle in radians, however large. */
  cos(this: Value<FloatType>): Value<T>;
  /** The tangent of an angle in radians, however large. */
  tan(this: Value<FloatType>): Value<T>;
  /** The arc sine. */
  asin(this: Value<FloatType>): Value<T>;
  /** The arc cosine. */
  acos(this: Value<FloatType>): Value<T>;
  /** The arc tangent. */
  atan(this: Value<FloatType>): Value<T>;
  /** The hyperbolic sine. */
  sinh(this: Value<FloatType>): Value<T>;
  /** The hyperbolic cosine. */
  cosh(this: Value<FloatType>): Value<T>;
  /** The hyperbolic tangent. */
  tanh(this: Value<FloatType>): Value<T>;
  /** The inverse of `sinh`. */
  asinh(this: Value<FloatType>): Value<T>;
  /** The inverse of `cosh`. */
  acosh(this: Value<FloatType>): Value<T>;
  /** The inverse of `tanh`. */
  atanh(this: Value<FloatType>): Value<T>;
  /** The error function. */
  erf(this: Value<FloatType>): Value<T>;
  /** `this ** exponent`, with the special cases of C. */
  pow(this: Value<FloatType>, exponent: Operand<T>): Value<T>;
  /** The angle of the point `(x, this)`, from -π to π. */
  atan2(this: Value<FloatType>, x: Operand<T>): Value<T>;
  /** `sqrt(this ** 2 + other ** 2)`, without overflow on the way. */
  hypot(this: Value<FloatType>, other: Operand<T>): Value<T>;
  /** `this % other`, which is exact and has the sign of this. */
  fmod(this: Value<FloatType>, other: Operand<T>): Value<T>;
  /** `this * 2 ** exponent` */
  ldexp(this: Value<FloatType>, exponent: Operand<'int32'>): Value<T>;
  /** What `ldexp` would make it from, with a fraction of at least 0.5 and less than 1 in magnitude. */
  frexp(this: Value<FloatType>): [fraction: Value<T>, exponent: Value<'int32'>];
  /** The magnitude of this, with the sign of `sign`. */
  copySign(this: Value<FloatType>, sign: Operand<T>): Value<T>;
  /** Whether it is not a number. */
  isNaN(this: Value<FloatType>): Value<'bool'>;
  /** Whether it is infinite, of either sign. */
  isInf(this: Value<FloatType>): Value<'bool'>;
  /** Whether it is neither infinite nor a NaN. */
  isFinite(this: Value<FloatType>): Value<'bool'>;
}

/**
 * A number or a truth that each thread of a kernel has. Both sides of an operator have the same type, and a JavaScript
 * number becomes a constant of that type.
 */
// biome-ignore lint/suspicious/noUnsafeDeclarationMerging: `methods` implements the interface
export class Value<T extends ValueType = ScalarType> extends Register<T> {
  /** @internal */
  [Symbol.toPrimitive](): never {
    throw traceError(
      `A traced ${this.type} was used as a JavaScript value.`,
      "It has no value until the kernel runs, so JavaScript's operators cannot have it. Write a.add(b) for a + b, a.lt(b) for a < b, p.at(i) for p[i], and p.set(i, a) for p[i] = a.",
    );
  }

  /** @internal */
  [inspect.custom](): string {
    return `Value <${this.type}>`;
  }
}

type Method = (this: Value, ...operands: never[]) => unknown;

/** Methods that `emitter` traces, given the method's name, the value, and `count` operands. Further arguments are ignored. */
function methodsBy<const Name extends string>(
  emitter: (name: NoInfer<Name>, value: Register, ...operands: never[]) => Register,
  count: 0 | 1 | 2,
  names: readonly Name[],
): Record<Name, Method> {
  const methodFor = (name: Name): Method =>
    function (a, b) {
      if (count === 0) return asValue(emitter(name, this));
      return asValue(count === 1 ? emitter(name, this, a) : emitter(name, this, a, b));
    };
  return Object.fromEntries(names.map((name) => [name, methodFor(name)])) as Record<Name, Method>;
}

const methods: Record<Exclude<keyof Value, keyof Register | symbol>, Method> = {
  ...methodsBy(operate, 0, ['abs', 'not', 'sqrt', 'floor', 'ceil', 'trunc', 'round']),
  ...methodsBy(operate, 1, ['add', 'sub', 'mul', 'mulHigh', 'div', 'rem', 'min', 'max', 'and', 'or', 'xor']),
  ...methodsBy(operate, 2, ['mulAdd']),
  ...methodsBy(shift, 1, ['shl', 'shr']),
  ...methodsBy(countBits, 0, ['popCount', 'leadingZeros']),
  ...methodsBy(compare, 1, ['eq', 'ne', 'lt', 'le', 'gt', 'ge']),
  ...methodsBy(evaluate, 0, ['rsqrt', 'cbrt', 'exp', 'exp2', 'expm1', 'log', 'log2', 'log10', 'log1p', 'erf']),
  ...methodsBy(evaluate, 0, ['sin', 'cos', 'tan', 'asin', 'acos', 'atan']),
  ...methodsBy(evaluate, 0, ['sinh', 'cosh', 'tanh', 'asinh', 'acosh', 'atanh']),
  ...methodsBy(evaluate, 1, ['pow', 'atan2', 'hypot', 'fmod']),
  ...methodsBy(classify, 0, ['isNaN', 'isInf', 'isFinite']),
  neg() {
    return asValue(this.type.startsWith('uint') ? operate('add', operate('not', this), 1) : operate('neg', this));
  },
  to(type: ValueType) {
    return asValue(convert(this, type));
  },
  bitsAs(type: ValueType) {
    return asValue(reinterpret(this, type));
  },
  unpack() {
    if (!isPacked(this.type))
      throw traceError(
        `A value of type ${this.type} is no pair to unpack().`,
        "For the halves of a word, write value.bitsAs('float16x2').unpack().",
      );
    return unpackHalves(this as Register as Register<PackedType>).map(asValue);
  },
  ldexp(exponent: unknown) {
    return asValue(ldexp(this, exponent));
  },
  frexp() {
    return frexp(this).map(asValue);
  },
  copySign(sign: unknown) {
    return asValue(copySign(this, sign));
  },
};

for (const [name, value] of Object.entries(methods)) {
  Object.defineProperty(Value.prototype, name, { value, writable: true, configurable: true });
}

/** Gives a register the methods of a value. */
export function asValue(result: Register): AnyValue {
  return new Value(result.type, result.register, result.scope);
}

/** Emits an instruction with a result of `type`. An operand is a value, or PTX as it stands. */
export function instruction<T extends ValueType>(
  type: T,
  opcode: string,
  ...operands: (Value<ValueType> | string)[]
): Value<T> {
  return asValue(emit(type, opcode, ...operands));
}

/** As `a.min(b)` or `a.max(b)` of floats, but a NaN if either is one. */
export function propagatingNaN(name: 'min' | 'max', a: Value, b: Value): AnyValue {
  return asValue(extremeOrNaN(name, a, b));
}

/** A new value of `type` with the bits of `source`. */
export function move<T extends ValueType>(type: T, source: Value<ValueType> | string): Value<T> {
  return asValue(emitMove(type, source));
}

/** An operand of `type` as a value, which a constant is made into. */
export function valueFrom(call: string, type: ValueType, operand: unknown): AnyValue {
  const register = registerFrom(call, type, operand);
  return register === operand ? (operand as AnyValue) : asValue(register);
}

/** As `emitCall`, with a value for a result. */
export function callFunction<T extends ValueType>(...call: Parameters<typeof emitCall<T>>): Value<T> {
  return asValue(emitCall(...call));
}
