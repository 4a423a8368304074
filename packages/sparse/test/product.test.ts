// Products of matrices whose rows meet the kernels' tiles, of 1,792 rows and entries, in every way.

import * as cu from '@cu/array';
import { Graph, Stream } from '@cu/context';
import { fromCsr, fromDense } from '@cu/sparse';
import { thorough } from '@cu/testing';
import { expect } from 'vitest';
import { expectError, expectSame, ints, test } from './fixture.ts';

const repeat = (count, length) => Array(count).fill(length);
const rowLengths = {
  'short rows': Array.from({ length: 700 }, (_, row) => (row * 7) % 9),
  'a long row among empty ones': [3, ...repeat(3700, 0), 5500, 1, 0, 40],
  'rows that end at the edges of tiles': [1791, 1792, 1789, 0, 1792, 1790],
};

/** A matrix of small integers, whose sums are exact in any order, and its product on the host. */
async function problem(lengths, width, dtype) {
  const columnCount = Math.max(...lengths) + 3;
  const x = Array.from({ length: columnCount * width }, (_, i) => ((i * 5) % 13) - 6);
  const [indptr, indices, data, expected] = [[0], [], [], Array(lengths.length * width).fill(0)];
  for (const [row, length] of lengths.entries()) {
    for (let column = row % 4; column < (row % 4) + length; column++) {
      const value = (indices.push(column) % 7) - 2;
      data.push(value);
      for (let j = 0; j < width; j++) expected[row * width + j] += value * x[column * width + j];
    }
    indptr.push(indices.length);
  }
  const a = await fromCsr(ints(indptr), ints(indices), cu.array(data, dtype), { shape: [lengths.length, columnCount] });
  const [dense, product] = [x, expected].map((values) => cu.array(values, dtype).reshape([-1, width]));
  return { a, x: dense, expected: product };
}

for (const [name, lengths] of Object.entries(rowLengths)) {
  for (const width of thorough ? [1, 2, 3, 8, 13, 35] : [1, 3]) {
    test(`${name}, times a width of ${width}`, async () => {
      const { a, x, expected } = await problem(lengths, width, 'float32');
      expectSame(a.dot(x), expected);
    });
  }
}

test('several bands of the widest type', async () => {
  const { a, x, expected } = await problem([2, 0, 1900, 5], 33, 'complex128');
  expectSame(a.dot(x), expected);
  expectSame(a.dot(x.slice([], 32)), expected.slice([], 32));
});

test('a row of more tiles than a warp adds at once', async () => {
  const { a, x, expected } = await problem([1, 1792 * 34], thorough ? 9 : 1, 'float64');
  expectSame(a.dot(x), expected);
});

test('a NaN reaches only the rows that have its column, and sums repeat bit for bit', async () => {
  const { a, x } = await problem([2, 2000, 0, 3], 2, 'float32');
  const y = x.div(7);
  y.slice(0).fill(Number.NaN);
  for (const operand of [y, y.slice([], 0)]) {
    const result = a.dot(operand);
    expect(result.isNaN().reshape([4, -1]).any({ axis: 1 }).toArraySync()).toEqual([true, false, false, false]);
    expect(a.dot(operand).dataSync()).toEqual(result.dataSync());
  }
});

test('promotes as NumPy does, and sums halves in float32', async () => {
  const a = await fromDense(cu.array([[2048, 1, 1]], 'float16'));
  expectSame(a.dot(cu.ones([3], 'float16')), cu.array([2050], 'float16'));
  expectSame(a.astype('int32').dot(cu.full([3], 0.5, 'float32')), cu.array([1025]));
  expectSame(a.dot(cu.ones([3, 0])), cu.zeros([1, 0]));
});

test('writes to any out, also its own operand', async () => {
  const a = await fromDense(
    cu.array([
      [0, 2],
      [3, 0],
    ]),
  );
  const x = cu.array([1, 10]);
  const before = x.add(1);
  expect(a.dot(x, { out: x })).toBe(x);
  const wide = cu.zeros([2, 2], 'float32');
  a.dot(x, { out: wide.slice([], 1) });
  const out = cu.ones([2]);
  const old = out.add(1);
  a.dot(before, { out });
  expect([x, wide, out, old].map((y) => y.toArraySync())).toEqual([
    [20, 3],
    [
      [0, 6],
      [0, 60],
    ],
    [22, 6],
    [2, 2],
  ]);
});

test('is ordered across streams, and can be captured', async () => {
  const { a, x, expected } = await problem([1, 1900], 1, 'float32');
  using stream = new Stream({ nonBlocking: true });
  expectSame(a.dot(x.mul(2), { stream }), expected.mul(2));
  using graph = Graph.capture(() => a.transpose().transpose().dot(x));
  a.data.mul(3, { out: a.data });
  graph.launch();
  expectSame(graph.result, expected.mul(3));
});

test("passes on a bad value's error, and refuses other shapes", async () => {
  const a = await fromDense(cu.eye(2));
  await expectError(() => a.dot(cu.ones([2]).take(ints([0, 5]))).data(), 'CU_INDEX_OUT_OF_RANGE', '5');
  for (const shape of [[], [3], [2, 2, 2]])
    await expectError(() => a.dot(cu.ones(shape)), 'CU_SHAPE_MISMATCH', 'length 2');
  await expectError(() => a.dot(a), 'CU_INVALID_ARGUMENT', 'NDArray');
  await expectError(() => a.dot(cu.ones([2]), { out: cu.ones([3]) }), 'CU_SHAPE_MISMATCH', '"out"');
});
