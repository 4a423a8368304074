import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import * as cu from '@cu/array';
import { onGpu } from '@cu/test';
import { test } from '@cu/test/vitest';
import { runProgram } from '@cu/testing';
import { expect, onTestFinished } from 'vitest';

const main = new URL('../dist/main.js', import.meta.url);

/** What the program should print for a query, found on the host. */
function nearest(corpus: number[][], query: number[], k: number): string {
  const dot = (a: number[], b: number[]) => a.reduce((sum, value, i) => sum + value * b[i], 0);
  return corpus
    .map((other, row) => ({ row, score: dot(query, other) / Math.sqrt(dot(query, query) * dot(other, other)) || 0 }))
    .sort((a, b) => b.score - a.score)
    .slice(0, k)
    .map(({ row, score }) => `${row} (${score.toFixed(3)})`)
    .join(', ');
}

test('the program finds in a file what the host does, past a row of zeros and a last batch shorter than k', async () => {
  const batch = onGpu ? 20_000 : 30;
  using embeddings = cu.random(5).normal([2 * batch + 2, 16], 'float32');
  cu.scope(() => void embeddings.slice(7).fill(0));
  const folder = mkdtempSync(join(tmpdir(), 'cu-neighbours-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const file = join(folder, 'embeddings.npy');
  await cu.save(file, embeddings);

  const { stdout, stderr } = await runProgram(main, { args: ['--file', file, '--batch', `${batch}`] });

  const corpus = await embeddings.toArray({ ndim: 2 });
  expect(stderr).toBe('');
  expect(stdout.trim().split('\n').slice(1)).toEqual(corpus.slice(-4).map((query) => nearest(corpus, query, 3)));
});
