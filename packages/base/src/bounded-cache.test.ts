import { expect, test } from 'vitest';
import { BoundedCache } from './bounded-cache.ts';

test('a full cache pushes out what was used least recently, and says so', () => {
  const evicted = [];
  const cache = new BoundedCache(3, (value) => evicted.push(value));
  for (const key of 'abc') cache.set(key, key.toUpperCase());
  cache.get('a');
  cache.set('d', 'D');
  expect([evicted, [...cache.values()], cache.has('b')]).toEqual([['B'], ['C', 'A', 'D'], false]);

  cache.clear();
  expect([evicted, cache.get('a')]).toEqual([['B', 'C', 'A', 'D'], undefined]);
});

test('eviction can be put off', () => {
  const evicted = [];
  const cache = new BoundedCache(1, (value) => evicted.push(value));
  for (const key of 'abc') cache.set(key, key, false);
  expect([evicted, [...cache.values()]]).toEqual([[], ['a', 'b', 'c']]);
  cache.set('d', 'd');
  expect(evicted).toEqual(['a', 'b', 'c']);
});
