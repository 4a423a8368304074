// The floating-point formats narrower than a double, and how a double is rounded to them.

import { floatFormats } from '@cu/base';
import { asDouble, asWords, doubleOf } from './scratch.ts';

/** Math.pow is slow, and so is making a double from two words. */
const POWERS_OF_TWO = Float64Array.from({ length: 2047 }, (_, at) => doubleOf(0, at << 20));

/** For the exponent of a normal double. */
export const powerOfTwo = (exponent: number): number => POWERS_OF_TWO[exponent + 1023] as number;

/** To nearest even, to nearest with ties away from zero, towards zero, down, and up. */
export type Rounding = 'rn' | 'rna' | 'rz' | 'rm' | 'rp';

/** Whether a magnitude rounds up, given the fraction of its last place that would be lost. */
export function roundsUp(rounding: Rounding, negative: boolean, odd: boolean, fraction: number): boolean {
  if (rounding === 'rn') return fraction > 0.5 || (fraction === 0.5 && odd);
  if (rounding === 'rna') return fraction >= 0.5;
  return fraction > 0 && rounding === (negative ? 'rm' : 'rp');
}

/** An IEEE 754 format of at most 32 bits. */
export class Format {
  readonly fractionBits: number;
  readonly #bias: number;
  readonly signBit: number;
  /** The bits of infinity, which are also the mask of the exponent. */
  readonly infinity: number;
  /** The largest finite number. */
  readonly largest: number;
  /** The smallest positive number that is normal. */
  readonly smallest: number;
  /** Its exponent. */
  readonly minExponent: number = 0;

  constructor({ fractionBits, bias }: { readonly fractionBits: number; readonly bias: number }) {
    this.fractionBits = fractionBits;
    this.#bias = bias;
    this.signBit = (2 * bias + 2) << fractionBits;
    this.infinity = (2 * bias + 1) << fractionBits;
    this.largest = (2 - 2 ** -fractionBits) * 2 ** this.#bias;
    this.minExponent = 1 - bias;
    this.smallest = 2 ** this.minExponent;
  }

  /** The number that these bits stand for. */
  decode(bits: number): number {
    const unit = 1 << this.fractionBits;
    const exponent = (bits & this.infinity) >> this.fractionBits;
    const fraction = bits & (unit - 1);
    const sign = bits & this.signBit ? -1 : 1;
    if ((bits & this.infinity) === this.infinity) return fraction === 0 ? sign * Infinity : NaN;
    const significand = exponent === 0 ? 2 * fraction : unit + fraction;
    return sign * significand * powerOfTwo(exponent - this.#bias - this.fractionBits);
  }

  /** The bits of a number, rounded. A NaN becomes the GPU's, which has every bit but the sign. */
  encode(value: number, rounding: Rounding): number {
    if (Number.isNaN(value)) return (this.signBit - 1) | 0;
    asDouble[0] = value;
    const top = asWords[1] as number;
    const sign = top < 0 ? this.signBit : 0;
    if (!Number.isFinite(value)) return sign | this.infinity;
    const exponent = Math.max(((top >> 20) & 0x7ff) - 1023, this.minExponent);
    if (exponent > this.#bias) return sign | (this.infinity - (roundsUp(rounding, top < 0, true, 0.75) ? 0 : 1));
    const scaled = Math.abs(value) * powerOfTwo(this.fractionBits - exponent);
    const whole = Math.floor(scaled);
    const rounded = roundsUp(rounding, top < 0, (whole & 1) === 1, scaled - whole) ? whole + 1 : whole;
    // The significand's leading one, and any carry out of it, add to the exponent.
    return sign | (((exponent + this.#bias - 1) << this.fractionBits) + rounded);
  }

  /**
   * What `.ftz` makes of a result below `smallest`: zero, unless it would round up to that even if the exponent had no
   * lower limit. Twice the number has all its precision.
   */
  flushResult(value: number, rounding: Rounding): number {
    const rounded = this.decode(this.encode(2 * value, rounding)) / 2;
    return Math.abs(rounded) < this.smallest ? 0 * value : rounded;
  }

  /** Turns a subnormal number into a zero of its sign. */
  flush(bits: number): number {
    return bits & this.infinity ? bits : bits & this.signBit;
  }
}

/** `e4m3` has no infinity. It spends that exponent on more numbers, but for the very last, which is its NaN. */
class FiniteFormat extends Format {
  override readonly largest = 448;

  override decode(bits: number): number {
    if ((bits & this.infinity) !== this.infinity) return super.decode(bits);
    return (bits & 0x7f) === 0x7f ? NaN : 2 * super.decode(bits - 8);
  }

  /** The number must be no larger than `largest`. */
  override encode(value: number, rounding: Rounding): number {
    return Math.abs(value) >= 128 ? super.encode(value / 2, rounding) + 8 : super.encode(value, rounding);
  }
}

/** The formats by their PTX names. A register holds a `tf32` in its top 19 bits. */
export const FORMATS = {
  e4m3: new FiniteFormat({ fractionBits: 3, bias: 7 }),
  e5m2: new Format({ fractionBits: 2, bias: 15 }),
  f16: new Format(floatFormats.float16),
  bf16: new Format(floatFormats.bfloat16),
  tf32: new Format({ ...floatFormats.float32, fractionBits: 10 }),
  f32: new Format(floatFormats.float32),
} as const;

/** The nearest whole number, or the even one of two. */
export function roundToEven(value: number): number {
  const nearest = Math.round(value);
  return nearest - value === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest;
}
