import fc from 'fast-check';
import { expect, test } from 'vitest';
import { including, join, timeOf, type VectorClock } from './vector-clock.ts';

const key = fc.oneof(fc.integer({ min: 0, max: 40 }), fc.integer(), fc.constantFrom(-(2 ** 31), -1));
const entries = fc.array(fc.tuple(key, fc.integer({ min: 1, max: 9 })), { maxLength: 30 });
const knowing = (pairs) => pairs.reduce((all: VectorClock, [key, time]) => including(all, key, time), undefined);

test('a join has the later time for each key, and is the very tree that already knew all', () => {
  const property = fc.property(entries, entries, key, (first, second, other) => {
    const all = [...first, ...second];
    const joined = join(knowing(first), knowing(second));
    for (const wanted of [other, ...all.map(([key]) => key)]) {
      const times = all.filter(([key]) => key === wanted).map(([, time]) => time);
      expect(timeOf(joined, wanted)).toBe(Math.max(0, ...times));
    }
    expect(join(knowing(first), joined)).toBe(joined);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
