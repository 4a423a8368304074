// NumPy's order of each dtype, as the order of unsigned integers. Keys are computed wherever they are needed and only
// elements are moved, so zeros and NaNs keep their bits although they tie.

import { floatFormats } from '@cu/base';
import { constant, type FloatType, select, type Value } from '@cu/kernel';
import { type AnyValue, fromWords, scalarTypes, toWords, unsignedOf } from '@cu/kernel/internal';
import { type Element, isComplexValue, selectEach } from '../element.ts';

/** 32 bits of a key. */
export type Word = Value<'uint32'>;

/** What a kernel's `flip` is given: keys are inverted for a descending order, which leaves ties as they are. */
export function flipFor(descending: boolean): number {
  return descending ? 0xffffffff : 0;
}

/** The key of an element, highest word first. It has as many bytes that matter as the element has. */
export function keyOf(element: Element, flip?: Word): Word[] {
  const parts = isComplexValue(element) ? complexKey(element.re, element.im) : [realKey(element)];
  const words = parts.flatMap((part) => toWords([part]).reverse());
  return flip ? words.map((word) => word.xor(flip)) : words;
}

/** Joins words two by two, so that they take half as many comparisons and accesses. */
export function paired(words: readonly Word[]): AnyValue[] {
  if (words.length < 2) return [...words];
  return [...fromWords('uint64', words.slice(0, 2).reverse(), 1), ...paired(words.slice(2))];
}

/** Whether `a` is lexicographically less than `b`. */
export function precedes(a: readonly AnyValue[], b: readonly AnyValue[]): Value<'bool'> {
  const [first, other] = [a[0] as AnyValue, b[0] as AnyValue];
  if (a.length === 1) return first.lt(other);
  return first.lt(other).or(first.eq(other).and(precedes(a.slice(1), b.slice(1))));
}

function realKey(value: AnyValue): AnyValue {
  const { kind, bytes } = scalarTypes[(value as Value).type];
  if (kind === 'bool') return value.to('uint32');
  const type = unsignedOf(value.type);
  const sign = bytes === 8 ? 2n ** 63n : 2 ** (8 * bytes - 1);
  if (kind === 'uint') return value;
  if (kind === 'int') return value.bitsAs(type).xor(sign);
  // Adding 0 turns -0 into 0.
  const bits: AnyValue = value.add(0).bitsAs(type.slice(1) as 'int32');
  const key: AnyValue = bits
    .shr(8 * bytes - 1)
    .bitsAs(type)
    .or(sign)
    .xor(bits.bitsAs(type));
  // The NaNs lie below -Infinity and above Infinity. Counting from -Infinity wraps them all to the top, where they are
  // clamped to one key. A test for NaN would make the whole sort a third slower.
  const least = 2n ** BigInt(floatFormats[value.type as FloatType].fractionBits) - 1n;
  return key.sub(least).min(2n ** BigInt(8 * bytes) - 2n * least);
}

/** Numbers come first; then those with an imaginary NaN, by their real parts; then those with a real NaN, by the other. */
function complexKey(re: AnyValue, im: AnyValue): AnyValue[] {
  const [high, low] = [realKey(re), realKey(im)];
  const greatest: AnyValue = constant(high.type, 0).not();
  const [first, second] = selectEach(im.ne(im), [greatest.sub(1), high], [high, low]) as [AnyValue, AnyValue];
  return [select(re.ne(re), greatest, first), second];
}
