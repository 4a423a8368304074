// The indexes and counts that users give to operations on tiles.

import { invalid } from '@cu/base';
import { isInteger, valueTypes } from '../../emit/types.ts';
import type { Index } from '../../language/pointer.ts';
import { type AnyValue, Value, valueFrom } from '../../language/value.ts';
import type { Count } from '../plan/program.ts';

const maxCount = 2 ** 32 - 1;

/** An index of any type as a `uint32`. One that is negative, or too large for that, stays outside any array. */
export function countOf(call: string, index: Index): Count {
  if (!(index instanceof Value))
    return valueFrom(call, 'uint32', Number.isInteger(index) && index < 0 ? maxCount : index);
  if (!isInteger(index.type)) throw invalid(call, 'integers', index);
  const value: AnyValue = index;
  return (valueTypes[index.type].bytes === 8 ? value.to('uint64').min(maxCount) : value).to('uint32');
}

/** A length of any type as a `uint32`. A negative one is 0. */
export function lengthOf(call: string, length: Index): Count {
  if (!(length instanceof Value)) return countOf(call, typeof length === 'number' ? Math.max(0, length) : length);
  return countOf(call, isInteger(length.type) ? (length as AnyValue).max(0) : length);
}

/** Throws unless the option `key` is absent, or is a count from 1 to `most`. */
export function checkCount(call: string, key: string, count: number | undefined, most: number): void {
  if (count === undefined || (Number.isInteger(count) && count >= 1 && count <= most)) return;
  throw invalid(call, `a count from 1 to ${most} for "${key}"`, count);
}
