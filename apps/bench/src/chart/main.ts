// Redraws docs/benchmarks.svg from the tables of docs/benchmarks.md.

import { readFileSync, writeFileSync } from 'node:fs';
import { comparisonsOf } from './comparisons.ts';
import { draw } from './draw.ts';

// It runs from dist.
const docs = new URL('../../../docs/', import.meta.url);
writeFileSync(
  new URL('benchmarks.svg', docs),
  draw(comparisonsOf(readFileSync(new URL('benchmarks.md', docs), 'utf8'))),
);
