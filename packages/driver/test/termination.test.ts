// koffi aborts the process if a Worker is terminated while it loads, or binds a function.

import { runProgram } from '@cu/testing';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startHelper } from '../src/helper.ts';
import { buildFake, missingForFakes } from './fakes/build.ts';
import { describeUnless } from './tools.ts';

describeUnless(missingForFakes, 'with a driver installed', () => {
  test("nothing is bound after a thread's first use of CUDA", async () => {
    const program = new URL('programs/late-binding.mjs', import.meta.url);
    const { stdout, stderr } = await runProgram(program, {
      env: { CU_CUDA_LIBRARY: buildFake('minimal.c') },
      simulated: false,
    });

    expect(stderr).toBe('');
    expect(JSON.parse(stdout)).toEqual({ isWatching: true, late: [] });
  });
});

test("a thread's exit waits until its helpers have started", async () => {
  const others = process.listeners('exit');
  const helper = startHelper('#copy-worker', {}, { memory: new SharedArrayBuffer(40), idleMs: 5000 });
  const wait = vi.spyOn(Atomics, 'wait');
  onTestFinished(() => wait.mockRestore());

  for (const listener of process.listeners('exit')) if (!others.includes(listener)) listener(0);

  expect(wait.mock.results.map(({ value }) => value)).toEqual([expect.stringMatching(/^(ok|not-equal)$/)]);
  await helper.terminate();
  expect(process.listeners('exit')).toEqual(others);
});
