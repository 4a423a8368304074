// Sums of floats that do not depend on their order. A first pass finds the greatest exponent among a sum's terms. A second
// rounds each term to a fixed point below that, and adds integers.

import { floatFormats } from '@cu/base';
import { constant, select, type Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';

type Float = 'float32' | 'float64';
type Word = Value<'uint32'>;
type Long = Value<'uint64'>;

/** The scales of terms that are not finite, which are above those of all numbers. */
const infiniteScale = 2 ** 11;
const nanScale = infiniteScale + 1;

/** How many 64-bit integers hold a sum. */
export function limbCount(type: Float): number {
  return type === 'float32' ? 1 : 2;
}

/** How many bits of a limb a term may have, so that the sum of `termCount` cannot overflow. */
export function bitsPerLimb(termCount: number): number {
  return 62 - Math.ceil(Math.log2(termCount));
}

/** A term's biased exponent, plus 1 so that 0 is left for a sum of no terms. */
export function scaleOf(term: AnyValue): Word {
  const { fractionBits } = floatFormats[term.type as Float];
  const bits: AnyValue = term.abs().bitsAs(term.type === 'float32' ? 'uint32' : 'uint64');
  const scale: Word = bits.shr(fractionBits).to('uint32').add(1);
  return select(term.isFinite(), scale, term.isNaN().to('uint32').add(infiniteScale));
}

/** A term as integers. If some term is infinite, the halves of the first limb count the infinities of each sign. */
export function limbsOf(term: AnyValue, scale: Word, bits: Value<'int32'>): Long[] {
  const scaled: AnyValue = term.ldexp(shiftOf(term.type, scale, bits));
  const whole: AnyValue = scaled.round();
  const parts = limbCount(term.type) === 1 ? [whole] : [whole, scaled.sub(whole).ldexp(bits).round()];
  const infinities: Long = term.isInf().to('uint64').shl(term.lt(0).to('uint32').mul(32));
  const areFinite = scale.lt(infiniteScale);
  return parts.map((part, limb) =>
    select(areFinite, part.to('int64').to('uint64'), limb === 0 ? infinities : constant('uint64', 0)),
  );
}

/** The sum that the totals of the limbs stand for. */
export function sumOf(type: Float, limbs: readonly Long[], scale: Word, bits: Value<'int32'>): Value<'float64'> {
  const [high, low] = limbs.map((limb) => limb.to('int64').to('float64')) as [Value<'float64'>, Value<'float64'>?];
  const sum = (low ? high.add(low.ldexp(bits.neg())) : high).ldexp(shiftOf(type, scale, bits).neg());
  const counts = limbs[0] as Long;
  const infinity = (count: Word): Value<'float64'> => select(count.eq(0), 0, constant('float64', Infinity));
  const infinite = infinity(counts.to('uint32')).sub(infinity(counts.shr(32).to('uint32')));
  return select(scale.lt(infiniteScale), sum, select(scale.eq(nanScale), Number.NaN, infinite));
}

/** The power of 2 that takes every term of this scale to below `2 ** bits`. */
function shiftOf(type: Float, scale: Word, bits: Value<'int32'>): Value<'int32'> {
  const bias = type === 'float32' ? 127 : 1023;
  return bits.add(bias).sub(scale.to('int32'));
}
