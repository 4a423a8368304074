import { runProgram } from '@cu/testing';
import { describe, expect, test } from 'vitest';

const program = (name) => new URL(`programs/${name}.mjs`, import.meta.url);

describe('a failure that nothing awaits', () => {
  test('is one unhandled rejection, when its queue is disposed or collected, or else at the end', async () => {
    const { stdout, stderr } = await runProgram(program('unheard'));
    const [during, after] = stdout.split('end\n').map((part) => part.trim().split('\n'));
    expect(during, stderr).toEqual(['disposed', 'after disposal', 'collected']);
    expect(after.toSorted()).toEqual([
      'CU_DEADLOCK',
      'ahead of an abort',
      'done not awaited',
      'ready given up',
      'shared point',
      'two waiters',
    ]);
  });

  test.for(['end', 'exit'])('is printed once, and fails the process at its %s', async (how) => {
    const { exitCode, stderr } = await runProgram(program('unawaited'), { args: [how] });
    expect([exitCode, stderr.match(/Error: the lost item/g)]).toEqual([1, ['Error: the lost item']]);
  });

  test("in a Worker is that Worker's error", async () => {
    const { stdout } = await runProgram(program('unawaited'), { args: ['worker'] });
    expect(stdout).toBe('the lost item\n');
  });

  test('of a batch whose launches were lost fails the process', async () => {
    const { exitCode, stderr } = await runProgram(program('unawaited'), { args: ['batch'], simulated: false });
    expect([exitCode, stderr]).toEqual([1, expect.stringContaining('CUDA_ERROR_OUT_OF_MEMORY')]);
  });
});
