import { expect, test } from 'vitest';
import { fileFigures } from '../src/files/figures.ts';
import { sparseFigures } from '../src/sparse/figures.ts';
import { runBench } from './run-bench.ts';

test.for(Object.entries({ sparse: sparseFigures, files: fileFigures }))(
  'times every row of %s',
  async ([name, figures]) => {
    const { stdout, exitCode } = await runBench('--only', name, '--scale', '0.1');

    expect(exitCode).toBe(0);
    expect(stdout.match(/\| [\d,.]+ \| no peer ran/g)).toHaveLength(Object.keys(figures).length);
  },
);
