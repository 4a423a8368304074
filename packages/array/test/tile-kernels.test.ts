// Arrays as the arguments of kernels in the tile language.

import * as cu from '@cu/array';
import { DeviceBuffer, Graph, Stream } from '@cu/context';
import { tile, tileKernel } from '@cu/kernel';
import { testWith } from '@cu/test/vitest';
import { codeOf } from '@cu/testing';
import { expect } from 'vitest';

const test = testWith({ leakCheck: false });

/** y = 2 x + 1 */
const affine = tileKernel('affine', ['float32[][]', 'const float32[][]'], (y, x) =>
  tile.forEach([tile.count(y.shape[0], 16), tile.count(y.shape[1], 16)], (i, j) =>
    y.store([i, j], x.load([i, j], [16, 16]).mul(2).add(1)),
  ),
);
const few = { grid: 2 };

const tabulate = (rows, columns, at) =>
  Array.from({ length: rows }, (_, i) => Array.from({ length: columns }, (_, j) => at(i, j)));
const numbers = (rows, columns) =>
  cu.array(
    tabulate(rows, columns, (i, j) => 100 * i + j),
    'float32',
  );
const affineOf = (rows) => rows.map((row) => row.map((value) => 2 * value + 1));

/** Views of 20 by 24 of an array of 48 by 48, with where each of their elements is in it. */
const views = [
  [(x) => x.slice([4, 24], [8, 32]), (i, j) => [4 + i, 8 + j]],
  [(x) => x.slice([0, 20], [1, 25]), (i, j) => [i, 1 + j]],
  [(x) => x.slice([0, 24], [4, 24]).transpose(), (i, j) => [j, 4 + i]],
  [(x) => x.slice([0, 40, 2], [0, 48, 2]), (i, j) => [2 * i, 2 * j]],
  [(x) => x.slice([0, 20], [0, 24]).flip(0), (i, j) => [19 - i, j]],
  [(x) => x.slice([3, 23], [0, 24]).flip([0, 1]), (i, j) => [22 - i, 23 - j]],
];
const broadcasts = [
  [(x) => x.slice(5, [0, 24]).broadcastTo([20, 24]), (_, j) => [5, j]],
  [(x) => x.slice([0, 20], [4, 5]).broadcastTo([20, 24]), (i) => [i, 4]],
  [(x) => x.slice(1, 4).broadcastTo([20, 24]), () => [1, 4]],
];

for (const profile of [undefined, 'sm_75', 'sm_80']) {
  const machine = profile ? { backend: 'sim', devices: [profile] } : {};
  test(`a tile kernel reads any view, and writes just its elements${profile ? `, on ${profile}` : ''}`, {
    machine,
  }, () => {
    const x = numbers(48, 48);
    for (const [index, [from, source]] of [...views, ...broadcasts].entries()) {
      const [to, target] = views[(index + 1) % views.length];
      const y = cu.zeros([48, 48], 'float32');
      affine.launch(few, to(y), from(x));
      const expected = tabulate(48, 48, () => 0);
      tabulate(20, 24, (i, j) => {
        const [[row, column], [down, across]] = [target(i, j), source(i, j)];
        expected[row][column] = 2 * (100 * down + across) + 1;
      });
      expect(y.toArraySync(), `${to} from ${from}`).toEqual(expected);
    }
  });
}

test('a tile kernel takes wrapped buffers, empty views, and one array for its input and its result', () => {
  const buffer = DeviceBuffer.from(Float32Array.of(1, 2, 3, 4, 5, 6, 7, 8));
  const x = cu.wrap(buffer.subarray(4)).reshape([1, 4]);
  affine.launch(few, x, x);
  affine.launch(few, x.slice([1, 1], [4, 4]).flip(1), x.slice([0, 0]));
  expect([...buffer.dataSync()]).toEqual([1, 2, 3, 4, 11, 13, 15, 17]);
});

test('a tile kernel loads, reduces, transposes and stores bools', () => {
  const spread = tileKernel('spread', ['bool[][]', 'const bool[][]'], (y, x) => {
    const loaded = x.load([0, 0], [32, 32]);
    const [rows, columns] = [1, 0].map((axis) => loaded.reduce(axis, (a, b) => a.or(b)));
    y.store(
      [0, 0],
      tile.map([rows, columns, loaded.transpose()], (a, b, c) => a.and(b).or(c)),
    );
  });
  const x = cu.array(tabulate(32, 32, (i, j) => (i === 3 && j === 20) || (i === 17 && j === 9)));
  const y = cu.empty([32, 32], 'bool');
  spread.launch({ grid: 1 }, y, x);
  const isSet = (i, j) => ([3, 17].includes(i) && [9, 20].includes(j)) || ['20,3', '9,17'].includes(`${[i, j]}`);
  expect(y.toArraySync()).toEqual(tabulate(32, 32, isSet));
});

test('a tile kernel refuses another type or rank, a broadcast result and a disposed array', () => {
  const [x, y] = [numbers(4, 4), numbers(4, 4)];
  for (const wrong of [cu.zeros([4, 4], 'int32'), y.reshape([16]), y.slice(0).broadcastTo([4, 4])])
    expect(codeOf(() => affine.launch(few, wrong, x))).toBe('CU_INVALID_ARGUMENT');
  x.dispose();
  expect(codeOf(() => affine.launch(few, y, x))).toBe('CU_DISPOSED');
});

test('in a scope, a tile kernel comes after the recorded operations before it, and before later ones', () => {
  const y = numbers(20, 24);
  cu.scope(() => {
    const before = y.add(5);
    const [input, result] = [y.mul(3).flip(0), cu.zeros([24, 20], 'float32').add(7)];
    affine.launch(few, y, input);
    affine.launch(few, result.transpose().slice([0, 10]), y.sub(1));
    const after = (i, j) => 6 * (100 * (19 - i) + j) + 1;
    expect(result.neg().toArraySync()).toEqual(tabulate(24, 20, (j, i) => (i < 10 ? 1 - 2 * after(i, j) : -7)));
    expect(before.toArraySync()).toEqual(tabulate(20, 24, (i, j) => 100 * i + j + 5));
  });
});

test('a tile kernel on a stream is ordered with the operations on its arrays, and with their disposal', async () => {
  using stream = new Stream();
  const x = numbers(20, 24).add(1);
  const y = cu.zeros([20, 24], 'float32');
  affine.launch({ ...few, stream }, y.flip(1), x);
  x.dispose();
  cu.full([20, 24], -1, 'float32');
  const z = y.neg();
  stream.run(() => affine.launch(few, y, z));
  expect(await y.toArray()).toEqual(tabulate(20, 24, (i, j) => 1 - 2 * (2 * (100 * i + 24 - j) + 1)));
});

test('a captured tile kernel keeps the arrays that each launch was given', () => {
  const [x, y, z] = [numbers(20, 24), cu.zeros([20, 24], 'float32'), cu.zeros([20, 24], 'float32')];
  using graph = Graph.capture(() => {
    affine.launch(few, y, x);
    affine.launch(few, z, y);
  });
  graph.launch();
  x.assign(x.neg());
  graph.launch();
  expect(z.toArraySync()).toEqual(affineOf(affineOf(tabulate(20, 24, (i, j) => -100 * i - j))));
});

test("the error of a bad index reaches a tile kernel's result, and not its other inputs", () => {
  const add = tileKernel('add', ['float32[][]', 'const float32[][]', 'const float32[][]'], (y, a, b) =>
    y.store([0, 0], a.load([0, 0], [16, 16]).add(b.load([0, 0], [16, 16]))),
  );
  const [good, y] = [numbers(2, 8), cu.zeros([2, 8], 'float32')];
  add.launch({ grid: 1 }, y, good, numbers(2, 8).take(cu.array([0, 9], 'int32'), { axis: 0 }));
  expect(codeOf(() => y.toArraySync())).toBe('CU_INDEX_OUT_OF_RANGE');
  expect(good.toArraySync()).toEqual(tabulate(2, 8, (i, j) => 100 * i + j));
});
