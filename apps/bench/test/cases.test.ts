import { readFileSync } from 'node:fs';
import * as cu from '@cu/array';
import { test } from '@cu/test/vitest';
import { sampleOf, thorough } from '@cu/testing';
import { expect } from 'vitest';
import { arraysOf } from '../src/cases/case.ts';
import { checksums, distance } from '../src/cases/checksum.ts';
import { f32, indices, makeInput, normal, scaleInput } from '../src/cases/input.ts';
import { operations } from '../src/operations/cases.ts';
import { programs } from '../src/programs/cases.ts';
import { tensorCases } from '../src/tensor/cases.ts';

/** PyTorch's, from record-checksums.mjs. */
const { scale, ...recorded } = JSON.parse(readFileSync(new URL('checksums.json', import.meta.url), 'utf8'));
const recordedPrecision = 1e-5;
const cases = [...programs, ...operations, ...tensorCases];

test('each case has a name of its own, and a recording', () => {
  expect(cases.map(({ name }) => name)).toEqual(Object.keys(recorded));
});

// An attention takes the simulator over a second.
const isAttention = ({ name }) => name.startsWith('attention');
const selected = [
  ...sampleOf(
    cases.filter((each) => !isAttention(each)),
    8,
  ),
  ...sampleOf(cases.filter(isAttention), 10, 9),
];

test.for(selected)("$name gives PyTorch's results", (each) => {
  const inputs = each.makeInputs(scale);
  const results = arraysOf(each.run(...inputs));
  const described = each.describeInputs(scale);
  const sums = checksums([...inputs.filter((_, i) => described[i].isWritten), ...results]);
  // With no scope around the case, the fixture finds any array that it drops in the timed loop.
  for (const array of [...inputs, ...results]) array.dispose();

  expect(distance(sums, recorded[each.name])).toBeLessThanOrEqual(Math.max(each.tolerance, recordedPrecision));
});

test('checksums tell a result from one in another order, of another size or of another precision', () =>
  cu.scope(() => {
    const x = makeInput(f32([20, 20]), 0);
    const distanceTo = (other) => distance(checksums([x]), checksums([other]));

    expect(distanceTo(x.mul(1.00001))).toBeLessThan(1e-4);
    expect(distanceTo(x.T)).toBeGreaterThan(0.03);
    expect(distanceTo(x.slice([1]))).toBeNaN();
    expect(distanceTo(x.astype('float64'))).toBeNaN();
  }));

test.runIf(thorough)(
  'normal inputs have the deviation that was asked for, and the tails of a normal distribution',
  () =>
    cu.scope(() => {
      const x = makeInput(normal('float64', [20_000], 3), 0);

      expect(x.mean().itemSync()).toBeCloseTo(0, 1);
      expect(x.std().itemSync()).toBeCloseTo(3, 1);
      expect(x.abs().gt(6).astype('float64').mean().itemSync()).toBeCloseTo(0.0455, 2);
    }),
);

test('a scale shrinks long axes and the indices into them, and 1 changes nothing', () => {
  const input = indices([10_000, 10_001, 3], 10_001);

  expect(scaleInput(input, 0.5)).toMatchObject({ shape: [100, 101, 3], high: 101 });
  expect(scaleInput(input, 1)).toEqual(input);
});
