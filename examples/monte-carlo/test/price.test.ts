import { onGpu } from '@cu/test';
import { runProgram } from '@cu/testing';
import { expect, test } from 'vitest';

// From Python, with statistics.NormalDist: the price, and the standard deviation of one discounted payoff.
const exact = 4.759422;
const deviation = 4.9637;

test('each device has an estimate of its own, and together they are as near as their count allows', async () => {
  const paths = onGpu ? 1e9 : 4000;
  const { stdout, stderr } = await runProgram(new URL('../dist/main.js', import.meta.url), {
    args: ['--paths', `${paths}`],
    env: { CU_SIM_DEVICES: '2' },
  });

  expect(stderr).toBe('');
  expect(stdout).toContain(`Exactly:  ${exact}`);
  const devices = new Set(stdout.match(/(?<=^Device \d+: )\S+/gm)).size;
  if (!onGpu) expect(devices).toBe(2);
  const [, price, error] = /Together: (\S+) ± (\S+)/.exec(stdout).map(Number);
  expect(error / (deviation / Math.sqrt(devices * paths))).toBeCloseTo(1, 1);
  expect(Math.abs(price - exact)).toBeLessThan(4 * error);
});
