import { expect, test, vi } from 'vitest';
import { defineCase } from '../src/cases/case.ts';
import { runCases } from '../src/cases/runner.ts';
import { callTable, wrongResults } from '../src/cases/table.ts';
import { runBench } from './run-bench.ts';

const jobOf = (...names) => ({ cases: names.map((name) => ({ name, inputs: [] })) });
const casesOf = (...names) => names.map((name) => defineCase(name, [], () => {}));

test('a case that throws or crashes loses only its own figures', async () => {
  const contender = `
    const print = (report) => fs.writeSync(1, JSON.stringify(report) + '\\n');
    for (const { name } of JSON.parse(process.argv.at(-1)).cases) {
      print({ name });
      if (name === 'crashes') process.exit(1);
      print(name === 'throws' ? { name, error: 'No.' } : { name, samples: { time: [2], firstCall: [3000] } });
    }`;
  using log = vi.spyOn(console, 'error').mockImplementation(() => {});
  const results = await runCases('JAX', [process.execPath, '-e', contender], jobOf('a', 'throws', 'crashes', 'b'));

  expect(Object.keys(results)).toEqual(['a (time)', 'a (firstCall)', 'b (time)', 'b (firstCall)']);
  expect(log.mock.calls.flat()).toEqual([
    'JAX, a: 2 µs, first call 3 ms',
    'JAX, throws: failed: No.',
    'JAX, crashes: failed: The process crashed or hung.',
    'JAX, b: 2 µs, first call 3 ms',
  ]);
});

test('a contender that cannot start is given up at once', async () => {
  await expect(runCases('JAX', [process.execPath, '-e', '0'], jobOf('a', 'b'))).rejects.toThrow(
    /before its first case/,
  );
});

test('the table holds each case to its faster peer, worst first', () => {
  const results = {
    cu: { 'a (time)': [1], 'b (time)': [8], 'c (time)': [5] },
    CuPy: { 'a (time)': [8], 'b (time)': [4] },
    PyTorch: { 'a (time)': [9], 'd (time)': [1] },
  };

  expect(
    callTable({ mean: 0.75, worst: 1.1 })(casesOf('a', 'b', 'c', 'd'), results)
      .split('\n')
      .slice(2),
  ).toEqual([
    '| b | 8 | 4 |  | 2.00 (1.1) **missed** |',
    '| a | 1 | 8 | 9 | 0.13 (1.1) |',
    '| c | 5 |  |  |  |',
    '| d |  |  | 1 |  |',
    '',
    '- Against the faster peer, over 2 of 4: geometric mean 0.50 (0.75), worst 2.00 (1.1) **missed**, for b',
  ]);
});

test('results that are missing, not finite or unlike those of a peer are reported', () => {
  const results = {
    cu: { 'same (checksums)': [9, 4, 10, 1], 'other (checksums)': [9, 4, 10, 1], 'NaN (checksums)': [9, 4, NaN, NaN] },
    JAX: { 'same (checksums)': [9, 4, 10, 1.001], 'other (checksums)': [9, 4, 10, 1.1] },
  };

  expect(wrongResults(casesOf('same', 'other', 'NaN', 'missing'), results)).toEqual([
    'other: the results of cu and JAX differ. Their checksums are 9,4,10,1 and 9,4,10,1.1.',
    "NaN: cu's results are not finite.",
    'missing: cu failed.',
  ]);
});

test('the command runs the cases that a filter names, on cu alone', async () => {
  const { stdout, stderr, exitCode } = await runBench('--filter', '^adam|^pow$', '--samples', '1');

  expect(exitCode).toBe(0);
  expect(stderr).toMatch(/^cu, Adam: .* µs.*\ncu, pow: .* µs.*\n$/);
  expect(stdout.match(/(?<=^\| )\w[^|]*(?= \|)/gm)).toEqual([
    'device memory, MiB',
    'Adam',
    'first call, milliseconds',
    'Adam',
    'microseconds',
    'Adam',
    'microseconds',
    'pow',
  ]);
  // Writing in place takes no less than the inputs.
  expect(Number(stdout.match(/^\| Adam .* (\S+) \|$/m)[1])).toBeGreaterThanOrEqual(1);
});
