import { runProgram, sampleOf } from '@cu/testing';
import { expect, test } from 'vitest';
import { fileFigures } from '../src/files/figures.ts';
import { sparseFigures, sparseWorkload } from '../src/sparse/figures.ts';
import { runBench } from './run-bench.ts';

test.for(sampleOf(Object.entries({ files: fileFigures, sparse: sparseFigures }), 2))(
  'times every row of %s',
  async ([name, figures]) => {
    const { stdout, exitCode } = await runBench('--only', name, '--scale', '0.2');

    expect(exitCode).toBe(0);
    expect(stdout.match(/\| [\d,.]+ \| no peer ran/g)).toHaveLength(Object.keys(figures).length);
  },
);

test('our sparse contender has a sample for every figure', async () => {
  const workload = { ...sparseWorkload(0.1), repeats: { small: 1, large: 1 }, samples: 1 };
  const program = new URL('../dist/sparse.js', import.meta.url);
  const { stdout, stderr } = await runProgram(program, { args: [JSON.stringify(workload)] });

  expect(stderr).toBe('');
  expect(JSON.parse(stdout)).toEqual(
    Object.fromEntries(Object.keys(sparseFigures).map((key) => [key, [expect.any(Number)]])),
  );
});
