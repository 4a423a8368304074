// Holds compiled scopes to their operations one by one, on generated programs. README.md says what they cover.

import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { onGpu } from '@cu/test';
import { compilerFlags, thorough } from '@cu/testing';
import { expect, test } from 'vitest';
import { differenceOf, failureOf } from './compare.mjs';
import { print } from './program.mjs';
import { shrink } from './shrink.mjs';

const runner = fileURLToPath(new URL('run.mjs', import.meta.url));

// A GPU compiles each kernel, which makes it slower here. It gets the long run of README.md instead.
const isLong = thorough && !onGpu;

// The runner has processes of its own, so its warnings and a kernel's fault reach no other test.
test.for([
  { scale: 'tiny', count: isLong ? 600 : thorough ? 60 : 10 },
  { scale: 'small', count: isLong ? 40 : thorough ? 4 : 1 },
  { scale: 'medium', count: isLong ? 30 : thorough ? 3 : 1 },
  { scale: 'large', count: isLong ? 6 : 1 },
])('$count programs of $scale arrays give the same fused and unfused', { timeout: 1_800_000 }, ({ scale, count }) => {
  const args = [...compilerFlags, runner, '--scale', scale, '--count', String(count), '--shrink', '2'];
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  expect(status, stdout + stderr).toBe(0);
  expect(stdout).toContain(`${count} programs`);
});

/** Source that is `fused` in the fused run only, as a fault of the compiler would be. */
const faulty = (fused, unfused) => `(process.env.CU_FUSION === '0' ? ${unfused} : ${fused})`;

test.for([
  ['the runs differ', `v1 = cu.full(2, ${faulty('-0', '0')}); read({ v1 });`],
  ['the runs differ', `v1 = cu.ones(2); v2 = cu.array([${faulty(2, 1)}], 'int32'); v3 = v1.take(v2); read({ v3 });`],
  ['the fused run throws CU_TEST_LEAK', `${faulty('cu.ones(2)', 'null')};`],
])('a fault is reported as "%s"', async ([kind, source]) => {
  expect(await failureOf(source, 0)).toMatchObject({ kind });
});

test('numbers must have the same bits, unless they are NaN or have a tolerance', () => {
  const differs = (fused, unfused, tolerance) =>
    differenceOf({ numbers: [fused] }, { numbers: [unfused], tolerance }) !== undefined;
  expect([differs(NaN, NaN), differs(1n, 1n), differs(1.001, 1, 0.01)]).toEqual([false, false, false]);
  expect([differs(1 + 2 ** -52, 1), differs(NaN, 1, 0.01), differs(1, Infinity, 0.01)]).toEqual([true, true, true]);
});

test('a failing program is shrunk to the statements that it needs', async () => {
  const define = (name, expression, simpler) => ({ text: `${name} = ${expression};`, defines: [name], simpler });
  const body = [define('v2', 'v1.exp()', ['v2 = two();']), define('v3', 'v2.wrong()'), define('v4', 'v3.neg()')];
  const program = [
    define('v1', 'one()'),
    { text: 'cu.scope(() => {', body, returns: ['v3', 'v4'], close: '});', canUnwrap: true },
    ...['v1', 'v3', 'v4'].map((name) => ({ text: `read({ ${name} });` })),
  ];
  const shrunk = await shrink(program, async (source) => source.includes('read({ v3 })'));
  expect(print(shrunk)).toBe('v2 = two();\nv3 = v2.wrong();\nread({ v3 });');
});
