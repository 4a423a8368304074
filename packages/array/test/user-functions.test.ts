import * as cu from '@cu/array';
import { select, when } from '@cu/kernel';
import { test } from '@cu/test/vitest';
import { errorOf, runProgram } from '@cu/testing';
import { expect, test as plainTest } from 'vitest';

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

plainTest("the parser is loaded for a user's function, and not for the built-in operations", async () => {
  const { stdout, stderr } = await runProgram(new URL('programs/parser-loading.mjs', import.meta.url));
  expect(stdout, stderr).toBe('false\ntrue\n');
});
