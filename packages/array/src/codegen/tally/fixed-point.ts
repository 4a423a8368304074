// Sums of floats that do not depend on their order. A first pass finds the greatest exponent among a sum's terms. A second
// rounds each term to a fixed point below that, and adds integers.

import { floatFormats } from '@cu/base';
import { constant, select, type Value } from '@cu/kernel';
import { type AnyValue, instruction } from '@cu/kernel/internal';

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

/** A term's biased exponent, plus 1 so that 0 is left for a sum that changes nothing: of no terms, or only of -0. */
export function scaleOf(term: AnyValue): Word {
  const { fractionBits } = floatFormats[term.type as Float];
  const bits: AnyValue = term.abs().bitsAs(term.type === 'float32' ? 'uint32' : 'uint64');
  const isNeutral = term.neg().bitsAs(bits.type).eq(0);
  const scale: Word = bits.shr(fractionBits).to('uint32').add(isNeutral.not().to('uint32'));
  return select(term.isFinite(), scale, term.isNaN().to('uint32').add(infiniteScale));
}

/** A term as integers. If some term is infinite, the halves of the first limb count the infinities of each sign. */
export function limbsOf(term: AnyValue, scale: Word, bits: Value<'int32'>): Long[] {
  const scaled = shifted(term.type, term.to('float64'), shiftOf(term.type, scale, bits));
  const whole = nearest(scaled);
  const rest = (): Long => nearest(scaled.sub(whole.to('int64').to('float64')).mul(powerOf2(bits)));
  const parts = limbCount(term.type) === 1 ? [whole] : [whole, rest()];
  const infinities: Long = term.isInf().to('uint64').shl(term.lt(0).to('uint32').mul(32));
  const areFinite = scale.lt(infiniteScale);
  return parts.map((part, limb) => select(areFinite, part, limb === 0 ? infinities : constant('uint64', 0)));
}

/** The sum that the totals of the limbs stand for. */
export function sumOf(type: Float, limbs: readonly Long[], scale: Word, bits: Value<'int32'>): Value<'float64'> {
  const [high, low] = limbs.map((limb) => limb.to('int64').to('float64')) as [Value<'float64'>, Value<'float64'>?];
  const sum = shifted(type, low ? low.mulAdd(powerOf2(bits.neg()), high) : high, shiftOf(type, scale, bits).neg());
  const counts = limbs[0] as Long;
  const infinity = (count: Word): Value<'float64'> => select(count.eq(0), 0, constant('float64', Infinity));
  const infinite = infinity(counts.to('uint32')).sub(infinity(counts.shr(32).to('uint32')));
  return select(scale.lt(infiniteScale), sum, select(scale.eq(nanScale), Number.NaN, infinite));
}

const nearest = (value: Value<'float64'>): Long => instruction('uint64', 'cvt.rni.s64.f64', value);

const powerOf2 = (exponent: Value<'int32'>): Value<'float64'> =>
  exponent.add(1023).to('int64').shl(52).bitsAs('float64');

/** `ldexp` for the shifts of sums of `type`, with no call and no branch. Those of float64 can be too far for one factor. */
function shifted(type: Float, value: Value<'float64'>, shift: Value<'int32'>): Value<'float64'> {
  if (type === 'float32') return value.mul(powerOf2(shift));
  const half = shift.shr(1);
  return value.mul(powerOf2(half)).mul(powerOf2(shift.sub(half)));
}

/** The power of 2 that takes every term of this scale to below `2 ** bits`. */
function shiftOf(type: Float, scale: Word, bits: Value<'int32'>): Value<'int32'> {
  return bits.add(floatFormats[type].bias).sub(scale.to('int32'));
}
