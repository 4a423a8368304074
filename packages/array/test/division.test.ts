// A quotient is correctly rounded, whichever instructions its kernel takes.

import * as cu from '@cu/array';
import { onGpu } from '@cu/test';
import { test } from '@cu/test/vitest';
import { expect } from 'vitest';
import { randomFrom } from './scattered.ts';

/** How many of `a / b` are not the quotient of float64s, rounded. That rounds twice, which does a quotient no harm. */
function wrongCount(a, b) {
  return cu.scope(() => {
    const bits = a.dtype === 'float32' ? 'uint32' : 'uint16';
    const [got, wanted] = [a.div(b), a.astype('float64').div(b).astype(a.dtype)];
    return Number(
      got
        .view(bits)
        .ne(wanted.view(bits))
        .logicalAnd(got.isNaN().logicalAnd(wanted.isNaN()).logicalNot())
        .sum()
        .itemSync(),
    );
  });
}

test('float32 quotients of the numbers at every edge are those of the host', () =>
  cu.scope(() => {
    const sizes = [-149, -127, -126, -103, -81, -80, -41, -40, -1, 0, 39, 40, 79, 80, 126, 127].map((n) => 2 ** n);
    const numbers = sizes.flatMap((size) => [1, 1.5, 2 - 2 ** -23].map((fraction) => Math.fround(size * fraction)));
    const all = [0, Infinity, ...numbers].flatMap((x) => [x, -x]).concat(Number.NaN);
    // Each pair has a vector to itself, so that no neighbour sends it the slow way. A small array has no vectors.
    const pairs = all.flatMap((a) => all.flatMap((b) => Array(4).fill([a, b])));
    const [a, b] = [0, 1].map((side) => cu.array(Float32Array.from(pairs, (pair) => pair[side])));
    const wanted = Float32Array.from(pairs, ([x, y]) => x / y);
    const firstWrong = (x, step) => x.dataSync().findIndex((value, at) => !Object.is(value, wanted[at * step]));
    expect(firstWrong(a.div(b), 1)).toBe(-1);
    const some = (x) => x.slice([0, null, 12]);
    expect(firstWrong(some(a).div(some(b)), 12)).toBe(-1);
  }));

test('an integer of any size, made a float32 in the same kernel, gives the quotients of the host', () =>
  cu.scope(() => {
    const integers = [0n, 1n, -1n, 255n, 2n ** 24n + 1n, 2n ** 63n - 1n, -(2n ** 63n)];
    const sizes = [-149, -127, -41, -40, -39, 0, 39, 40, 126].map((n) => 2 ** n * 1.5);
    const divisors = [0, Infinity, Number.NaN, ...sizes.map(Math.fround)].flatMap((x) => [x, -x]);
    const pairs = integers.flatMap((a) => divisors.flatMap((b) => Array(16).fill([a, b])));
    const a = cu.array(BigInt64Array.from(pairs, (pair) => pair[0]));
    const b = cu.array(Float32Array.from(pairs, (pair) => pair[1]));
    const wanted = Float32Array.from(pairs, ([x, y]) => Math.fround(Number(x)) / y);
    expect([...a.astype('float32').div(b).dataSync()]).toEqual([...wanted]);
  }));

test('a vector with one hard quotient keeps the order of its elements', () =>
  cu.scope(() => {
    const random = randomFrom(1);
    const values = Float32Array.from({ length: 8192 }, () => (1 + random(99)) * (random(6) === 0 ? 2 ** -140 : 1));
    expect(cu.array(values).div(3).dataSync()).toEqual(values.map((value) => value / 3));
  }));

test('float32 quotients are right for the hardest divisor, and for random ones', () =>
  cu.scope(() => {
    const count = onGpu ? 2 ** 23 : 2 ** 13;
    const fractions = cu
      .arange(count, 'uint32')
      .mul(2 ** 23 / count)
      .add(0x3f800000)
      .view('float32');
    expect(wrongCount(fractions, cu.full([], 2 - 2 ** -23, 'float32'))).toBe(0);
    const generator = cu.random(1);
    for (let round = 0; round < (onGpu ? 256 : 1); round++) {
      using dividends = generator.normal(count, 'float32');
      expect(wrongCount(dividends, fractions)).toBe(0);
    }
  }));

test.for(['float16', 'bfloat16'])('%s quotients are right, on a GPU for every pair', (dtype) =>
  cu.scope(() => {
    const every = (step) =>
      cu
        .arange(0, 2 ** 16, step, 'int32')
        .astype('uint16')
        .view(dtype);
    const [a, b] = onGpu ? [every(1), every(1)] : [every(251), every(512)];
    for (const part of [0, 1, 2, 3]) expect(wrongCount(a.slice([part, null, 4], null), b)).toBe(0);
  }),
);
