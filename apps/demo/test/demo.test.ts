import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { onGpu, runProgram, thorough } from '@cu/testing';
import { expect, onTestFinished, test } from 'vitest';

const main = new URL('../dist/main.js', import.meta.url);
const heat = new URL('../dist/heat.js', import.meta.url);

test('the demo splits its job among two Workers and checks it', async () => {
  const env = onGpu ? {} : { CU_CUDA_LIBRARY: '/no/such/libcuda.so' };
  const { stdout, stderr, exitCode } = await runProgram(main, { simulated: false, env });

  expect({ stderr, exitCode }).toEqual({ stderr: '', exitCode: 0 });
  expect(stdout.split('\n')[0]).toMatch(onGpu ? /^Running on / : /runs on two simulated devices/);
  expect(stdout.match(/^Worker \d+, context \d+, device \d+/gm).length).toBeGreaterThanOrEqual(2);
  expect(stdout).toMatch(/All \d+ values match the host/);
});

test.runIf(thorough && !onGpu)('the demo gives each of four devices a Worker', async () => {
  const { stdout } = await runProgram(main, { env: { CU_SIM_DEVICES: '4' } });

  expect(stdout.match(/device \d/g)).toEqual(['device 0', 'device 1', 'device 2', 'device 3']);
  // The longest sequence below 100,000, from OEIS A006877 and A006878.
  expect(stdout).toContain('77031 takes the most steps: 350');
});

/** Runs the heat sample, and returns what it printed and its picture. */
async function runHeat(args, env = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'cu-heat-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const out = join(folder, 'heat.png');
  const { stdout, stderr, exitCode } = await runProgram(heat, { args: [...args.split(' '), '--out', out], env });
  expect({ stderr, exitCode }).toEqual({ stderr: '', exitCode: 0 });
  return { stdout, png: readFileSync(out) };
}

test('the heat sample shows progress, checks its result and draws it', async () => {
  const { stdout, png } = await runHeat('--workers 3 --size 50 --steps 5', { CU_SIM_DEVICES: '2', CU_SIM_SEED: '1' });

  expect(stdout).toContain('100%');
  expect(stdout.match(/^Rows \d+ to \d+/gm)).toEqual(['Rows 0 to 15', 'Rows 16 to 32', 'Rows 33 to 49']);
  expect(stdout).toMatch(/\d+% of it during the compute/);
  expect(stdout).toContain('All 2500 cells match the host');

  expect([png.toString('latin1', 1, 4), png.readUInt32BE(16), png.readUInt32BE(20)]).toEqual(['PNG', 50, 50]);
  const lines = inflateSync(png.subarray(png.indexOf('IDAT') + 4));
  // Halfway down, five steps spread the first bar (columns 6 to 9) by a binomial, and do not reach the gap beyond it.
  const inBar = (120 + 210 + 252 + 210) / 1024;
  expect([lines[25 * 51 + 1 + 7], lines[25 * 51 + 1 + 18]]).toEqual([Math.round(255 * inBar), 0]);
});

test('the heat sample refuses strips that are too thin', async () => {
  const { stderr, exitCode } = await runProgram(heat, { args: ['--workers', '4', '--size', '11'] });
  expect([exitCode, stderr]).toEqual([2, expect.stringContaining('--size needs a whole number from 12 up')]);
});

test('the Mandelbrot sample finds the area of the set, and draws it', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'cu-mandelbrot-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const out = join(folder, 'set.png');
  const program = new URL('../dist/mandelbrot.js', import.meta.url);
  const { stdout, stderr, exitCode } = await runProgram(program, { args: [out] });
  expect({ stderr, exitCode }).toEqual({ stderr: '', exitCode: 0 });

  // The area is 1.5066 (OEIS A098403). Few steps leave a rim around the set, and few points leave noise.
  expect(Math.abs(stdout.match(/the area is (\d\.\d+)/)[1] - 1.5066)).toBeLessThan(onGpu ? 0.02 : 0.12);
  const png = readFileSync(out);
  const side = png.readUInt32BE(16);
  const lines = inflateSync(png.subarray(png.indexOf('IDAT') + 4));
  const shadeAt = (re, im) => {
    const [x, y] = [re + 2, im + 1.25].map((offset) => Math.round(((side - 1) * offset) / 2.5));
    return lines[y * (side + 1) + 1 + x];
  };
  expect([shadeAt(0, 0), shadeAt(-1, 0)]).toEqual([0, 0]);
  expect(shadeAt(0.33, 0)).toBeGreaterThan(shadeAt(0.5, 1));
});

const kmeans = new URL('../dist/kmeans.js', import.meta.url);

/** How far the k-means sample said that its centres were from the true ones, at each step. */
const errorsIn = (stdout) => Array.from(stdout.matchAll(/within (\S+)/g), ([, error]) => Number(error));

test('the k-means sample finds the centres with a rank for each device', async () => {
  const ranks = thorough ? 4 : 2;
  const { stdout, stderr, exitCode } = await runProgram(kmeans, { env: { CU_SIM_DEVICES: String(ranks) } });
  expect({ stderr, exitCode }).toEqual({ stderr: '', exitCode: 0 });
  if (!onGpu) expect(stdout).toContain(`${256 * ranks} points on ${ranks} ranks`);
  expect(errorsIn(stdout).at(-1)).toBeLessThan(errorsIn(stdout)[0] / 2);
});
