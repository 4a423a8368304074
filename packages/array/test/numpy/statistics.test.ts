// Replays the cases that record_statistics.py has recorded from NumPy and SciPy.

import { readFileSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';
import * as cu from '@cu/array';
import { test } from '@cu/test/vitest';
import { sampleOf } from '@cu/testing';
import { expect } from 'vitest';
import { scopes } from '../unfused.ts';

const { cases } = JSON.parse(brotliDecompressSync(readFileSync(new URL('statistics.br', import.meta.url))).toString());
const epsilons = { float16: 2 ** -10, float32: 2 ** -23, float64: 2 ** -52 };

/** As in the script. */
function mixed(shape, dtype, modulus, offset, scale) {
  const length = shape.reduce((a, b) => a * b, 1);
  const item = (_, i) => (((i * i * 31 + i * 7919 + Math.floor(i / 3)) % modulus) + offset) * scale;
  return cu.array(Array.from({ length }, item), dtype).reshape(shape);
}

function expectRecorded(x, { dtype, shape, items }, ulps, source) {
  expect([x.dtype, x.shape], source).toEqual([dtype, shape]);
  const found = [x.toArraySync()]
    .flat(x.ndim)
    .flatMap((item) => (typeof item === 'object' ? [item.re, item.im] : Number(item)));
  const wanted = items.map(Number);
  const isNear = (item, i) =>
    Math.abs(item - wanted[i]) <= ulps * (epsilons[dtype] ?? 0) * Math.abs(item) && Number.isFinite(item);
  const wrong = found.findIndex((item, i) => !Object.is(item, wanted[i]) && !isNear(item, i));
  expect(found[wrong], `${source}, at ${wrong}`).toBe(wanted[wrong]);
}

for (const method of new Set(cases.map((each) => each.method))) {
  const own = cases.filter((each) => each.method === method);
  for (const [turn, [way, scope]] of Object.entries(scopes).entries()) {
    test(`${method} gives the recorded results, ${way}`, () => {
      const chosen = sampleOf(own, own.length > 7 ? 7 : 2, turn);
      for (const { source, results, ulps } of chosen) {
        scope(() => {
          const result = new Function('cu', 'mixed', `return ${source}`)(cu, mixed);
          const named = result instanceof cu.NDArray ? { '': result } : result;
          expect(Object.keys(named).sort()).toEqual(Object.keys(results).sort());
          for (const name in results) expectRecorded(named[name], results[name], ulps, `${source} ${name}`);
        });
      }
    });
  }
}
