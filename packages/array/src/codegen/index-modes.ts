// In a kernel: what becomes of an index that is data, and so may be out of range.

import { select, type Value, type Variable } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';

export const indexModes = ['raise', 'wrap', 'clip'] as const;

/** What becomes of an index out of range: an error, its remainder by the size, or the nearer end. */
export type IndexMode = (typeof indexModes)[number];

/** An index, made safe. */
export interface SafeIndex {
  /** From 0 to below the size, even if it is not valid. */
  readonly index: Value<'uint64'>;
  readonly isValid: Value<'bool'>;
}

const fromEnd = (index: AnyValue, size: AnyValue): AnyValue => select(index.lt(0), index.add(size), index);

const resolvers: Record<IndexMode, (index: AnyValue, size: AnyValue) => AnyValue> = {
  raise: fromEnd,
  wrap: (index, size) => fromEnd(index.rem(size), size),
  clip: (index, size) => index.max(0).min(size.sub(1)),
};

/** Resolves an integer of any type. One that is not valid is put in `fault`, which starts as 0: that is always in range. */
export function safeIndex(mode: IndexMode, integer: AnyValue, size: AnyValue, fault?: Variable<'uint64'>): SafeIndex {
  const given: AnyValue = integer.to(integer.type.startsWith('int') ? 'int64' : 'uint64');
  const index = resolvers[mode](given, size.to(given.type)).to('uint64');
  const isValid = index.lt(size.to('uint64'));
  fault?.set(select(isValid, fault, given.to('uint64')));
  return { index: select(isValid, index, 0), isValid };
}
