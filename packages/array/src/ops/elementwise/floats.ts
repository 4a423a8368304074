// In a kernel: the functions of real floats that kernel values have no method for. Those of bits also take halves as they are.

import { type DType, dtypes } from '@cu/base';
import { constant, select, type Value } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';

/** Its bits, as a signed integer. */
function bitsOf(a: AnyValue): AnyValue {
  return a.bitsAs(`int${8 * dtypes[a.type as DType].bytes}` as 'int32');
}

/** The bits of `a` that are its sign, and those that are not. */
function signAndSize(a: AnyValue): [sign: AnyValue, size: AnyValue] {
  const bits = bitsOf(a);
  const mask: AnyValue = constant(bits.type, 2n ** BigInt(8 * dtypes[a.type as DType].bytes - 1) - 1n);
  return [bits.and(mask.not()), bits.and(mask)];
}

/** Whether the sign is negative, also that of a zero or a NaN. */
export function signBit(a: AnyValue): Value<'bool'> {
  return bitsOf(a).lt(0);
}

/** `a` with the sign of `b`. */
export function copySign(a: AnyValue, b: AnyValue): AnyValue {
  return signAndSize(a)[1].or(signAndSize(b)[0]).bitsAs(a.type);
}

/** The neighbour of `a` that is nearer to `b`, or `b` if they are equal. */
export function nextAfter(a: AnyValue, b: AnyValue): AnyValue {
  const bits = bitsOf(a);
  const isOutwards = a.lt(b).xor(signBit(a));
  const next: AnyValue = select(a.eq(0), signAndSize(b)[0].or(1), select(isOutwards, bits.add(1), bits.sub(1)));
  return select(a.ne(a), a, select(b.ne(b).or(a.eq(b)), b, next.bitsAs(a.type)));
}

/** `log(exp(a) + exp(b))` */
export function logAddExp(a: AnyValue, b: AnyValue): AnyValue {
  // Equal infinities have no difference.
  return a.max(b).add(select(a.eq(b), Math.LN2, a.sub(b).abs().neg().exp().log1p()));
}
