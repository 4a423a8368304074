import * as cu from '@cu/array';
import { onGpu } from '@cu/test';
import { test } from '@cu/test/vitest';
import { runProgram } from '@cu/testing';
import { expect } from 'vitest';
import { cloud, energyOf, step } from '../src/system.ts';

const softened = (distance: number) => Math.hypot(distance, 0.05);

test('two bodies in a circular orbit change places in half a turn', async () => {
  // This mass holds each on a circle of radius 1 at a speed of 1.
  const mass = softened(2) ** 3 / 2;
  using bodies = cu.array([1, 0, 0, mass, -1, 0, 0, mass], 'float32', { shape: [2, 4] });
  using velocities = cu.array([0, 1, 0, 0, -1, 0], 'float32', { shape: [2, 3] });
  expect(await energyOf({ bodies, velocities })).toBeCloseTo(mass - mass ** 2 / softened(2), 4);

  for (let i = 0; i < 30; i++) step({ bodies, velocities }, Math.PI / 30);

  const near = (row: number[]) => row.map((value) => expect.closeTo(value, 1));
  expect(await bodies.toArray()).toEqual([near([-1, 0, 0, mass]), near([1, 0, 0, mass])]);
});

// 150 bodies are a whole tile and part of another. Each seed runs the threads in another order.
test('each body is pulled by all the others', { machine: { seeds: 2 } }, () =>
  cu.scope(async () => {
    const system = cloud(150);
    system.velocities.fill(0);
    const bodies = await system.bodies.toArray({ ndim: 2 });

    step(system, 1);

    const pullOn = (own: number[], axis: number) =>
      bodies.reduce((sum, other) => {
        const distance = Math.hypot(other[0] - own[0], other[1] - own[1], other[2] - own[2]);
        return sum + (other[3] * (other[axis] - own[axis])) / softened(distance) ** 3;
      }, 0);
    const expected = bodies.map((own) => [0, 1, 2].map((axis) => expect.closeTo(pullOn(own, axis), 5)));
    expect(await system.velocities.toArray()).toEqual(expected);
  }),
);

test('the program conserves energy', async () => {
  const args = ['--bodies', onGpu ? '50000' : '40'];
  const { stdout, stderr } = await runProgram(new URL('../dist/main.js', import.meta.url), { args });

  expect(stderr).toBe('');
  const [, before, after] = /from (\S+) to (\S+)/.exec(stdout).map(Number);
  expect(before).toBeLessThan(0);
  expect(after).toBeCloseTo(before, 4);
});

test('the program refuses a count that is no number', async () => {
  const { stderr } = await runProgram(new URL('../dist/main.js', import.meta.url), { args: ['--steps', 'ten'] });
  expect(stderr).toContain('--steps takes a positive whole number, not "ten".');
});
