import { inspect } from 'node:util';
import { convert, reinterpret } from './conversion.ts';
import { FloatMethods } from './math/methods.ts';
import { compare, countBits, operate, shift } from './operators.ts';
import { type Scope, traceError } from './trace.ts';
import type { FloatType, IntegerType, Literal, ScalarType, Word } from './types.ts';

/** A traced value, or a constant of its type. */
export type Operand<T extends ScalarType> = Value<T> | Literal<T>;

/** A value whose type is known only as the kernel is traced. */
// biome-ignore lint/suspicious/noExplicitAny: it must have the methods of every type.
export type AnyValue = Value<any>;

/** What marks the values of every copy of the package. */
const valueKey = Symbol.for('cu.value');

/**
 * A number or a truth that each thread of a kernel has. Both sides of an operator have the same type, and a JavaScript
 * number becomes a constant of that type. Integers wrap, and each float operation is rounded by itself.
 */
export class Value<T extends ScalarType = ScalarType> extends FloatMethods<T> {
  readonly type: T;
  /** @internal */
  readonly register: string;
  /** @internal */
  readonly scope: Scope;

  /** @internal */
  constructor(type: T, register: string, scope: Scope) {
    super();
    this.type = type;
    this.register = register;
    this.scope = scope;
  }

  /** @internal */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return typeof value === 'object' && value !== null && valueKey in value;
  }

  /** @internal */
  get [valueKey](): true {
    return true;
  }

  /** `this + other` */
  add(other: Operand<T>): Value<T> {
    return operate('add', this, other);
  }

  /** `this - other` */
  sub(other: Operand<T>): Value<T> {
    return operate('sub', this, other);
  }

  /** `this * other` */
  mul(other: Operand<T>): Value<T> {
    return operate('mul', this, other);
  }

  /** `this * factor + term`, with no rounding of the product. */
  mulAdd(factor: Operand<T>, term: Operand<T>): Value<T> {
    return operate('mulAdd', this, factor, term);
  }

  /** The upper half of the full product. */
  mulHigh(this: Value<Word>, other: Operand<T>): Value<T> {
    return operate('mulHigh', this, other);
  }

  /** `this / other`. Integers round towards zero, as in C. */
  div(other: Operand<T>): Value<T> {
    return operate('div', this, other);
  }

  /** `this % other`, which has the sign of this, as in C. */
  rem(this: Value<IntegerType>, other: Operand<T>): Value<T> {
    return operate('rem', this, other);
  }

  /** The lesser. Of a number and a NaN it is the number, as in C. */
  min(other: Operand<T>): Value<T> {
    return operate('min', this, other);
  }

  /** The greater. Of a number and a NaN it is the number, as in C. */
  max(other: Operand<T>): Value<T> {
    return operate('max', this, other);
  }

  /** `-this` */
  neg(): Value<T> {
    if (this.type.startsWith('uint')) return operate('add', operate('not', this), 1);
    return operate('neg', this);
  }

  /** The magnitude. */
  abs(): Value<T> {
    return operate('abs', this);
  }

  /** `this & other`. Of two conditions, both are evaluated. */
  and(this: Value<IntegerType | 'bool'>, other: Operand<T>): Value<T> {
    return operate('and', this, other);
  }

  /** `this | other`. Of two conditions, both are evaluated. */
  or(this: Value<IntegerType | 'bool'>, other: Operand<T>): Value<T> {
    return operate('or', this, other);
  }

  /** `this ^ other` */
  xor(this: Value<IntegerType | 'bool'>, other: Operand<T>): Value<T> {
    return operate('xor', this, other);
  }

  /** `~this`, or `!this` for a condition. */
  not(this: Value<IntegerType | 'bool'>): Value<T> {
    return operate('not', this);
  }

  /** `this << count`. A count past the width gives 0. */
  shl(this: Value<IntegerType>, count: Value<IntegerType> | number): Value<T> {
    return shift('shl', this, count);
  }

  /** `this >> count`, which keeps the sign of a signed type. */
  shr(this: Value<IntegerType>, count: Value<IntegerType> | number): Value<T> {
    return shift('shr', this, count);
  }

  /** How many bits are set. */
  popCount(this: Value<Word>): Value<'uint32'> {
    return countBits('popCount', this);
  }

  /** How many zeros come before the highest bit that is set. */
  leadingZeros(this: Value<Word>): Value<'uint32'> {
    return countBits('leadingZeros', this);
  }

  /** `this == other` */
  eq(other: Operand<T>): Value<'bool'> {
    return compare('eq', this, other);
  }

  /** `this != other` */
  ne(other: Operand<T>): Value<'bool'> {
    return compare('ne', this, other);
  }

  /** `this < other` */
  lt(other: Operand<T>): Value<'bool'> {
    return compare('lt', this, other);
  }

  /** `this <= other` */
  le(other: Operand<T>): Value<'bool'> {
    return compare('le', this, other);
  }

  /** `this > other` */
  gt(other: Operand<T>): Value<'bool'> {
    return compare('gt', this, other);
  }

  /** `this >= other` */
  ge(other: Operand<T>): Value<'bool'> {
    return compare('ge', this, other);
  }

  /** Converts it. Integers wrap; a float becomes an integer towards zero, and another float to the nearest. */
  to<U extends ScalarType>(type: U): Value<U> {
    return convert(this, type);
  }

  /** Takes its bits for a number of another type of the same size. */
  bitsAs<U extends IntegerType | FloatType>(type: U): Value<U> {
    return reinterpret(this, type);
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
