import { expect, test } from 'vitest';
import { checkGrowth } from './growth.ts';

/** Thirty rounds that start twenty threads each. */
const run = (mibAfter) => Array.from({ length: 30 }, (_, i) => ({ mib: mibAfter(i), threadCount: 20 * i }));

test('memory that grows by less than the slack passes', () => {
  const readings = run((round) => 200 + 0.25 * round);
  expect(checkGrowth(readings, 8)).toBe('202.25 to 205 MiB over 220 threads');
});

test('a leak of 50 KiB for each thread fails', () => {
  const readings = run((round) => 200 + round);
  expect(() => checkGrowth(readings, 8)).toThrow('may grow by 8 MiB');
});

test('a heap that is full at some late readings passes', () => {
  const readings = run((round) => (round > 20 && round % 2 ? 300 : 200));
  expect(checkGrowth(readings, 8)).toMatch(/^200 to 200 MiB/);
});
