// Binary search, in a kernel.

import { loopWhile, select, type Value, variable } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';

/**
 * How many of `length` places, which are at least one, pass a test that only a prefix of them passes. The count of steps
 * depends only on the length, so lanes stay together, and no place out of range is tested whatever the answers.
 */
export function countLeading(length: AnyValue, passes: (place: AnyValue) => Value<'bool'>): AnyValue {
  const [first, left] = [variable(length.type, 0), variable(length.type, length)];
  loopWhile(
    () => left.gt(1),
    () => {
      const half = left.shr(1);
      const middle = first.add(half);
      first.set(select(passes(middle), middle, first));
      left.set(left.sub(half));
    },
  );
  return first.add(passes(first).to(length.type));
}
