import * as cu from '@cu/array';
import { Graph, Stream } from '@cu/context';
import { onGpu } from '@cu/test';
import { test } from '@cu/test/vitest';
import { thorough } from '@cu/testing';
import fc from 'fast-check';
import { describe, expect } from 'vitest';

// Elements are given and compared as bytes, so that the sign of a zero and the payload of a NaN count.

const half = (bits) => {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  if (exponent === 31 && fraction) return Number.NaN;
  const size = exponent === 31 ? Infinity : (fraction + (exponent ? 1024 : 0)) * 2 ** (Math.max(exponent, 1) - 25);
  return bits >> 15 ? -size : size;
};
const brain = (bits) => new Float32Array(Uint32Array.of(bits << 16).buffer)[0];
const integer = (Host) => ({ Host, parts: 1 });
const float = (Host, infinity, parts = 1, decode = undefined) => ({ Host, parts, infinity, decode });
const types = {
  bool: integer(Uint8Array),
  int8: integer(Int8Array),
  uint8: integer(Uint8Array),
  int16: integer(Int16Array),
  uint16: integer(Uint16Array),
  int32: integer(Int32Array),
  uint32: integer(Uint32Array),
  int64: integer(BigInt64Array),
  uint64: integer(BigUint64Array),
  float16: float(Uint16Array, 0x7c00, 1, half),
  bfloat16: float(Uint16Array, 0x7f80, 1, brain),
  float32: float(Float32Array, 0x7f80),
  float64: float(Float64Array, 0x7ff0),
  complex64: float(Float32Array, 0x7f80, 2),
  complex128: float(Float64Array, 0x7ff0, 2),
};
const dtypes = Object.keys(types);

/** Random bits, of which a share of the numbers are extremes, zeros, infinities and NaNs of both signs instead. */
function randomArray(dtype, shape, seed, extremes = 0.5) {
  const { Host, parts, infinity = 0x7f00 } = types[dtype];
  const data = new Host(shape.reduce((a, b) => a * b, parts));
  const bytes = new Uint8Array(data.buffer);
  const width = Host.BYTES_PER_ELEMENT;
  let state = seed;
  const next = (bound) => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * bound);
  };
  for (let start = 0; start < bytes.length; start += width) {
    for (let i = 0; i < width; i++) bytes[start + i] = next(dtype === 'bool' ? 2 : 256);
    if (dtype === 'bool' || next(100) >= 100 * extremes) continue;
    const top = [0, infinity, infinity + 1, 0x7fff][next(4)] | (next(2) << 15);
    bytes.fill((top & 0x7fff) === 0x7fff ? 255 : 0, start, start + width);
    if (width > 1) bytes[start + width - 2] = top;
    bytes[start + width - 1] = top >> 8;
  }
  return cu.fromBytes(data, dtype, { shape });
}

/** For each element, numbers whose lexicographic order is NumPy's. */
function ranksOf(dtype, data) {
  const { parts, decode = (x) => x } = types[dtype];
  return Array.from({ length: data.length / parts }, (_, i) => {
    const numbers = Array.from(data.subarray(i * parts, (i + 1) * parts), decode);
    return [...numbers.map(Number.isNaN), ...numbers.map((x) => x || 0)];
  });
}

function compare(a, b) {
  for (let i = 0; i < a.length; i++) if (a[i] < b[i] || a[i] > b[i]) return a[i] < b[i] ? -1 : 1;
  return 0;
}

const bytesOf = (data) => Buffer.from(data.buffer, data.byteOffset, data.byteLength);

/** The first `k` of each line of `x` in the order of the host's stable sort. */
function sortedOnHost(x, axis, descending, k) {
  const data = x.dataSync();
  const [ranks, source, width] = [ranksOf(x.dtype, data), bytesOf(data), x.byteLength / x.size || 0];
  const given = axis === null ? [x.size] : x.shape;
  const along = ((axis ?? 0) + given.length) % given.length;
  const [length, inner] = [given[along], given.slice(along + 1).reduce((a, b) => a * b, 1)];
  const shape = given.with(along, k ?? length);
  const indices = new Int32Array(shape.reduce((a, b) => a * b));
  const values = Buffer.alloc(indices.length * width);
  for (let line = 0; line * shape[along] < indices.length; line++) {
    const at = (i, count = length) => (Math.floor(line / inner) * count + i) * inner + (line % inner);
    const order = Array.from({ length }, (_, i) => i);
    order.sort((i, j) => (descending ? -1 : 1) * compare(ranks[at(i)], ranks[at(j)]));
    for (const [place, i] of order.slice(0, k).entries()) {
      indices[at(place, shape[along])] = i;
      source.copy(values, at(place, shape[along]) * width, at(i) * width, (at(i) + 1) * width);
    }
  }
  return { shape, values, indices };
}

function expectResult({ values, indices }, expected, what) {
  for (const result of [values, indices].filter(Boolean)) {
    expect([result.shape, result.isContiguous], what).toEqual([expected.shape, true]);
    const data = result.dataSync();
    const [found, wanted] =
      result === values ? [data, expected.values] : [Int32Array.from(data, Number), expected.indices];
    expect(bytesOf(found).equals(bytesOf(wanted)), what).toBe(true);
  }
}

/** Holds one of the three methods to the host. */
function check(method, x, { axis = -1, descending = false, dtype = 'int64', k = undefined } = {}) {
  const result = {
    sort: () => ({ values: x.sort({ axis, descending }) }),
    argsort: () => ({ indices: x.argsort({ axis, descending, dtype }) }),
    topk: () => x.topk(k, { axis, smallest: !descending, dtype }),
  }[method]();
  expect([result.values?.dtype ?? x.dtype, result.indices?.dtype ?? dtype]).toEqual([x.dtype, dtype]);
  const what = `${method} of ${x.toString()} with ${JSON.stringify({ axis, descending, dtype, k })}`;
  expectResult(result, sortedOnHost(x, axis, descending, k), what);
}

describe('short rows', () => {
  test('every dtype is sorted in NumPy’s order, stably, and keeps its bits', () => {
    for (const [seed, dtype] of dtypes.entries()) {
      cu.scope(() => {
        const x = randomArray(dtype, [3, 32], seed);
        for (const descending of [false, true]) check('topk', x, { descending, k: 32 });
      });
    }
  });

  test('any axis of any view is sorted', () => {
    const cases = fc.record({
      method: fc.constantFrom('sort', 'argsort', 'topk'),
      type: fc.constantFrom(...(onGpu ? ['uint8', 'float32', 'complex128'] : ['float32'])),
      shape: fc.array(fc.integer({ min: 1, max: onGpu ? 40 : 11 }), { minLength: 1, maxLength: 3 }),
      view: fc.constantFrom(
        (x) => x,
        (x) => x.T,
        (x) => x.flip(),
        (x) => x.slice('...', [-1, null, -2]),
        (x) => x.slice([1]),
        (x) => x.broadcastTo([2, ...x.shape]),
      ),
      descending: fc.boolean(),
      seed: fc.nat(),
    });
    const holds = ({ method, type, shape, view, descending, seed }) =>
      cu.scope(() => {
        const x = view(randomArray(type, shape, seed));
        const axis = seed % 7 === 0 ? null : (seed % (2 * x.ndim)) - x.ndim;
        const k = method === 'topk' ? (seed >> 8) % (1 + (axis === null ? x.size : x.shape.at(axis))) : undefined;
        check(method, x, { axis, descending, k });
      });
    fc.assert(fc.property(cases, holds), { seed: 1, numRuns: onGpu ? 200 : thorough ? 40 : 20 });
  });

  test('rows of any length fill their blocks, or only part of the last', { machine: { devices: ['sm_75'] } }, () => {
    // biome-ignore format: one row
    const shapes = [[130, 1], [131, 5], [70, 6], [33, 64], [4, 577], [1, 2177], [1, 6137]];
    for (const shape of shapes) cu.scope(() => check('argsort', randomArray('float32', shape, 3), { dtype: 'int32' }));
    cu.scope(() => check('sort', randomArray('complex128', [2730], 4)));
  });
});

describe('long rows', () => {
  test.for([
    ['sort', 'float32', [6138], {}],
    ['argsort', 'int8', [2, 11_264], {}],
    ...(thorough ? [['argsort', 'complex64', [5000], {}]] : []),
    ['topk', 'int8', [6200], { k: 1000, descending: true }],
  ])('%s of %s %j', { machine: { devices: ['sm_75'], seed: 5 } }, ([method, dtype, shape, options]) => {
    cu.scope(() => check(method, randomArray(dtype, shape, 6), options));
  });

  test('topk finds a few among many, with ties and with a last group that is not whole', () => {
    for (const [dtype, shape, k, extremes, descending] of [
      ['float32', [3, 6203], 5, 0, true],
      ['float32', [2, 6203], 70, 0.5, false],
      ['float32', [40_001], 1, 0, true],
      ['complex64', [5000], 9, 0.1, false],
    ]) {
      cu.scope(() => check('topk', randomArray(dtype, shape, 7, extremes), { k, descending }));
    }
    cu.scope(() => {
      const rising = cu.array(Float32Array.from({ length: 6203 }, (_, i) => i));
      expect(rising.topk(3).indices.toArraySync()).toEqual([6202n, 6201n, 6200n]);
    });
  });

  test.for(dtypes)(
    'every method agrees with the host on %s',
    { machine: { backend: 'gpu' }, timeout: 60_000 },
    (dtype) => {
      cu.scope(() => {
        const x = randomArray(dtype, [2, 10_007], 8, 0.2);
        check('sort', x, { descending: true });
        for (const length of [2730, 4914, 6137]) check('argsort', x.slice([], [0, length]));
        check('argsort', x, { axis: null });
        check('topk', x, { k: 17, descending: true });
      });
    },
  );

  test('a row of more than 2^32 elements is sorted', { machine: { backend: 'gpu' } }, () => {
    cu.scope(() => {
      const x = cu.zeros([2 ** 32 + 8], 'int8');
      x.slice([-3]).writeSync(Int8Array.of(-5, -7, 3));
      const sorted = x.sort();
      expect(sorted.slice([0, 3]).toArraySync()).toEqual([-7, -5, 0]);
      expect(sorted.slice([-3]).toArraySync()).toEqual([0, 0, 3]);
      expect(x.topk(3, { smallest: true }).indices.toArraySync()).toEqual([2n ** 32n + 6n, 2n ** 32n + 5n, 0n]);
    });
  });

  test('topk finds the first of many short rows', { machine: { backend: 'gpu' } }, () => {
    cu.scope(() => {
      const x = randomArray('float32', [2 ** 12, 515], 13, 0.01);
      const expected = x.argsort({ descending: true }).slice([], [0, 3]);
      expect(x.topk(3).indices.dataSync()).toEqual(expected.dataSync());
    });
  });
});

test('empty arrays, and those of no axes, are treated as NumPy treats them', () => {
  cu.scope(() => {
    expect(cu.zeros([0]).sort().shape).toEqual([0]);
    expect(cu.zeros([3, 0]).argsort().shape).toEqual([3, 0]);
    expect(cu.zeros([3, 0]).sort({ axis: 0 }).shape).toEqual([3, 0]);
    expect(cu.zeros([3, 0]).sort({ axis: null }).shape).toEqual([0]);
    expect(cu.zeros([3, 0]).topk(2, { axis: 0 }).values.shape).toEqual([2, 0]);
    expect(cu.zeros([3, 2]).topk(0).indices.shape).toEqual([3, 0]);
    const one = cu.array(7, 'float32');
    expect(one.sort({ axis: null }).toArraySync()).toEqual([7]);
    expect(one.argsort().toArraySync()).toEqual([0n]);
    expect(() => one.sort()).toThrow(expect.objectContaining({ code: 'CU_INDEX_OUT_OF_RANGE' }));
  });
});

test('bad arguments are refused, and leave nothing behind', () => {
  using x = cu.zeros([2, 3], 'float32');
  using item = cu.zeros([], 'uint8');
  using huge = item.broadcastTo([2 ** 31 + 1]);
  for (const k of [4, -1, 1.5, Number.NaN, '2', undefined]) {
    expect(() => x.topk(k)).toThrow('a k from 0 to 3 for axis 1 of shape [2, 3]');
  }
  expect(() => x.sort({ axis: 2 })).toThrow(expect.objectContaining({ code: 'CU_INDEX_OUT_OF_RANGE' }));
  expect(() => x.sort((a, b) => a - b)).toThrow('options such as { axis }');
  expect(() => x.sort({ descending: 'yes' })).toThrow('true or false for "descending"');
  expect(() => x.topk(1, { largest: false })).toThrow('no option "largest"');
  expect(() => x.topk(1, { dtype: 'float32' })).toThrow(`'int32' or 'int64'`);
  expect(() => huge.argsort({ dtype: 'int32' })).toThrow("needs 'int64'");
  x.dispose();
  expect(() => x.sort()).toThrow(expect.objectContaining({ code: 'CU_DISPOSED' }));
});

test('values keep their dtype, and indices have the one that was asked for', () => {
  cu.scope(() => {
    const x = cu.zeros([0], 'float32');
    expect(x.sort().dtype).toBe('float32');
    expect(x.argsort().dtype).toBe('int64');
    expect(x.topk(0, { dtype: 'int32' }).indices.dtype).toBe('int32');
  });
});

test('a captured sort is replayed on new values', async () => {
  using x = randomArray('int8', [9800], 9);
  const results = [];
  using graph = Graph.capture(() => {
    results.push({ values: x.sort() }, x.topk(4));
  });
  for (const seed of [10, 11]) {
    using next = randomArray('int8', [9800], seed);
    await x.write(await next.data());
    graph.launch();
    expectResult(results[0], sortedOnHost(x, 0, false));
    expectResult(results[1], sortedOnHost(x, 0, true, 4));
  }
  for (const array of results.flatMap(Object.values)) array.dispose();
});

test('all the work goes to the stream that is given, in order with the rest', { machine: { seed: 1 } }, () => {
  using stream = new Stream();
  cu.scope(() => {
    const x = randomArray('float32', [20, 2], 12);
    expectResult({ values: x.sort({ axis: 0, stream }) }, sortedOnHost(x, 0, false));
  });
});
