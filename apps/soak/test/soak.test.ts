import { runProgram } from '@cu/testing';
import { expect, test } from 'vitest';

const main = new URL('../dist/main.js', import.meta.url);

test('a short soak passes', async () => {
  const { stdout, stderr, exitCode } = await runProgram(main, { args: ['--seconds', '1', '--workers', '2'] });

  expect({ stderr, exitCode }).toEqual({ stderr: '', exitCode: 0 });
  expect(stdout).toMatch(/^Passed: \d{2,} moves by \d+ Workers; host \d+ to \d+ MiB/m);
});
