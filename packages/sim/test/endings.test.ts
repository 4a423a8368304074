import { runProgram } from '@cu/testing';
import { describe, expect, test } from 'vitest';

const program = (name: string) => new URL(`./programs/${name}.mjs`, import.meta.url);

describe.concurrent('at exit', () => {
  const exit = (way: string, env = {}) => runProgram(program('exit'), { args: [way], simulated: true, env });

  test('queued work is run, and calls are still answered', async () => {
    expect(await exit('clean')).toEqual({ exitCode: 0, signal: null, stdout: '5 1\n', stderr: '' });
  });

  test.each([
    ['finding', 1, 'CU_SIM_OUT_OF_BOUNDS'],
    ['findingAndCode', 3, 'CU_SIM_OUT_OF_BOUNDS'],
    ['fault', 1, 'CUDA_ERROR_LAUNCH_FAILED'],
    ['endless', 1, 'CU_SIM_OUT_OF_BOUNDS'],
  ])('what nobody was told of is printed, and fails the process: %s', async (way, expectedCode, code) => {
    const { exitCode, stderr } = await exit(way);
    expect(stderr).toContain(`CudaError [${code}]: The program ended before anything waited`);
    expect(exitCode).toBe(expectedCode);
  });

  test('nothing is printed with checks off', async () => {
    expect(await exit('finding', { CU_SIM_CHECKS: '0' })).toMatchObject({ exitCode: 0, stderr: '' });
  });
});

test.concurrent.each([
  ['creatorEnds', /thread that made it/],
  ['creatorTerminated', /thread that made it/],
  ['serviceTerminated', /service thread (was terminated|does not answer)/],
  ['brokenInstall', /failed to start: .*Cannot find module/],
])('when the service is gone (%s), every call says why, and a new machine works', async (way, reason) => {
  const { exitCode, stdout, stderr } = await runProgram(program('service-end'), { args: [way], simulated: false });
  expect({ exitCode, stderr }).toEqual({ exitCode: 0, stderr: '' });
  expect(JSON.parse(stdout)).toEqual({
    codes: ['CU_SIM_ENDED', 'CU_SIM_ENDED'],
    message: expect.stringMatching(reason),
    next: [7],
  });
});
