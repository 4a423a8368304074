import { test } from '@cu/test/vitest';
import { expect } from 'vitest';
import { describeBuilds, traced } from './support/assembly.ts';
import { evaluate } from './support/evaluate.ts';

test.for(['int32', 'uint32', 'int64', 'uint64'])('%s is divided by a constant exactly, with no div', (type) => {
  const bits = Number(type.slice(-2));
  const wrap = (value) => (type.startsWith('u') ? BigInt.asUintN : BigInt.asIntN)(bits, value);
  const most = type.startsWith('u') ? wrap(-1n) : 2n ** BigInt(bits - 1) - 1n;
  const divisors = [1n, 2n, 3n, 7n, 10n, 64n, 192n, 641n, 2n ** 30n, most / 2n, most / 2n + 1n, most / 2n + 2n, most];
  const edges = divisors.flatMap((d) => [d, -d, most - (most % d), (most % d) - most]);
  const scattered = Array.from({ length: 64 }, (_, i) => 0x9e3779b97f4a7c15n * BigInt(i));
  const dividends = [...edges, ...scattered].flatMap((n) => [n - 1n, n, n + 1n].map(wrap));
  const ofType = (value) => (bits === 64 ? value : Number(value));

  const cases = divisors.flatMap((d) => [
    [`/ ${d}`, (x) => x.div(ofType(d)), (n) => n / d],
    [`% ${d}`, (x) => x.rem(ofType(d)), (n) => n % d],
  ]);
  const results = evaluate(
    [type],
    dividends.map((n) => [ofType(n)]),
    (x) => Object.fromEntries(cases.map(([name, onDevice]) => [name, onDevice(x)])),
  );
  for (const [name, , onHost] of cases) expect(results[name], name).toEqual(dividends.map((n) => ofType(onHost(n))));
  expect(traced.at(-1)).not.toMatch(/\b(div|rem)\./);
});

describeBuilds();
