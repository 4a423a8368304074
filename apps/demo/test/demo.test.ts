import { onGpu, runProgram } from '@cu/testing';
import { expect, test } from 'vitest';

const main = new URL('../dist/main.js', import.meta.url);

test('the demo splits its job among two Workers and checks it', async () => {
  const env = onGpu ? {} : { CU_CUDA_LIBRARY: '/no/such/libcuda.so' };
  const { stdout, stderr, exitCode } = await runProgram(main, { simulated: false, env });

  expect({ stderr, exitCode }).toEqual({ stderr: '', exitCode: 0 });
  expect(stdout.split('\n')[0]).toMatch(onGpu ? /^Running on / : /runs on two simulated devices/);
  expect(stdout.match(/^Worker \d+, context \d+, device \d+/gm).length).toBeGreaterThanOrEqual(2);
  expect(stdout).toMatch(/All \d+ values match the host/);
});

test.skipIf(onGpu)('the demo gives each of four devices a Worker', async () => {
  const { stdout } = await runProgram(main, { env: { CU_SIM_DEVICES: '4' } });

  expect(stdout.match(/device \d/g)).toEqual(['device 0', 'device 1', 'device 2', 'device 3']);
  // The longest sequence below 100,000, from OEIS A006877 and A006878.
  expect(stdout).toContain('77031 takes the most steps: 350');
});
