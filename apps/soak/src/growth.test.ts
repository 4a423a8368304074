import { expect, test } from 'vitest';
import { checkGrowth } from './growth.ts';

/** Thirty rounds that start twenty threads each. */
const run = (mibAfter) => Array.from({ length: 30 }, (_, i) => ({ mib: mibAfter(i), threadCount: 20 * i }));

test('memory that grows only by what threads leave passes', () => {
  const readings = run((round) => 200 + 1.5 * round);
  expect(checkGrowth(readings, 8)).toBe('200 to 243.5 MiB over 580 threads');
});

test('a further leak of 2 MiB a round fails', () => {
  const readings = run((round) => 200 + 3.5 * round);
  expect(() => checkGrowth(readings, 8)).toThrow('more than they leave');
});

test('a heap that is full at some late readings passes', () => {
  const readings = run((round) => (round > 20 && round % 2 ? 300 : 200));
  expect(checkGrowth(readings, 8)).toMatch(/^200 to 200 MiB/);
});
