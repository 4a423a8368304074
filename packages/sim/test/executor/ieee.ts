// IEEE 754 from its definition, in a way that shares nothing with the simulator's: values are exact BigInts, and
// rounding is a binary search of the bit patterns, which are in order of magnitude.

import { bitsOf, randomBits } from './evaluate.ts';

/** Every value is held times this, so that the smallest double is 1. */
export const ONE = 2n ** 1074n;

const FRACTION_BITS: Record<string, bigint> = { f16: 10n, bf16: 7n, f32: 23n, f64: 52n };

/** A real number: its sign, and a way to compare a magnitude, times `ONE`, with its own. */
export interface Real {
  readonly negative: boolean;
  /** Has the sign of `magnitude - |this|`. */
  excess(magnitude: bigint): bigint;
}

/** The absolute value. */
export const abs = (value: bigint) => (value < 0n ? -value : value);

/** The real number `top / bottom`, where a float's value is `top`. A zero is negative if `negativeZero`. */
export function ratio(top: bigint, bottom: bigint, negativeZero = false): Real {
  const [size, scale] = [abs(top), abs(bottom)];
  return { negative: top === 0n ? negativeZero : top < 0n !== bottom < 0n, excess: (m) => m * scale - size };
}

/** One of the floating-point types. */
export class Ieee {
  readonly sign: bigint;
  readonly infinity: bigint;
  readonly one: bigint;
  readonly #fractionBits: bigint;
  readonly #bias: bigint;

  constructor(readonly type: string) {
    this.#fractionBits = FRACTION_BITS[type] as bigint;
    this.sign = 2n ** BigInt(bitsOf(type) - 1);
    this.infinity = this.sign - 2n ** this.#fractionBits;
    this.#bias = this.infinity >> (this.#fractionBits + 1n);
    this.one = this.#bias << this.#fractionBits;
  }

  isNegative = (bits: bigint) => bits >= this.sign;
  isFinite = (bits: bigint) => bits % this.sign < this.infinity;
  isNaN = (bits: bigint) => bits % this.sign > this.infinity;
  /** One pattern for all NaNs, whose payloads the ISA leaves open. */
  canonical = (bits: bigint) => (this.isNaN(bits) ? this.sign - 1n : bits);
  flush = (bits: bigint) => (bits & this.infinity ? bits : bits & this.sign);

  /** The value, times `ONE`. Infinity counts as the power of two after the largest number. */
  value = (bits: bigint): bigint => {
    const exponent = (bits & this.infinity) >> this.#fractionBits;
    const fraction = bits & ((1n << this.#fractionBits) - 1n);
    const significand = exponent === 0n ? 2n * fraction : fraction + (1n << this.#fractionBits);
    const magnitude = significand << (exponent - this.#bias - this.#fractionBits + 1074n);
    return this.isNegative(bits) ? -magnitude : magnitude;
  };

  /** A JavaScript number with the same sign and class, and 1 for any ordinary magnitude. */
  kind = (bits: bigint): number => {
    if (this.isNaN(bits)) return NaN;
    const size = this.isFinite(bits) ? Number(bits % this.sign !== 0n) : Infinity;
    return this.isNegative(bits) ? -size : size;
  };

  /** The bits of a JavaScript number, rounded to nearest. */
  fromNumber(number: number): bigint {
    if (Number.isNaN(number)) return this.sign - 1n;
    if (!Number.isFinite(number)) return this.infinity + (number < 0 ? this.sign : 0n);
    const [bits = 0n] = new BigUint64Array(Float64Array.of(number).buffer);
    return this.round(ratio(new Ieee('f64').value(bits), 1n, Object.is(number, -0)), 'rn');
  }

  round({ negative, excess }: Real, mode: string): bigint {
    let below = 0n;
    for (let step = this.sign / 2n; step > 0n; step /= 2n) {
      if (below + step < this.infinity && excess(this.value(below + step)) <= 0n) below += step;
    }
    // The midpoint may be half a unit. `excess` is linear, or that of a root, which is never at a midpoint.
    const [low, high] = [this.value(below), this.value(below + 1n)];
    const midpoint = (low + high) % 2n === 0n ? excess((low + high) / 2n) : excess(low) + excess(high);
    const nearestIsAbove = midpoint < 0n || (midpoint === 0n && below % 2n === 1n);
    const goesUp = mode === 'rn' ? nearestIsAbove : excess(low) !== 0n && mode === (negative ? 'rm' : 'rp');
    return below + BigInt(goesUp) + (negative ? this.sign : 0n);
  }

  /** Zeros, the edges of each range, infinities and a NaN; then numbers near 1 and far from it. */
  pool(): bigint[] {
    const { sign, infinity, one } = this;
    const unit = 1n << this.#fractionBits;
    const edges = [0n, sign, 1n, sign + unit - 1n, unit, one, sign + one, one + 1n, infinity - 1n, infinity];
    const random = randomBits(bitsOf(this.type), 7);
    const near = random.slice(3).map((bits) => (bits & (sign + 4n * unit - 1n)) + one - 2n * unit);
    return [...edges, sign + infinity, infinity + 1n, ...random.slice(0, 3), ...near];
  }
}
