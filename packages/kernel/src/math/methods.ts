import { operate } from '../operators.ts';
import type { FloatType, ScalarType } from '../types.ts';
import type { Operand, Value } from '../value.ts';
import { classify, copySign, evaluate, frexp, ldexp } from './operations.ts';

/** What only floats can do. Each is within 2 ulp (`pow` and `tan` within 4), and has the special values of C. */
export abstract class FloatMethods<T extends ScalarType> {
  /** The square root, correctly rounded. */
  sqrt(this: Value<FloatType>): Value<T> {
    return operate('sqrt', this);
  }

  /** The whole number at or below it. */
  floor(this: Value<FloatType>): Value<T> {
    return operate('floor', this);
  }

  /** The whole number at or above it. */
  ceil(this: Value<FloatType>): Value<T> {
    return operate('ceil', this);
  }

  /** Its whole part. */
  trunc(this: Value<FloatType>): Value<T> {
    return operate('trunc', this);
  }

  /** The nearest whole number, or the even one of two. */
  round(this: Value<FloatType>): Value<T> {
    return operate('round', this);
  }

  /** `1 / sqrt(this)` */
  rsqrt(this: Value<FloatType>): Value<T> {
    return evaluate('rsqrt', this);
  }

  /** The cube root. */
  cbrt(this: Value<FloatType>): Value<T> {
    return evaluate('cbrt', this);
  }

  /** `e ** this` */
  exp(this: Value<FloatType>): Value<T> {
    return evaluate('exp', this);
  }

  /** `2 ** this` */
  exp2(this: Value<FloatType>): Value<T> {
    return evaluate('exp2', this);
  }

  /** `e ** this - 1`, which is accurate near 0. */
  expm1(this: Value<FloatType>): Value<T> {
    return evaluate('expm1', this);
  }

  /** The natural logarithm. */
  log(this: Value<FloatType>): Value<T> {
    return evaluate('log', this);
  }

  /** The logarithm to base 2. */
  log2(this: Value<FloatType>): Value<T> {
    return evaluate('log2', this);
  }

  /** The logarithm to base 10. */
  log10(this: Value<FloatType>): Value<T> {
    return evaluate('log10', this);
  }

  /** `log(1 + this)`, which is accurate near 0. */
  log1p(this: Value<FloatType>): Value<T> {
    return evaluate('log1p', this);
  }

  /** The sine of an angle in radians, however large. */
  sin(this: Value<FloatType>): Value<T> {
    return evaluate('sin', this);
  }

  /** The cosine of an angle in radians, however large. */
  cos(this: Value<FloatType>): Value<T> {
    return evaluate('cos', this);
  }

  /** The tangent of an angle in radians, however large. */
  tan(this: Value<FloatType>): Value<T> {
    return evaluate('tan', this);
  }

  /** The arc sine. */
  asin(this: Value<FloatType>): Value<T> {
    return evaluate('asin', this);
  }

  /** The arc cosine. */
  acos(this: Value<FloatType>): Value<T> {
    return evaluate('acos', this);
  }

  /** The arc tangent. */
  atan(this: Value<FloatType>): Value<T> {
    return evaluate('atan', this);
  }

  /** The hyperbolic sine. */
  sinh(this: Value<FloatType>): Value<T> {
    return evaluate('sinh', this);
  }

  /** The hyperbolic cosine. */
  cosh(this: Value<FloatType>): Value<T> {
    return evaluate('cosh', this);
  }

  /** The hyperbolic tangent. */
  tanh(this: Value<FloatType>): Value<T> {
    return evaluate('tanh', this);
  }

  /** The inverse of `sinh`. */
  asinh(this: Value<FloatType>): Value<T> {
    return evaluate('asinh', this);
  }

  /** The inverse of `cosh`. */
  acosh(this: Value<FloatType>): Value<T> {
    return evaluate('acosh', this);
  }

  /** The inverse of `tanh`. */
  atanh(this: Value<FloatType>): Value<T> {
    return evaluate('atanh', this);
  }

  /** The error function. */
  erf(this: Value<FloatType>): Value<T> {
    return evaluate('erf', this);
  }

  /** `this ** exponent`, with the special cases of C. */
  pow(this: Value<FloatType>, exponent: Operand<T>): Value<T> {
    return evaluate('pow', this, exponent);
  }

  /** The angle of the point `(x, this)`, from -π to π. */
  atan2(this: Value<FloatType>, x: Operand<T>): Value<T> {
    return evaluate('atan2', this, x);
  }

  /** `sqrt(this ** 2 + other ** 2)`, without overflow on the way. */
  hypot(this: Value<FloatType>, other: Operand<T>): Value<T> {
    return evaluate('hypot', this, other);
  }

  /** `this % other`, which is exact and has the sign of this. */
  fmod(this: Value<FloatType>, other: Operand<T>): Value<T> {
    return evaluate('fmod', this, other);
  }

  /** `this * 2 ** exponent` */
  ldexp(this: Value<FloatType>, exponent: Operand<'int32'>): Value<T> {
    return ldexp(this, exponent);
  }

  /** What `ldexp` would make it from, with a fraction of at least 0.5 and less than 1 in magnitude. */
  frexp(this: Value<FloatType>): [fraction: Value<T>, exponent: Value<'int32'>] {
    return frexp(this);
  }

  /** The magnitude of this, with the sign of `sign`. */
  copySign(this: Value<FloatType>, sign: Operand<T>): Value<T> {
    return copySign(this, sign);
  }

  /** Whether it is not a number. */
  isNaN(this: Value<FloatType>): Value<'bool'> {
    return classify('isNaN', this);
  }

  /** Whether it is infinite, of either sign. */
  isInf(this: Value<FloatType>): Value<'bool'> {
    return classify('isInf', this);
  }

  /** Whether it is neither infinite nor a NaN. */
  isFinite(this: Value<FloatType>): Value<'bool'> {
    return classify('isFinite', this);
  }
}
