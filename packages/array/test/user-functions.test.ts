import * as cu from '@cu/array';
import { breakLoop, local, range, select, variable, when } from '@cu/kernel';
import { test } from '@cu/test/vitest';
import { errorOf, runProgram } from '@cu/testing';
import { expect, test as plainTest } from 'vitest';
import { valuesOf } from './scattered.ts';
import { testBothWays } from './unfused.ts';

const refusal = (message) => ({ code: 'CU_INVALID_TRACE', message: expect.stringMatching(message) });
const sum = { dtype: 'float32', identity: 0, combine: (a, b) => a.add(b) };

const mistakes = [
  [(a) => (a ? a.neg() : a), /test a traced value/],
  [(a) => (a === 0 ? a : a.neg()), /compare a traced value/],
  [
    (a) => {
      a.add(1);
      return a;
    },
    /drops the result/,
  ],
  [
    (a) => {
      let result = a.neg();
      when(a.gt(0), () => (result = a));
      return result;
    },
    /inside when\(\)/,
  ],
];

test("JavaScript's control flow on the values of an elementwise function is refused, at every call", () => {
  using x = cu.array([1, 2], 'float32');
  using z = x.astype('complex64');
  for (const [fn, message] of mistakes) {
    const operation = cu.elementwise(fn);
    for (let call = 0; call < 2; call++) expect(errorOf(() => operation(x))).toMatchObject(refusal(message));
  }
  expect(errorOf(() => cu.elementwise((c) => c.re || c.im)(z))).toMatchObject(refusal(/c\.re \|\| c\.im/));
});

test.for([
  ['reduction', cu.reduction],
  ['scan', cu.scan],
])('and so is that in the functions of a %s', ([kind, define]) => {
  for (const [fn, message] of mistakes) {
    for (const name of ['map', 'combine', 'finish']) {
      const error = errorOf(() => define({ ...sum, [name]: fn }));
      expect(error).toMatchObject(refusal(message));
      expect(error.message).toContain(`cu.${kind}'s ${name}`);
    }
  }
  const fields = { dtype: { n: 'int32' }, identity: { n: 0 }, inputs: ['int32'], map: (n) => ({ n }) };
  const combine = (a, b) => ({ n: a.n === 0 ? b.n : a.n });
  expect(errorOf(() => define({ ...fields, combine }))).toMatchObject(refusal(/a\.n === 0/));
});

test('an elementwise function may test for an optional operand, and for a complex one', async () => {
  using x = cu.array([1, -2], 'float32');
  const shifted = cu.elementwise((a, shift = undefined) => (shift ? a.add(shift) : a));
  const size = cu.elementwise((a) => (a.re ? a.re.hypot(a.im) : select(a.lt(0), a.neg(), a)));
  using z = x.astype('complex64');
  const results = cu.scope(() => [shifted(x), shifted(x, x), size(x), size(z)]);
  expect(await Promise.all(results.map((each) => each.toArray()))).toEqual([
    [1, -2],
    [2, -4],
    [1, 2],
    [1, 2],
  ]);
  for (const each of results) each.dispose();
});

testBothWays('an elementwise function is called once, and keeps what it closed over for every size and layout', () => {
  let [factor, callCount] = [2, 0];
  const scaled = cu.elementwise((a) => {
    callCount++;
    return a.mul(factor);
  });
  expect(valuesOf(scaled(cu.ones(1, 'float32')))).toEqual([2]);
  factor = 3;
  const large = cu.ones([64, 64], 'float32');
  const results = [
    scaled(large),
    scaled(large.T),
    scaled(large.slice([], 1)),
    scaled(large, { out: cu.empty([64, 64]) }),
  ];
  expect(new Set(results.flatMap(valuesOf))).toEqual(new Set([2]));
  expect(callCount).toBe(1);
});

testBothWays('new dtypes are refused while the function differs from what any earlier ones recorded', () => {
  const factors = { float32: 2, int32: 2, float64: 2 };
  const scaled = cu.elementwise((a) => a.mul(factors[a.type]));
  const of = (dtype) => valuesOf(scaled(cu.ones(1, dtype)));
  expect([of('float32'), of('int32')]).toEqual([[2], [2]]);
  for (const changed of [3, 0.5]) {
    factors.int32 = changed;
    expect(errorOf(() => of('float64'))).toMatchObject(refusal(/first traced, for int32.*as an operand/s));
    expect(of('int32')).toEqual([2]);
  }
  factors.int32 = 2;
  expect(of('float64')).toEqual([2]);
});

testBothWays('the functions of a reduction and of a scan are called once, when it is defined', () => {
  let factor = 2;
  const calls = [];
  const noted = (name, value) => calls.push(name) && value;
  const definition = {
    ...sum,
    map: (a) => noted('map', a.mul(factor)),
    combine: (a, b) => noted('combine', a.add(b)),
    finish: (total) => noted('finish', total.add(factor)),
  };
  const [total, running] = [cu.reduction(definition), cu.scan(definition)];
  factor = 3;
  for (const length of [3, 20_000]) {
    const x = cu.ones(length, 'float32');
    expect([total(x).itemSync(), running(x).dataSync().at(-1)]).toEqual([2 * length + 2, 2 * length + 2]);
  }
  expect(calls).toEqual(['map', 'combine', 'finish', 'map', 'combine', 'finish']);
});

testBothWays(
  'each copy of a function in a kernel has its own loops, variables and memory, and shares math functions',
  () => {
    const bitLength = cu.elementwise((n) => {
      const [count, powers] = [variable('int32', 0), local('int32', 12)];
      range(12, (bit) => powers.set(bit, bit.to('float32').exp2().round().to('int32')));
      range(12, (bit) => {
        when(powers.at(bit).gt(n), breakLoop);
        count.set(count.add(1));
      });
      return [count, n];
    });
    const x = cu.arange(1001, 'int32');
    const [lengths, same] = bitLength(x);
    expect(valuesOf(lengths)).toEqual(valuesOf(x).map((n) => 32 - Math.clz32(n)));
    expect(valuesOf(same)).toEqual(valuesOf(x));
  },
);

plainTest("the parser is loaded for a user's function, and not for the built-in operations", async () => {
  const { stdout, stderr } = await runProgram(new URL('programs/parser-loading.mjs', import.meta.url));
  expect(stdout, stderr).toBe('false\ntrue\n');
});
