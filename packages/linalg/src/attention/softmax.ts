// The arithmetic of a softmax that is kept up as scores arrive, which attention's kernels share.

import { constant, fast, select, type Value } from '@cu/kernel';

/** float32 or float64. */
export type Float = Value<'float32'>;

/** The weight of a score, relative to `top`. `toBase2` makes a score a power of 2. */
export function weightOf(score: Float, top: Float, toBase2: Float): Float {
  const power = score.sub(top).mul(toBase2);
  return power.type === 'float32' ? fast.exp2(power) : power.exp2();
}

/** A peak to subtract from scores. If all are masked, it must leave them as they are. */
export function withoutInfinity(peak: Float): Float {
  return select(peak.eq(-Infinity), 0, peak);
}

/** What normalises weights that have this total. A query with no keys gets zeros. */
export function inverseOf(total: Float): Float {
  return select(total.eq(0), 0, constant(total.type, 1).div(total));
}
