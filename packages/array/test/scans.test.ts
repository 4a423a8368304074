import * as cu from '@cu/array';
import { Graph, Stream } from '@cu/context';
import { select } from '@cu/kernel';
import { onGpu } from '@cu/test';
import { test as base } from '@cu/test/vitest';
import fc from 'fast-check';
import { describe, expect } from 'vitest';
import { randomFrom, scattered, sizeOf, valuesOf } from './scattered.ts';

const test = (name, body, options = {}) => base(name, { timeout: 120_000, ...options }, () => cu.scope(body));

function scanOnHost(values, shape, axis, combine) {
  const [length, inner] = axis === undefined ? [values.length, 1] : [shape[axis], sizeOf(shape.slice(axis + 1))];
  const results = [...values];
  for (let i = 0; i < values.length; i++) {
    if (Math.floor(i / inner) % length) results[i] = combine(results[i - inner], values[i]);
  }
  return results;
}

const firstDifference = (actual, expected) => expected.findIndex((value, index) => value !== actual[index]);

// x -> ax + b modulo 2^32. Composing these is exact, and any change of order shows.
const affine = (exclusive) =>
  cu.scan({
    inputs: ['uint32', 'uint32'],
    dtype: { a: 'uint32', b: 'uint32' },
    identity: { a: 1, b: 0 },
    map: (a, b) => ({ a, b }),
    combine: (first, then) => ({ a: first.a.mul(then.a), b: first.b.mulAdd(then.a, then.b) }),
    finish: ({ b }) => b,
    exclusive,
  });
const recurrence = affine(false);

describe('cumsum and cumprod', () => {
  test('agree with a host loop over any axis of any view', () => {
    const lengths = fc.constantFrom(0, 1, 2, 3, 4, 5, 8, 17, 33, 64, 130, ...(onGpu ? [1000, 2052, 9001] : []));
    const shapes = fc.array(lengths, { maxLength: 3 }).filter((shape) => sizeOf(shape) <= (onGpu ? 40_000 : 1200));
    const dtypes = fc.constantFrom('bool', 'int8', 'uint16', 'int32', 'float32', 'float64', 'complex64');
    const property = fc.property(shapes, dtypes, fc.nat(), (shape, dtype, seed) => {
      const random = randomFrom(seed);
      const values = Array.from({ length: sizeOf(shape) }, () => random(dtype === 'bool' ? 2 : 100));
      const axis = [...shape.keys()][random(shape.length + 1)];
      const sums = scattered(values, shape, dtype, random).cumsum({ axis });
      expect(sums.shape).toEqual(axis === undefined ? [values.length] : shape);
      expect(valuesOf(sums)).toEqual(scanOnHost(values, shape, axis, (a, b) => a + b));
    });
    fc.assert(property, { seed: 1, numRuns: onGpu ? 60 : 12 });
  });

  test("have NumPy's dtypes", () => {
    const bytes = cu.array([200, 100], 'uint8');
    expect(bytes.cumsum().dtype).toBe('uint64');
    expect(bytes.cumprod({ dtype: 'float32' }).dtype).toBe('float32');
    expect(bytes.cumprod().toArraySync()).toEqual([200n, 20000n]);
    expect(bytes.cumsum({ dtype: 'uint8' }).toArraySync()).toEqual([200, 44]);
    expect(cu.array([false, true, true]).cumsum({ dtype: 'bool' }).toArraySync()).toEqual([false, true, true]);
    expect(cu.array([0.75, 1.75]).cumsum({ dtype: 'int32' }).toArraySync()).toEqual([0, 1]);
    expect(cu.array([2048, 1, 1], 'float16').cumsum().toArraySync()).toEqual([2048, 2048, 2050]);
  });

  test('keep zeros, infinities and subnormals as a loop does', () => {
    const cumulative = (name, values) => cu.array(values, 'float32')[name]().toArraySync();
    expect(cumulative('cumsum', [-0, -0, Infinity, 1, -Infinity])).toEqual([-0, -0, Infinity, Infinity, Number.NaN]);
    expect(cumulative('cumprod', [-0, ...new Array(7).fill(1e30)])).toEqual(new Array(8).fill(-0));
    const powers = [2 ** -149, 2 ** 127, 3 * 2 ** 126, 2 ** 30, Infinity];
    expect(cumulative('cumprod', powers)).toEqual([2 ** -149, 2 ** -22, 3 * 2 ** 104, Infinity, Infinity]);
    const turns = cu
      .array([
        { re: Infinity, im: 0 },
        { re: 2, im: 3 },
      ])
      .cumprod();
    expect(turns.toArraySync()).toEqual([
      { re: Infinity, im: 0 },
      { re: Infinity, im: Infinity },
    ]);
  });

  test('write to `out`, however it overlaps the array', () => {
    const x = cu.array([1, 2, 3, 4, 5], 'int32');
    expect(x.cumsum({ out: x })).toBe(x);
    expect(x.toArraySync()).toEqual([1, 3, 6, 10, 15]);
    x.slice([0, 4]).cumsum({ out: x.slice([1]) });
    expect(x.toArraySync()).toEqual([1, 1, 4, 10, 20]);
    x.cumsum({ out: x.flip() });
    expect(x.toArraySync()).toEqual([36, 16, 6, 2, 1]);
  });

  test('refuse bad options', () => {
    const x = cu.zeros([2, 3]);
    const refusals = [
      [{ axis: 2 }, 'CU_INDEX_OUT_OF_RANGE'],
      [{ axis: [0] }, 'CU_INVALID_ARGUMENT'],
      [{ dtype: 'float' }, 'CU_INVALID_ARGUMENT'],
      [{ out: [] }, 'CU_INVALID_ARGUMENT'],
      [{ out: x }, 'CU_SHAPE_MISMATCH'],
      [{ out: cu.zeros(6, 'int32') }, 'CU_WRONG_DTYPE'],
      [{ out: cu.zeros(1).broadcastTo(6) }, 'CU_READ_ONLY'],
    ];
    for (const [options, code] of refusals) expect(() => x.cumsum(options)).toThrow(expect.objectContaining({ code }));
  });

  test('give a long float32 sum accurately, and the same bits on every run and replay', async () => {
    const random = randomFrom(2);
    const values = new Float32Array(onGpu ? 2 ** 24 : 17_001).map(() => random(2 ** 24) / 2 ** 24);
    const x = cu.array(values);
    const first = await x.cumsum().data();
    let [sum, worst] = [0, 0];
    for (let i = 0; i < values.length; i++) {
      sum += values[i];
      worst = Math.max(worst, Math.abs(first[i] / sum - 1));
    }
    expect(worst).toBeLessThan(8 * 2 ** -24);

    using stream = new Stream();
    using graph = Graph.capture(() => x.cumsum());
    for (let round = 0; round < (onGpu ? 8 : 2); round++) {
      graph.launch();
      const again = round % 2 ? graph.result : x.cumsum({ stream });
      expect(Buffer.from((await again.data()).buffer).equals(Buffer.from(first.buffer))).toBe(true);
    }
  });

  test(
    'count past 2^32 elements',
    () => {
      const length = 2 ** 32 + 8;
      const x = cu.ones(length, 'uint8');
      expect(
        x
          .cumsum()
          .slice([2 ** 31 - 1, null, 2 ** 31 + 8])
          .toArraySync({ as: 'number' }),
      ).toEqual([2 ** 31, length]);
      const pairs = x.reshape([-1, 2]);
      expect(pairs.cumsum({ axis: 1, out: pairs }).slice(-1).toArraySync()).toEqual([1, 2]);
      expect(pairs.cumsum({ axis: 0, out: pairs }).slice(-1).toArraySync()).toEqual([4, 8]);
    },
    { machine: { backend: 'gpu' } },
  );
});

describe('scan', () => {
  // Each has more tiles than make one node of the tree, in another arrangement of lanes. On a GPU, the tree is higher.
  const scale = onGpu ? 40 : 1;
  const longLines = [
    [[140_003 * scale], 0],
    [[2, 4500 * scale], 1],
    [[9300 * scale, 3], 0],
    [[4300 * scale, 17], 0],
  ];
  for (const [shape, axis] of longLines) {
    test(`keeps the order along axis ${axis} of [${shape}]`, () => {
      const random = randomFrom(3);
      const values = new Uint32Array(sizeOf(shape)).map(() => random(2 ** 32));
      const actual = recurrence(3, cu.array(values, undefined, { shape }), { axis }).dataSync();
      expect(
        firstDifference(
          actual,
          scanOnHost(values, shape, axis, (a, b) => (3 * a + b) % 2 ** 32),
        ),
      ).toBe(-1);
    });
  }

  test('leaves each element out of its own result if it is exclusive', () => {
    const values = Array.from({ length: 4100 }, (_, i) => i + 1);
    const actual = affine(true)(cu.full(4100, 5, 'uint8'), cu.array(values, 'uint32')).dataSync();
    const expected = scanOnHost([0, ...values.slice(0, -1)], [4100], 0, (a, b) => (5 * a + b) % 2 ** 32);
    expect(firstDifference(actual, expected)).toBe(-1);
  });

  test('gives fields by name, and can be told the index', () => {
    const segments = cu.scan({
      inputs: ['bool', 'float64'],
      dtype: { start: 'int64', sum: 'float64' },
      identity: { start: -1, sum: 0 },
      index: true,
      map: (isStart, sum, index) => ({ start: select(isStart, index, -1), sum }),
      combine: (a, b) => ({ start: a.start.max(b.start), sum: select(b.start.ge(0), b.sum, a.sum.add(b.sum)) }),
    });
    const { start, sum } = segments(
      cu.array([true, false, true, false]),
      cu.array([
        [1, 2, 3, 4],
        [5, 6, 7, 8],
      ]),
      { axis: -1 },
    );
    expect(sum.dtype).toBe('float64');
    expect(valuesOf(start)).toEqual([0, 0, 2, 2, 0, 0, 2, 2]);
    expect(valuesOf(sum)).toEqual([1, 3, 3, 7, 5, 11, 7, 15]);
  });

  test('refuses bad operands', () => {
    const x = cu.zeros(3, 'uint32');
    const refusals = [
      [() => recurrence(x), 'CU_INVALID_ARGUMENT'],
      [() => recurrence(-1, x), 'CU_INVALID_ARGUMENT'],
      [() => recurrence(0.5, x), 'CU_WRONG_DTYPE'],
      [() => recurrence(cu.zeros(3), x), 'CU_WRONG_DTYPE'],
      [() => recurrence(cu.zeros(2, 'uint32'), x), 'CU_SHAPE_MISMATCH'],
      [() => affine('yes'), 'CU_INVALID_ARGUMENT'],
    ];
    for (const [call, code] of refusals) expect(call).toThrow(expect.objectContaining({ code }));
  });
});
