// What users of other array libraries trip over. The recorded cases take the shapes [], [0] and [3, 0] through every
// operation.

import { constants } from 'node:buffer';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import * as cu from '@cu/array';
import { globalIndex, kernel } from '@cu/kernel';
import { errorOf } from '@cu/testing';
import { describe, expect } from 'vitest';
import { expectItems, listOf, test } from './fixture.ts';

const matrix = () => cu.array(listOf(6), 'int32', { shape: [2, 3] });

test('a kernel refuses a strided view with the remedy, and gets the address of a contiguous one', () => {
  const clear = kernel('clear', ['int32*'], (x) => x.set(globalIndex(), -1));
  const x = matrix();
  for (const view of [x.T, x.slice([], 0), x.flip()]) {
    const { code, message } = errorOf(() => clear.launch({ grid: 1, block: 2 }, view));
    expect([code, message]).toEqual(['CU_NOT_CONTIGUOUS', expect.stringContaining('copy()')]);
  }
  clear.launch({ grid: 1, block: 2 }, x.slice(1, [1]));
  expectItems(x.ravel()).toEqual([0, 1, 2, 3, -1, -1]);
});

test('a transposed view is written, read and reshaped in logical order', async () => {
  const x = matrix();
  await x.T.write(Int32Array.of(1, 2, 3, 4, 5, 6));
  expect(await x.data()).toEqual(Int32Array.of(1, 3, 5, 2, 4, 6));
  expect(await x.T.data()).toEqual(Int32Array.of(1, 2, 3, 4, 5, 6));
  expectItems(x.T.reshape([2, 3]).slice(1)).toEqual([4, 5, 6]);
});

test('an assignment between overlapping views reads before it writes', () => {
  const x = cu.array(listOf(3000), 'int32');
  x.slice([1]).assign(x.slice([0, -1]));
  x.assign(x.flip());
  expectItems(x).toEqual(listOf(3000, (i) => Math.max(2998 - i, 0)));
});

test('one NaN, wherever it is, is the least and the greatest, and sorts last', () => {
  for (const place of [0, 700, 1499]) {
    const values = listOf(1500, (i) => (i === place ? NaN : 1500 - i));
    const x = cu.array(values, 'float32');
    expect([x.min(), x.max(), x.argmax()].map((result) => result.itemSync())).toEqual([NaN, NaN, BigInt(place)]);
    expectItems(x.sort()).toEqual([...Float32Array.from(values).sort()]);
  }
});

test('division, numbers and mixed signs promote as in NumPy, and an integer over 0 is 0', () => {
  const one = (dtype) => cu.ones([], dtype);
  for (const [result, dtype, item] of [
    [one('int32').div(2), 'float64', 0.5],
    [one('float32').mul(2), 'float32', 2],
    [one('int32').mul(0.5), 'float64', 0.5],
    [one('uint32').add(one('int32').mul(-3)), 'int64', -2n],
    [one('int32').div(0), 'float64', Infinity],
    [one('int32').floorDiv(0), 'int32', 0],
    [one('int32').mod(0), 'int32', 0],
  ]) {
    expect([result.dtype, result.itemSync()]).toEqual([dtype, item]);
  }
});

test('a ragged list, an impossible size and shapes that do not broadcast are named', () => {
  expect(() => cu.array([[1, 2, 3], [4]])).toThrow(/\[2, 3\]/);
  expect(() => cu.zeros([2, -1])).toThrow('[2, -1]');
  expect(() => cu.zeros(1.5)).toThrow('[1.5]');
  expect(() => matrix().add(matrix().T)).toThrow(/\[2, 3\].*\[3, 2\]/);
});

// PyCUDA's big_array_elementwise, big_array_reduction, big_array_scan, curand_wrappers_8gb and curand_wrappers_16gb.
describe.for([31, 32])('2^%i + 8 elements', (power) => {
  const [edge, length] = [2 ** power, 2 ** power + 8];
  const onGpu = { machine: { backend: 'gpu' } };
  const tail = [1, 2, 3, 4, 5, 9, 6, 7];

  /** Ones, but for `tail` at the end. An index that wraps finds ones there. */
  function large() {
    const x = cu.ones(length, 'uint8');
    x.slice([edge]).writeSync(Uint8Array.from(tail));
    return x;
  }

  test(
    'add, slice and download',
    async () => {
      const x = large();
      const doubled = tail.map((value) => 2 * value);
      expectItems(x.add(x).slice([edge - 1])).toEqual([2, ...doubled]);
      expectItems(x.add(x.flip()).slice([0, 9])).toEqual([...tail.toReversed(), 1].map((value) => value + 1));
      expectItems(
        x
          .reshape([-1, 8])
          .add(x.slice([edge]))
          .slice(-1),
      ).toEqual(doubled);
      expectItems(x.reshape([-1, 8]).T.copy().slice([], -1)).toEqual(tail);
      expectItems(x.slice([5, null, edge / 2])).toEqual([1, 1, 9]);
      expectItems(x.take([length - 3, -1])).toEqual([9, 7]);
      expect(inspect(x)).toContain('[1, 1, 1, ..., 9, 6, 7]');
      if (length > constants.MAX_LENGTH) await expect(x.data()).rejects.toThrow('typed array');
      else expect([...(await x.data()).subarray(edge - 1)]).toEqual([1, ...tail]);
    },
    onGpu,
  );

  test(
    'sum, argmax and selection',
    async () => {
      const x = large();
      expectItems(x.sum()).toBe(edge + 37);
      expectItems(x.flip().sum()).toBe(edge + 37);
      expectItems(x.reshape([-1, 8]).sum({ axis: 0 })).toEqual(tail.map((value) => edge / 8 + value));
      expectItems(x.reshape([-1, 8]).max({ axis: 1 }).slice([-2])).toEqual([1, 9]);
      expectItems(x.argmax()).toBe(edge + 5);
      expectItems(await x.select(x.gt(4))).toEqual([5, 9, 6, 7]);
      expectItems((await x.gt(7).nonzero())[0]).toEqual([edge + 5]);
    },
    onGpu,
  );

  test(
    'cumsum',
    () => {
      const sums = large().cumsum({ dtype: 'uint32' });
      expectItems(sums.slice([edge - 2])).toEqual(
        [-1, 0, 1, 3, 6, 10, 15, 24, 30, 37].map((sum) => (edge + sum) >>> 0),
      );
    },
    onGpu,
  );

  test(
    'random numbers do not start again',
    () => {
      const x = cu.random(1).uniform(length, 'float32');
      expect(x.mean().itemSync()).toBeCloseTo(0.5, 4);
      const ends = cu.concatenate([x.slice([0, 8]), x.slice([edge / 2, edge / 2 + 8]), x.slice([edge])]);
      expect(new Set(ends.toArraySync()).size).toBe(24);
    },
    onGpu,
  );

  if (power === 32) {
    test(
      'a .npy file is saved and loaded',
      async () => {
        const folder = mkdtempSync(join(tmpdir(), 'cu-npy-'));
        try {
          const [x, path] = [large(), join(folder, 'large.npy')];
          await cu.save(path, x);
          expect(statSync(path).size).toBe(128 + length);
          expectItems((await cu.load(path)).eq(x).all()).toBe(true);
        } finally {
          rmSync(folder, { recursive: true });
        }
      },
      onGpu,
    );
  }
});
