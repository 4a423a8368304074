import * as cu from '@cu/array';
import { Graph, Stream } from '@cu/context';
import { backend } from '@cu/driver';
import { test as base } from '@cu/test/vitest';
import { errorOf } from '@cu/testing';
import { expect, vi } from 'vitest';
import { randomFrom, ravel, scattered, sizeOf, unravel, valuesOf } from './scattered.ts';

const test = (name, body) => base(name, { timeout: 120_000 }, () => cu.scope(body));
const listOf = (length, make) => Array.from({ length }, (_, index) => make(index));

/** The values of pieces, which are `{ shape, values }`, one after another along an axis. */
function joinedOnHost(pieces, axis) {
  const outer = sizeOf(pieces[0].shape.slice(0, axis));
  const runOf = ({ values }, index) =>
    values.slice((index * values.length) / outer, ((index + 1) * values.length) / outer);
  return listOf(outer, (index) => pieces.flatMap((piece) => runOf(piece, index))).flat();
}

/** The arguments of each launch that `fn` makes. */
function launchesOf(fn) {
  const launch = vi.spyOn(backend(), 'cuLaunchKernel');
  fn();
  const { calls } = launch.mock;
  launch.mockRestore();
  return calls;
}

test('many arrays of any strides, lengths and dtypes are concatenated and stacked along any axis', () => {
  const choices = [['uint8'], ['float16'], ['int32'], ['complex128'], ['int8', 'float32', 'complex64']];
  for (const [seed, dtypes] of choices.entries()) {
    const random = randomFrom(seed);
    const shape = listOf(1 + (seed % 3), () => 2 + random(3));
    const pieceOf = (shape) => {
      const values = listOf(sizeOf(shape), () => random(100));
      return { shape, values, x: scattered(values, shape, dtypes[random(dtypes.length)], random) };
    };
    const axis = random(shape.length);
    const ragged = listOf(12, () => pieceOf(shape.with(axis, random(4))));
    const joined = cu.concatenate(
      ragged.map(({ x }) => x),
      { axis },
    );
    expect(valuesOf(joined)).toEqual(joinedOnHost(ragged, axis));

    const equal = listOf(9, () => pieceOf(shape));
    const stacked = cu.stack(
      equal.map(({ x }) => x),
      { axis: axis + 1 },
    );
    expect(stacked.shape).toEqual(shape.toSpliced(axis + 1, 0, 9));
    expect(valuesOf(stacked)).toEqual(joinedOnHost(equal, axis + 1));
  }
});

test('large pieces are right at every alignment, beside small, broadcast and empty ones', () => {
  const all = cu.arange(20_000, 'int16');
  const cuts = [
    [0, 8192],
    [8, 8204],
    [4, 8198],
    [2, 8195],
    [1, 9000],
    [5, 5],
    [3, 4],
    [16, 10_016],
    [0, 3],
  ];
  const joined = cu.concatenate([...cuts.map((cut) => all.slice(cut)), all.slice(7).broadcastTo([9000])]);
  const expected = [...cuts.flatMap(([start, end]) => listOf(end - start, (i) => start + i)), ...listOf(9000, () => 7)];
  expect(joined.dataSync()).toEqual(Int16Array.from(expected));

  const rows = all.reshape([100, 200]);
  const widths = [96, 88, 84, 82, 1, 96, 0, 3, 6];
  const wide = cu.concatenate(
    widths.map((width) => rows.slice([], [0, width])),
    { axis: 1 },
  );
  const row = widths.flatMap((width) => listOf(width, (column) => column));
  expect(wide.dataSync()).toEqual(Int16Array.from(listOf(100, (at) => row.map((column) => 200 * at + column)).flat()));
});

test('a large transposed piece is right among small ones', () => {
  const large = cu.arange(2 ** 18, 'int32').reshape([512, 512]).T;
  const small = cu.full([1, 512], -1, 'int32');
  const data = cu.concatenate([small, large, ...listOf(8, () => small)]).dataSync();
  const expected = (position) => {
    const [row, column] = unravel(position, [521, 512]);
    return row >= 1 && row <= 512 ? ravel([column, row - 1], [512, 512]) : -1;
  };
  expect(data.findIndex((value, position) => value !== expected(position))).toBe(-1);
});

test('200 arrays take two launches, with one block for each small one', () => {
  const all = cu.array(Float32Array.from({ length: 5000 }, (_, i) => i));
  const pieces = [all, ...listOf(199, (index) => all.slice([index, index + 2]))];
  let joined: cu.NDArray;
  const launches = launchesOf(() => (joined = cu.concatenate(pieces)));
  expect(launches.map(([, blocks]) => blocks)).toEqual([5 + 144, 55]);
  expect(valuesOf(joined)).toEqual([...listOf(5000, (i) => i), ...listOf(199, (i) => [i, i + 1]).flat()]);
});

test('a growing count of arrays compiles few kernels', () => {
  const x = cu.zeros([], 'float64');
  const load = vi.spyOn(backend(), 'cuModuleLoadData');
  for (let count = 9; count < 200; count += 19) expect(cu.stack(listOf(count, () => x)).shape).toEqual([count]);
  expect(load.mock.calls.length).toBeLessThanOrEqual(2);
  load.mockRestore();
});

test('a join of many waits for other streams, and a bad index in one piece fails only that replay of a graph', () => {
  using stream = new Stream();
  const x = cu.array([1, 2, 3], 'int32').mul(2, { stream });
  expect(valuesOf(cu.stack(listOf(9, (i) => x.slice(i % 3))))).toEqual([2, 4, 6, 2, 4, 6, 2, 4, 6]);

  const [indices, bytes] = [cu.zeros(1, 'int32'), cu.ones(1, 'int8')];
  using graph = Graph.capture(() => cu.concatenate([x.take(indices), ...listOf(8, () => bytes)]));
  const replay = (index) => {
    indices.writeSync(Int32Array.of(index));
    graph.launch();
    return valuesOf(graph.result);
  };
  expect(errorOf(() => replay(3)).code).toBe('CU_INDEX_OUT_OF_RANGE');
  expect(replay(2)).toEqual([6, 1, 1, 1, 1, 1, 1, 1, 1]);
});
