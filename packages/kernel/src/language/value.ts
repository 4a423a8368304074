import { inspect } from 'node:util';
import { countBits, shift } from '../emit/bits.ts';
import { emitCall } from '../emit/call.ts';
import { convert, reinterpret } from '../emit/conversion.ts';
import { emit, emitMove, Register, registerFrom } from '../emit/instruction.ts';
import { compare, operate } from '../emit/operators.ts';
import { traceError } from '../emit/trace.ts';
import type { FloatType, IntegerType, Literal, ScalarType, Word } from '../emit/types.ts';
import { classify, copySign, evaluate, frexp, ldexp } from '../math/operations.ts';

/** A traced value, or a constant of its type. */
export type Operand<T extends ScalarType> = Value<T> | Literal<T>;

/** A value whose type is known only as the kernel is traced. */
// biome-ignore lint/suspicious/noExplicitAny: it must have the methods of every type.
export type AnyValue = Value<any>;

/**
 * A number or a truth that each thread of a kernel has. Both sides of an operator have the same type, and a JavaScript
 * number becomes a constant of that type. Integers wrap, and each float operation is rounded by itself. The
 * functions of floats are within 2 ulp (`pow` and `tan` within 4), and have the special values of C.
 */
export class Value<T extends ScalarType = ScalarType> extends Register<T> {
  /** `this + other` */
  add(other: Operand<T>): Value<T> {
    return asValue(operate('add', this, other));
  }

  /** `this - other` */
  sub(other: Operand<T>): Value<T> {
    return asValue(operate('sub', this, other));
  }

  /** `this * other` */
  mul(other: Operand<T>): Value<T> {
    return asValue(operate('mul', this, other));
  }

  /** `this * factor + term`, with no rounding of the product. */
  mulAdd(factor: Operand<T>, term: Operand<T>): Value<T> {
    return asValue(operate('mulAdd', this, factor, term));
  }

  /** The upper half of the full product. */
  mulHigh(this: Value<Word>, other: Operand<T>): Value<T> {
    return asValue(operate('mulHigh', this, other));
  }

  /** `this / other`. Integers round towards zero, as in C. */
  div(other: Operand<T>): Value<T> {
    return asValue(operate('div', this, other));
  }

  /** `this % other`, which has the sign of this, as in C. */
  rem(this: Value<IntegerType>, other: Operand<T>): Value<T> {
    return asValue(operate('rem', this, other));
  }

  /** The lesser. Of a number and a NaN it is the number, as in C. */
  min(other: Operand<T>): Value<T> {
    return asValue(operate('min', this, other));
  }

  /** The greater. Of a number and a NaN it is the number, as in C. */
  max(other: Operand<T>): Value<T> {
    return asValue(operate('max', this, other));
  }

  /** `-this` */
  neg(): Value<T> {
    if (this.type.startsWith('uint')) return asValue(operate('add', operate('not', this), 1));
    return asValue(operate('neg', this));
  }

  /** The magnitude. */
  abs(): Value<T> {
    return asValue(operate('abs', this));
  }

  /** `this & other`. Of two conditions, both are evaluated. */
  and(this: Value<IntegerType | 'bool'>, other: Operand<T>): Value<T> {
    return asValue(operate('and', this, other));
  }

  /** `this | other`. Of two conditions, both are evaluated. */
  or(this: Value<IntegerType | 'bool'>, other: Operand<T>): Value<T> {
    return asValue(operate('or', this, other));
  }

  /** `this ^ other` */
  xor(this: Value<IntegerType | 'bool'>, other: Operand<T>): Value<T> {
    return asValue(operate('xor', this, other));
  }

  /** `~this`, or `!this` for a condition. */
  not(this: Value<IntegerType | 'bool'>): Value<T> {
    return asValue(operate('not', this));
  }

  /** `this << count`. A count past the width gives 0. */
  shl(this: Value<IntegerType>, count: Value<IntegerType> | number): Value<T> {
    return asValue(shift('shl', this, count));
  }

  /** `this >> count`, which keeps the sign of a signed type. */
  shr(this: Value<IntegerType>, count: Value<IntegerType> | number): Value<T> {
    return asValue(shift('shr', this, count));
  }

  /** How many bits are set. */
  popCount(this: Value<Word>): Value<'uint32'> {
    return asValue(countBits('popCount', this));
  }

  /** How many zeros come before the highest bit that is set. */
  leadingZeros(this: Value<Word>): Value<'uint32'> {
    return asValue(countBits('leadingZeros', this));
  }

  /** `this == other` */
  eq(other: Operand<T>): Value<'bool'> {
    return asValue(compare('eq', this, other));
  }

  /** `this != other` */
  ne(other: Operand<T>): Value<'bool'> {
    return asValue(compare('ne', this, other));
  }

  /** `this < other` */
  lt(other: Operand<T>): Value<'bool'> {
    return asValue(compare('lt', this, other));
  }

  /** `this <= other` */
  le(other: Operand<T>): Value<'bool'> {
    return asValue(compare('le', this, other));
  }

  /** `this > other` */
  gt(other: Operand<T>): Value<'bool'> {
    return asValue(compare('gt', this, other));
  }

  /** `this >= other` */
  ge(other: Operand<T>): Value<'bool'> {
    return asValue(compare('ge', this, other));
  }

  /** Converts it. Integers wrap; a float becomes an integer towards zero, and another float to the nearest. */
  to<U extends ScalarType>(type: U): Value<U> {
    return asValue(convert(this, type));
  }

  /** Takes its bits for a number of another type of the same size. */
  bitsAs<U extends IntegerType | FloatType>(type: U): Value<U> {
    return asValue(reinterpret(this, type));
  }

  /** The square root, correctly rounded. */
  sqrt(this: Value<FloatType>): Value<T> {
    return asValue(operate('sqrt', this));
  }

  /** The whole number at or below it. */
  floor(this: Value<FloatType>): Value<T> {
    return asValue(operate('floor', this));
  }

  /** The whole number at or above it. */
  ceil(this: Value<FloatType>): Value<T> {
    return asValue(operate('ceil', this));
  }

  /** Its whole part. */
  trunc(this: Value<FloatType>): Value<T> {
    return asValue(operate('trunc', this));
  }

  /** The nearest whole number, or the even one of two. */
  round(this: Value<FloatType>): Value<T> {
    return asValue(operate('round', this));
  }

  /** `1 / sqrt(this)` */
  rsqrt(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('rsqrt', this));
  }

  /** The cube root. */
  cbrt(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('cbrt', this));
  }

  /** `e ** this` */
  exp(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('exp', this));
  }

  /** `2 ** this` */
  exp2(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('exp2', this));
  }

  /** `e ** this - 1`, which is accurate near 0. */
  expm1(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('expm1', this));
  }

  /** The natural logarithm. */
  log(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('log', this));
  }

  /** The logarithm to base 2. */
  log2(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('log2', this));
  }

  /** The logarithm to base 10. */
  log10(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('log10', this));
  }

  /** `log(1 + this)`, which is accurate near 0. */
  log1p(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('log1p', this));
  }

  /** The sine of an angle in radians, however large. */
  sin(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('sin', this));
  }

  /** The cosine of an angle in radians, however large. */
  cos(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('cos', this));
  }

  /** The tangent of an angle in radians, however large. */
  tan(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('tan', this));
  }

  /** The arc sine. */
  asin(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('asin', this));
  }

  /** The arc cosine. */
  acos(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('acos', this));
  }

  /** The arc tangent. */
  atan(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('atan', this));
  }

  /** The hyperbolic sine. */
  sinh(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('sinh', this));
  }

  /** The hyperbolic cosine. */
  cosh(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('cosh', this));
  }

  /** The hyperbolic tangent. */
  tanh(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('tanh', this));
  }

  /** The inverse of `sinh`. */
  asinh(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('asinh', this));
  }

  /** The inverse of `cosh`. */
  acosh(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('acosh', this));
  }

  /** The inverse of `tanh`. */
  atanh(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('atanh', this));
  }

  /** The error function. */
  erf(this: Value<FloatType>): Value<T> {
    return asValue(evaluate('erf', this));
  }

  /** `this ** exponent`, with the special cases of C. */
  pow(this: Value<FloatType>, exponent: Operand<T>): Value<T> {
    return asValue(evaluate('pow', this, exponent));
  }

  /** The angle of the point `(x, this)`, from -π to π. */
  atan2(this: Value<FloatType>, x: Operand<T>): Value<T> {
    return asValue(evaluate('atan2', this, x));
  }

  /** `sqrt(this ** 2 + other ** 2)`, without overflow on the way. */
  hypot(this: Value<FloatType>, other: Operand<T>): Value<T> {
    return asValue(evaluate('hypot', this, other));
  }

  /** `this % other`, which is exact and has the sign of this. */
  fmod(this: Value<FloatType>, other: Operand<T>): Value<T> {
    return asValue(evaluate('fmod', this, other));
  }

  /** `this * 2 ** exponent` */
  ldexp(this: Value<FloatType>, exponent: Operand<'int32'>): Value<T> {
    return asValue(ldexp(this, exponent));
  }

  /** What `ldexp` would make it from, with a fraction of at least 0.5 and less than 1 in magnitude. */
  frexp(this: Value<FloatType>): [fraction: Value<T>, exponent: Value<'int32'>] {
    const [fraction, exponent] = frexp(this);
    return [asValue(fraction), asValue(exponent)];
  }

  /** The magnitude of this, with the sign of `sign`. */
  copySign(this: Value<FloatType>, sign: Operand<T>): Value<T> {
    return asValue(copySign(this, sign));
  }

  /** Whether it is not a number. */
  isNaN(this: Value<FloatType>): Value<'bool'> {
    return asValue(classify('isNaN', this));
  }

  /** Whether it is infinite, of either sign. */
  isInf(this: Value<FloatType>): Value<'bool'> {
    return asValue(classify('isInf', this));
  }

  /** Whether it is neither infinite nor a NaN. */
  isFinite(this: Value<FloatType>): Value<'bool'> {
    return asValue(classify('isFinite', this));
  }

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

/** Gives a register the methods of a value. */
export function asValue(result: Register): AnyValue {
  return new Value(result.type, result.register, result.scope);
}

/** Emits an instruction with a result of `type`. An operand is a value, or PTX as it stands. */
export function instruction<T extends ScalarType>(type: T, opcode: string, ...operands: (Value | string)[]): Value<T> {
  return asValue(emit(type, opcode, ...operands));
}

/** A new value of `type` with the bits of `source`. */
export function move<T extends ScalarType>(type: T, source: Value | string): Value<T> {
  return asValue(emitMove(type, source));
}

/** An operand of `type` as a value, which a constant is made into. */
export function valueFrom(call: string, type: ScalarType, operand: unknown): AnyValue {
  const register = registerFrom(call, type, operand);
  return register === operand ? (operand as AnyValue) : asValue(register);
}

/** As `emitCall`, with a value for a result. */
export function callFunction<T extends ScalarType>(...call: Parameters<typeof emitCall<T>>): Value<T> {
  return asValue(emitCall(...call));
}
