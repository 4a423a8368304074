import { parseArgs } from 'node:util';
import * as cu from '@cu/array';
import { search } from './search.ts';

const { values } = parseArgs({
  options: {
    file: { type: 'string' },
    rows: { type: 'string', default: '1000' },
    width: { type: 'string', default: '32' },
    queries: { type: 'string', default: '4' },
    k: { type: 'string', default: '3' },
    batch: { type: 'string', default: '400' },
    help: { type: 'boolean', short: 'h' },
  },
});
if (values.help) {
  console.log(`Usage: node examples/nearest-neighbours/dist/main.js [OPTIONS]

Finds the embeddings that are nearest to the last few of them.

  --file FILE.npy  the embeddings, one in each row; without it they are random
  --rows 1000      how many random embeddings
  --width 32       the length of each random one
  --queries 4      how many of the last rows to look for
  --k 3            how many neighbours of each to find
  --batch 400      how many rows to compare at once`);
  process.exit();
}
function countOf(name: Exclude<keyof typeof values, 'file' | 'help'>): number {
  const value = Number(values[name]);
  if (Number.isInteger(value) && value >= 1) return value;
  throw new Error(`--${name} takes a positive whole number, not "${values[name]}".`);
}

// Imported here, so that --help needs no GPU.
await import('@cu/context/autoinit');

using corpus = values.file
  ? await cu.load(values.file, { dtype: 'float32' })
  : cu.random(1).normal([countOf('rows'), countOf('width')], 'float32');
// The last rows are the queries, so each should find itself first.
using queries = corpus.slice([-countOf('queries')]);

const found = search(corpus, queries, countOf('k'), countOf('batch'));
const scores = await found.scores.toArray({ ndim: 2 });
const rows = await found.rows.toArray({ ndim: 2, as: 'number' });

console.log(`The nearest of ${corpus.shape.join(' x ')} embeddings, to the last ${rows.length}:`);
for (const [query, nearest] of rows.entries()) {
  console.log(nearest.map((row, rank) => `${row} (${scores[query]?.[rank]?.toFixed(3)})`).join(', '));
}
