import { once } from 'node:events';
import * as cu from '@cu/array';
import { Device, Graph, Stream } from '@cu/context';
import { backend } from '@cu/driver';
import { onGpu } from '@cu/test';
import { test as testOnce } from '@cu/test/vitest';
import fc from 'fast-check';
import { describe, expect, vi } from 'vitest';
import { randomFrom, ravel, scattered, sizeOf, unravel, valuesOf } from './scattered.ts';
import { testBothWays } from './unfused.ts';

const test = (name, body, options = {}) =>
  testBothWays(name, body, { timeout: 120_000, turn: name.length, ...options });
const failure = (code, message = '') => expect.objectContaining({ code, message: expect.stringContaining(message) });

const lengths = fc.constantFrom(1, 2, 3, 4, 8, 13, ...(onGpu ? [33, 200] : []));
const shapes = fc.array(lengths, { minLength: 1, maxLength: 3 }).filter((shape) => sizeOf(shape) < 20_000);
const dtypes = fc.constantFrom('uint8', 'float16', 'int32', 'float64', 'complex128');

/** Checks a property of a random array, which comes with its values and a source of more random numbers. */
function forArrays(check) {
  const property = fc.asyncProperty(shapes, dtypes, fc.nat(), async (shape, dtype, seed) => {
    const random = randomFrom(seed);
    const values = Array.from({ length: sizeOf(shape) }, () => random(256));
    await check({ x: scattered(values, shape, dtype, random), values, shape, random });
  });
  return () => fc.assert(property, { seed: 1, numRuns: onGpu ? 60 : 8 });
}

/** Indices into `size` in a random mode, on the device or the host, and what they stand for. */
function randomIndices(shape, size, random) {
  const mode = ['raise', 'wrap', 'clip'][random(3)];
  const reach = mode === 'raise' ? size : 3 * size;
  const given = Array.from({ length: sizeOf(shape) }, () => random(2 * reach) - reach);
  const resolve = (i) => (mode === 'clip' ? Math.min(Math.max(i, 0), size - 1) : (i + 3 * size) % size);
  const array = scattered(given, shape, ['int32', 'int64'][random(2)], random);
  return { indices: random(4) ? array : array.toArraySync(), mode, resolved: given.map(resolve) };
}

const expectArray = (actual, shape, valueAt) => {
  expect(actual.shape).toEqual(shape);
  expect(valuesOf(actual)).toEqual(Array.from({ length: sizeOf(shape) }, (_, i) => valueAt(unravel(i, shape))));
};

describe('against host loops', () => {
  test(
    'take',
    forArrays(({ x, values, shape, random }) => {
      const axis = [...shape.keys()][random(shape.length + 1)];
      const [from, along] = axis === undefined ? [[values.length], 0] : [shape, axis];
      const indexShape = [[], [5], [2, 3]][random(3)];
      const { indices, mode, resolved } = randomIndices(indexShape, from[along], random);
      expectArray(x.take(indices, { axis, mode }), from.toSpliced(along, 1, ...indexShape), (at) => {
        const index = resolved[ravel(at.slice(along), indexShape)];
        return values[ravel(at.toSpliced(along, indexShape.length, index), from)];
      });
    }),
  );

  test(
    'takeAlongAxis',
    forArrays(({ x, values, shape, random }) => {
      const axis = random(shape.length);
      const indexShape = shape.map((length, each) => (each === axis || length === 1 ? 3 : random(3) ? length : 1));
      const { indices, mode, resolved } = randomIndices(indexShape, shape[axis], random);
      const resultShape = indexShape.map((length, each) => (length === 1 ? shape[each] : length));
      expectArray(x.takeAlongAxis(indices, { axis, mode }), resultShape, (at) => {
        return values[ravel(at.with(axis, resolved[ravel(at, indexShape)]), shape)];
      });
    }),
  );

  test(
    'put',
    forArrays(({ x, values, random }) => {
      const indexShape = [2, 1 + random(random(2) ? values.length : values.length / 16)];
      const { indices, mode, resolved } = randomIndices(indexShape, values.length, random);
      const stored = Array.from({ length: 1 + random(2 * resolved.length) }, () => random(256));
      x.put(indices, random(3) ? scattered(stored, [stored.length], 'int32', random) : stored, { mode });
      for (const [position, index] of resolved.entries()) values[index] = stored[position % stored.length];
      expect(valuesOf(x)).toEqual(values);
    }),
  );

  test(
    'select and nonzero',
    forArrays(async ({ x, values, shape, random }) => {
      const axisCount = 1 + random(shape.length);
      const [maskShape, row] = [shape.slice(0, axisCount), shape.slice(axisCount)];
      const flags = Array.from({ length: sizeOf(maskShape) }, () => random(3) > 0);
      const mask = scattered(flags, maskShape, 'bool', random);
      const picked = [...flags.keys()].filter((i) => flags[i]);
      const [selected, indices] = random(2)
        ? [await x.select(mask), mask.nonzeroSync()]
        : [x.selectSync(mask), await mask.nonzero()];
      expectArray(selected, [picked.length, ...row], ([i, ...at]) => values[picked[i] * sizeOf(row) + ravel(at, row)]);
      expect(indices.map(valuesOf)).toEqual(maskShape.map((_, axis) => picked.map((i) => unravel(i, maskShape)[axis])));
    }),
  );

  test(
    'concatenate and stack',
    forArrays(({ x, values, shape, random }) => {
      const axis = random(shape.length);
      const otherShape = shape.with(axis, random(3));
      const others = Array.from({ length: sizeOf(otherShape) }, () => random(100));
      const joined = cu.concatenate([x, scattered(others, otherShape, 'int8', random)], { axis });
      expectArray(joined, shape.with(axis, shape[axis] + otherShape[axis]), (at) => {
        const past = at[axis] - shape[axis];
        return past < 0 ? values[ravel(at, shape)] : others[ravel(at.with(axis, past), otherShape)];
      });
      expectArray(cu.stack([x, x.flip()], { axis: axis + 1 }), shape.toSpliced(axis + 1, 0, 2), (at) => {
        const position = ravel(at.toSpliced(axis + 1, 1), shape);
        return values.at(at[axis + 1] ? -1 - position : position);
      });
    }),
  );
});

describe('an index out of range', () => {
  test('on the host is refused at once', () => {
    const x = cu.zeros([2, 3]);
    expect(() => x.take([0, -4], { axis: 1 })).toThrow(
      failure('CU_INDEX_OUT_OF_RANGE', '-4, which is out of range for a size of 3'),
    );
    expect(() => x.put([0, 6], 1)).toThrow(failure('CU_INDEX_OUT_OF_RANGE'));
    expect(() => cu.zeros(0).take(cu.zeros(1, 'int32'), { mode: 'wrap' })).toThrow(failure('CU_INDEX_OUT_OF_RANGE'));
    expect(valuesOf(x)).toEqual([0, 0, 0, 0, 0, 0]);
  });

  test('is a warning if its context ends without a read', async () => {
    const context = Device.get(0).createContext();
    cu.scope(() => cu.zeros(2, 'int32', { context }).take(cu.full(1, 7, 'int32', { context })));
    await context.done();
    context.dispose();
    const warned = once(process, 'warning');
    cu.zeros(2).take(cu.zeros(1, 'int32')).dataSync();
    expect(await warned).toEqual([failure('CU_INDEX_OUT_OF_RANGE', 'index 7')]);
  });
});

test('put reads its indices and values before it writes', () => {
  const x = cu.array([1, 2, 3, 0], 'int32');
  x.put(x, x.slice([1]));
  expect(valuesOf(x)).toEqual([2, 2, 3, 0]);
});

test('put keeps the last of many values for one element of a large array', () => {
  const values = Array.from({ length: 1500 }, (_, i) => i);
  const x = cu.zeros(20_000, 'int32');
  x.put(
    values.map((i) => (i % 3) * 7000),
    values,
  );
  expect(valuesOf(x.slice([0, null, 7000]))).toEqual([1497, 1498, 1499]);
});

for (const [count, name] of [
  [5, 'put_slices'],
  [300, 'put_blocks'],
]) {
  test(`put of ${count} slices is one kernel, which keeps the last of each and reports a bad index`, () => {
    const rows = Array.from({ length: count }, (_, turn) => ((turn * turn) % 13) - 6);
    const [x, indices] = [cu.zeros([2, 7, 20], 'int32'), cu.array(rows, 'int32')];
    const values = cu.arange(2 * count * 20, 'int32').reshape([2, count, 20]);
    const expected = (outer, row, column) => {
      const turn = rows.findLastIndex((index) => (index + 7) % 7 === row);
      return turn < 0 ? 0 : (outer * count + turn) * 20 + column;
    };
    x.put(indices, values, { axis: 1 });
    expect(valuesOf(x.ravel())).toEqual(
      Array.from({ length: x.size }, (_, at) => expected(Math.floor(at / 140), Math.floor(at / 20) % 7, at % 20)),
    );
    const report = vi.fn();
    cu.explain(() => x.put(indices, values, { axis: 1 }), { report });
    expect(report).toHaveBeenCalledWith([expect.objectContaining({ name })]);
    indices.slice(3).fill(7);
    x.put(indices, values, { axis: 1 });
    expect(() => x.dataSync()).toThrow(failure('CU_INDEX_OUT_OF_RANGE', 'index 7'));
  });
}

testOnce(
  'put of a slice of 2^32 elements has a grid whose stride fits in 32 bits',
  {
    machine: { backend: 'sim', memoryBytes: 2 ** 33, devices: [{ profile: 'sm_80' }] },
  },
  () => {
    using x = cu.empty([1, 2 ** 32], 'uint8');
    using index = cu.zeros(1, 'int32');
    using value = cu.zeros([], 'uint8');
    const launch = vi.spyOn(backend(), 'cuLaunchKernel');
    Graph.capture(() => void x.put(index, value, { axis: 0 })).dispose();
    const [, blocks, , , threads] = launch.mock.lastCall;
    launch.mockRestore();
    expect(blocks * threads).toBeLessThan(2 ** 32);
  },
);

test('select and nonzero see their operands as they were at the call', async () => {
  const [x, mask] = [cu.array([0, Number.NaN, -0, 4]), cu.array([false, false, true, true])];
  const pending = Promise.all([x.select(mask), x.nonzero({ dtype: 'int32' })]);
  x.put([0, 3], 7);
  x.dispose();
  mask.dispose();
  const [selected, [indices]] = await pending;
  expect(selected.toArraySync()).toEqual([-0, 4]);
  expect(indices.toArraySync()).toEqual([1, 3]);
});

test('a graph replays take, put and the joins, and reports a bad index each time', () => {
  const [x, indices] = [cu.array([1, 2, 3]), cu.zeros(2, 'int32')];
  using graph = Graph.capture(() => {
    const joined = cu.concatenate([x.take(indices), x.take([2])]);
    joined.put(indices, [8]);
    expect(() => x.nonzeroSync()).toThrow(failure('CU_NOT_CAPTURABLE', 'nonzeroSync'));
    return joined;
  });
  const replay = (...values) => {
    indices.writeSync(Int32Array.from(values));
    graph.launch();
    return valuesOf(graph.result);
  };
  expect(replay(0, 0)).toEqual([8, 1, 3]);
  expect(() => replay(0, 3)).toThrow(failure('CU_INDEX_OUT_OF_RANGE'));
  expect(replay(2, 1)).toEqual([3, 8, 8]);
  expect(() => replay(-4, 0)).toThrow(failure('CU_INDEX_OUT_OF_RANGE'));
});

test('operations on other streams order themselves', async () => {
  using one = new Stream();
  using other = new Stream();
  const x = cu.array([5, 0, 7], 'int32').take([2, 1, 0], { stream: one });
  x.put(cu.array([2], 'int32'), 0, { stream: other });
  const [indices] = await x.nonzero({ stream: one });
  expect(valuesOf(x.take(indices, { stream: other }))).toEqual([7]);
});

test('joins have the promoted dtype', () => {
  const [signed, unsigned] = [cu.zeros(1, 'int8'), cu.zeros(1, 'uint8')];
  expect(cu.stack([signed, unsigned]).dtype).toBe('int16');
  expect(cu.concatenate([signed, signed, signed]).dtype).toBe('int8');
});

test('bad arguments are refused', () => {
  const x = cu.zeros([2, 3]);
  const refusals = [
    [() => x.take([0.5]), 'CU_INVALID_ARGUMENT'],
    [() => x.take([0], { mode: 'drop' }), 'CU_INVALID_ARGUMENT'],
    [() => x.take(x), 'CU_WRONG_DTYPE'],
    [() => x.takeAlongAxis([0]), 'CU_SHAPE_MISMATCH'],
    [() => x.takeAlongAxis([[0], [0], [0]]), 'CU_SHAPE_MISMATCH'],
    [() => x.put([0]), 'CU_INVALID_ARGUMENT'],
    [() => x.broadcastTo([2, 2, 3]).put([0], 1), 'CU_READ_ONLY'],
    [() => x.selectSync(x), 'CU_WRONG_DTYPE'],
    [() => x.selectSync(cu.zeros(3, 'bool')), 'CU_SHAPE_MISMATCH'],
    [() => cu.zeros([]).nonzeroSync(), 'CU_SHAPE_MISMATCH'],
    [() => cu.concatenate([]), 'CU_INVALID_ARGUMENT'],
    [() => cu.concatenate([x, x.T]), 'CU_SHAPE_MISMATCH'],
    [() => cu.stack([x, x.slice(0)]), 'CU_SHAPE_MISMATCH'],
  ];
  for (const [call, code] of refusals) expect(call).toThrow(failure(code));
});

test(
  'positions past 2^32 do not wrap',
  async () => {
    const places = [5, 2 ** 31 + 3, 2 ** 32 + 7];
    const x = cu.zeros(2 ** 32 + 8, 'bool');
    x.put(places, true);
    const [indices] = await x.nonzero();
    expect(valuesOf(indices)).toEqual(places);
    expect(valuesOf(x.take(indices))).toEqual([1, 1, 1]);
    expect(valuesOf(await x.select(x))).toEqual([1, 1, 1]);
  },
  { machine: { backend: 'gpu' } },
);
