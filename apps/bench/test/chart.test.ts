import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { comparisonsOf } from '../src/chart/comparisons.ts';
import { draw } from '../src/chart/draw.ts';

const read = (name: string) => readFileSync(new URL(`../../../docs/${name}`, import.meta.url), 'utf8');

test('a row is compared with its fastest peer, as a time or as a rate', () => {
  const page = `## Mixed
| work | cu | C | CuPy | verdict |
| --- | --- | --- | --- | --- |
| \`launch\` | 4.00 µs | 2.00 µs | 8.00 µs | 2.00 × C |
| copy | 30.0 GB/s |  | 10.0 GB/s | 0.33 × CuPy |
| alone | 2.74 % |  |  | 5 % at most |

| million launches a second | cu | C | CuPy | verdict |
| --- | --- | --- | --- | --- |
| batch | 2,000 | 250 | 500 |  |

| microseconds | cu | cu on cuBLAS | PyTorch | verdict |
| --- | --- | --- | --- | --- |
| product | 8 | 2 | 4 |  |

## Not beside peers
| work | simulator | loop | ratio |
| --- | --- | --- | --- |
| saxpy | 12 ms | 1 ms | 12 |
`;
  const comparisons = [
    { work: 'launch', peer: 'C', speed: 0.5 },
    { work: 'copy', peer: 'CuPy', speed: 3 },
    { work: 'batch', peer: 'CuPy', speed: 4 },
    { work: 'product', peer: 'PyTorch', speed: 0.5 },
  ];
  expect(comparisonsOf(page)).toEqual([{ heading: 'Mixed', comparisons }]);
});

test("the manual's chart has the figures of its page", () => {
  expect(read('benchmarks.svg'), 'Run `npm run bench:chart`.').toBe(draw(comparisonsOf(read('benchmarks.md'))));
});
