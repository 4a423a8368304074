import { createHash } from 'node:crypto';
import * as cu from '@cu/array';
import { Graph, Stream } from '@cu/context';
import { onGpu } from '@cu/test';
import { test as plainTest } from '@cu/test/vitest';
import { codeOf, errorOf } from '@cu/testing';
import { describe, expect } from 'vitest';

const test = (name, fn) => plainTest(name, () => cu.scope(fn));
const itemsOf = (x) => [x.toArraySync()].flat(32);

function philox(counter, key) {
  let [a, b, c, d] = counter.map(BigInt);
  for (let round = 0n; round < 10n; round++) {
    const [p, q] = [a * 0xd2511f53n, c * 0xcd9e8d57n];
    const [k, l] = [BigInt(key[0]) + round * 0x9e3779b9n, BigInt(key[1]) + round * 0xbb67ae85n];
    [a, b, c, d] = [(q >> 32n) ^ b ^ k, q, (p >> 32n) ^ d ^ l, p].map((word) => BigInt.asUintN(32, word));
  }
  return [a, b, c, d];
}

const halves = (long) => [BigInt.asUintN(32, long), BigInt.asUintN(32, long >> 32n)];

/** The next words of a generator, of 32 or 64 bits, as the manual defines them. */
function wordsOf({ seed, substream, position }, count, width, attempt = 0) {
  const words = [];
  for (let at = position; words.length < count; at++) {
    const [a, b, c, d] = philox([...halves(at), substream, attempt], halves(seed));
    words.push(...(width === 32 ? [a, b, c, d] : [a | (b << 32n), c | (d << 32n)]));
  }
  return words.slice(0, count);
}

/** One draw of each method, as a function of a generator, a shape and options. */
const draws = [
  ['uniform', 'float32', { low: -3, high: 7 }],
  ['uniform', 'float16', { low: -3, high: 7 }],
  ['normal', 'float32', { mean: 1, std: 3 }],
  ['normal', 'float64', {}],
  ['logNormal', 'float32', { std: 9 }],
  ['logNormal', 'float64', { std: 90 }],
  ['poisson', 'int32', { lambda: 7.5 }],
  ['poisson', 'int64', { lambda: 1234.5 }],
  ['integers', 'int8', { low: -100, high: 100 }],
  ['integers', 'int64', { high: 3e9 }],
].map(([name, dtype, params]) => ({
  dtype,
  draw: (rng, shape, options) => rng[name](shape, dtype, { ...params, ...options }),
}));

describe('the stream', () => {
  test("is Philox4x32-10, by Random123's known answers", () => {
    const ones = 0xffffffff;
    const answers = [
      [
        [0, 0, 0, 0],
        [0, 0],
        [0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8],
      ],
      [
        [ones, ones, ones, ones],
        [ones, ones],
        [0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd],
      ],
      [
        [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344],
        [0xa4093822, 0x299f31d0],
        [0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1],
      ],
    ];
    for (const [counter, key, words] of answers) expect(philox(counter, key).map(Number)).toEqual(words);
    expect(itemsOf(cu.random(0).integers(4, 'uint32'))).toEqual(answers[0][2]);
    for (const position of [0n, 2n ** 32n - 3n, 2n ** 64n - 3n]) {
      const rng = cu.random(0xfedcba9876543210n, { substream: ones, position });
      expect(wordsOf(rng, 41, 32).map(Number)).toEqual(itemsOf(rng.integers(41, 'uint32')));
      expect(rng.position).toBe(BigInt.asUintN(64, position + 11n));
      expect(wordsOf(rng, 9, 64)).toEqual(itemsOf(rng.integers(9, 'uint64')));
    }
  });

  test('gives the uniform numbers and integers of a host implementation', () => {
    const rng = cu.random(1);
    expect(wordsOf(rng, 99, 32).map((w) => Number(w >> 8n) / 2 ** 24)).toEqual(itemsOf(rng.uniform(99, 'float32')));
    expect(wordsOf(rng, 99, 64).map((w) => Number(w >> 11n) / 2 ** 53)).toEqual(itemsOf(rng.uniform(99)));
    // Nearly half of the words are rejected for these.
    for (const width of [32, 64]) {
      const [low, span, all] = [-(2n ** 62n) - 5n, 2n ** BigInt(width - 1) + 1n, 2n ** BigInt(width)];
      const attempts = Array.from({ length: 20 }, (_, attempt) => wordsOf(rng, 50, width, attempt));
      const products = attempts[0].map((_, i) => attempts.map((words) => words[i] * span));
      const wanted = products.map((each) => low + each.find((product) => product % all >= all % span) / all);
      expect(itemsOf(rng.integers(50, 'int64', { low, high: low + span }))).toEqual(wanted);
    }
  });

  test('gives the normal and log-normal numbers of a host implementation', () => {
    for (const [dtype, width, tolerance] of [
      ['float32', 32, 2e-6],
      ['float64', 64, 1e-14],
    ]) {
      const words = wordsOf(cu.random(2), 400, width);
      const round = width === 32 ? Math.fround : Number;
      const normals = itemsOf(cu.random(2).normal(400, dtype));
      const exponentials = itemsOf(cu.random(2).logNormal(400, dtype));
      for (const [i, value] of normals.entries()) {
        const [far, turn] = words.slice(i - (i % 2));
        const radius = Math.sqrt(-2 * Math.log(round((round(Number(far)) + 0.5) / 2 ** width)));
        const angle = (Number(BigInt.asIntN(width, turn | 3n)) * Math.PI) / 2 ** (width + 1);
        const point = [Math.cos(angle) * (turn & 1n ? -1 : 1), Math.sin(angle)];
        expect(Math.abs(value - radius * point[(i % 2) ^ Number((turn >> 1n) & 1n)])).toBeLessThan(tolerance);
        expect(Math.abs(exponentials[i] / Math.exp(value) - 1)).toBeLessThan(tolerance / 10);
      }
    }
  });

  test('has the same bits on every device, and in every release', () => {
    const rng = cu.random(3);
    const hash = createHash('sha256');
    for (const { draw } of draws) hash.update(draw(rng, 1000).dataSync());
    expect(hash.digest('hex').slice(0, 16)).toBe('bd4d6999cc43696d');
  });

  test('does not depend on the strides, the alignment or the size of a draw', () => {
    for (const { dtype, draw } of draws.filter((_, i) => onGpu || i % 3 === 1)) {
      const wanted = itemsOf(draw(cu.random(4), 50)).slice(0, 35);
      const room = cu.zeros([9, 12], dtype);
      const views = [room.ravel().slice([1, 36]), room.slice([7, 0, -1], [1, 11, 2]).T, room.ravel().slice([0, 35])];
      for (const out of views) {
        room.fill(0);
        expect(draw(cu.random(4), out.shape, { out })).toBe(out);
        expect(itemsOf(out)).toEqual(wanted);
        expect(itemsOf(room).filter(Boolean)).toHaveLength(wanted.filter(Boolean).length);
      }
    }
  });

  plainTest(
    'goes on where a draw has more positions than the device has threads',
    { machine: { devices: ['sm_75'], checks: false } },
    () => {
      const size = onGpu ? 2 ** 32 + 1003 : 2 ** 22;
      using all = cu.random(5).integers(size, 'uint8');
      const position = Math.floor(size / 4) - 2;
      using tail = all.slice([4 * position]);
      const words = wordsOf(cu.random(5, { position }), tail.size, 32);
      expect(itemsOf(tail)).toEqual(words.map((word) => Number(word >> 24n)));
    },
  );

  test('is continued by each call, and can be saved and restored', () => {
    const whole = itemsOf(cu.random(6).normal(24));
    const rng = cu.random(6n);
    expect(itemsOf(rng.normal([2, 4]))).toEqual(whole.slice(0, 8));
    const { seed, substream, position } = rng;
    expect(rng.normal([0, 3]).shape).toEqual([0, 3]);
    expect(itemsOf(rng.normal(16))).toEqual(whole.slice(8));
    expect(itemsOf(cu.random(seed, { substream, position }).normal(16))).toEqual(whole.slice(8));
    rng.position = position;
    expect(rng.normal([]).itemSync()).toBe(whole[8]);
    expect(cu.random().seed).not.toBe(cu.random().seed);
  });

  test('is continued by each launch of a graph, as by the calls that it recorded', () => {
    const step = (rng) => [rng.uniform(5, 'float32'), rng.poisson(3, 'int32', { lambda: 50 })];
    const [eager, rng] = [cu.random(7), cu.random(7)];
    using graph = Graph.capture(() => step(rng));
    using other = Graph.capture(() => step(rng));
    expect(() => Graph.capture(() => [step(rng), rng.uniform(-1)])).toThrow(/shape/);
    using stream = new Stream();
    const launch = (which, options) => {
      which.launch(options);
      expect(which.result.map(itemsOf)).toEqual(step(eager).map(itemsOf));
    };
    launch(graph);
    launch(graph);
    expect(itemsOf(rng.normal(7))).toEqual(itemsOf(eager.normal(7)));
    launch(other);
    graph.launch();
    step(eager);
    launch(graph, { stream });
    graph.update(() => step(rng));
    eager.position = rng.position = 1;
    launch(graph);
    expect(rng.position).toBe(eager.position);
  });
});

describe('the distributions', () => {
  const size = onGpu ? 1 << 19 : 1 << 13;

  /** Pearson's test of the bins that `binOf` puts values in, at about five standard deviations. */
  function expectFit(values, chances, binOf) {
    const counts = chances.map(() => 0);
    for (const value of values) counts[binOf(value)]++;
    expect(counts.reduce((a, b) => a + b)).toBe(values.length);
    const misfit = counts.reduce(
      (sum, count, i) => sum + (count - values.length * chances[i]) ** 2 / (values.length * chances[i]),
      0,
    );
    expect(misfit).toBeLessThan(chances.length + 5 * Math.sqrt(2 * chances.length) + 5);
  }

  const even = (count) => Array(count).fill(1 / count);
  const binsBy = (edges) => (x) => edges.findLastIndex((edge) => x >= edge) + 1;
  const gaps = (sums) => [...sums, 1].map((sum, i) => sum - (sums[i - 1] ?? 0));
  const normalEdges = [-3, -2, -1, -0.5, 0, 0.5, 1, 2, 3];
  const below = [0.001349898, 0.022750132, 0.158655254, 0.308537539];
  const normalChances = gaps([...below, 0.5, ...below.map((chance) => 1 - chance).reverse()]);

  test('uniform numbers fill their range evenly, with no tie to a neighbour, a substream or a seed', () => {
    for (const dtype of ['float16', 'bfloat16', 'float32', 'float64']) {
      expectFit(itemsOf(cu.random(10).uniform(size, dtype, { low: -4, high: 12 })), even(32), (x) =>
        Math.floor(2 * x + 8),
      );
    }
    const [own, ...others] = [cu.random(11), cu.random(12), cu.random(11, { substream: 1 })].map((rng) =>
      rng.uniform(size, 'float32').dataSync(),
    );
    for (const other of [...others, own.map((_, i) => own.at(i - 1)), own.map((_, i) => own.at(i - 4))]) {
      expectFit([...own.keys()], even(64), (i) => 8 * Math.floor(8 * own[i]) + Math.floor(8 * other[i]));
    }
  });

  test('a uniform number is never "high", even when few floats are below that', () => {
    for (const [dtype, digits] of Object.entries({ bfloat16: 8, float16: 11, float32: 24, float64: 53 })) {
      const step = 2 ** (1 - digits);
      for (const low of [1, -1 - 2 * step]) {
        const values = itemsOf(cu.random(13).uniform(500, dtype, { low, high: low + 2 * step }));
        expectFit(values, even(2), (x) => (x - low) / step);
      }
    }
  });

  test('normal and log-normal numbers have their mean, spread and tails, and pairs are independent', () => {
    const options = { mean: 2, std: 0.25 };
    const binOf = binsBy(normalEdges.map((z) => 2 + z / 4));
    for (const dtype of ['float32', 'float64']) {
      const values = cu.random(14).normal(size, dtype, options).dataSync();
      expectFit(values, normalChances, binOf);
      const sums = values.slice(size / 2).map((_, i) => (values[2 * i] + values[2 * i + 1] - 4) * Math.SQRT1_2 + 2);
      expectFit(sums, normalChances, binOf);
      expectFit(cu.random(15).logNormal(size, dtype, options).dataSync().map(Math.log), normalChances, binOf);
    }
    expect(itemsOf(cu.random(14).normal(3, 'float16', { mean: 2, std: 0 }))).toEqual([2, 2, 2]);
    expect(new Set(itemsOf(cu.random(15).logNormal(99, 'float64', { std: 1e300 })))).toEqual(new Set([0, Infinity]));
  });

  test('Poisson counts have their chances, for small and large lambda', () => {
    for (const lambda of [0.1, 3, 19.9, 20, 333.3]) {
      const sums = [];
      for (let k = 0, chance = Math.exp(-lambda), sum = chance; 1 - sum > 20 / size; sum += chance) {
        if (sum > 20 / size) sums.push([k + 1, sum]);
        chance *= lambda / ++k;
      }
      const counts = cu.random(16).poisson(size, 'int32', { lambda }).dataSync();
      expectFit(counts, gaps(sums.map(([, sum]) => sum)), binsBy(sums.map(([edge]) => edge)));
    }
    const huge = Array.from(cu.random(17).poisson(size, 'int64', { lambda: 1e15 }).dataSync(), Number);
    expectFit(huge, normalChances, binsBy(normalEdges.map((z) => 1e15 + z * Math.sqrt(1e15))));
    expect(itemsOf(cu.random(17).poisson(3, 'uint8', { lambda: 0 }))).toEqual([0, 0, 0]);
  });

  test('integers are unbiased where a product or a remainder alone would not be', () => {
    const rng = cu.random(18);
    for (const high of [3n << 30n, 3n << 62n]) {
      const values = rng.integers(size, 'uint64', { high }).dataSync();
      expectFit(values, even(9), (x) => Number(3n * ((3n * x) / high) + (x % 3n)));
    }
    expectFit(rng.integers(size, 'int8', { low: -128 }).dataSync(), even(256), (x) => x + 128);
    expectFit(rng.integers(size, 'bool').dataSync(), even(2), Number);
    expect(itemsOf(rng.integers(2, 'int16', { low: -7, high: -6 }))).toEqual([-7, -7]);
  });
});

test('bad input is refused, and uses none of the stream', () => {
  const rng = cu.random(0);
  const out = cu.zeros(4, 'float32');
  const gone = cu.zeros(4);
  gone.dispose();
  const refusals = {
    CU_INVALID_ARGUMENT: [
      ...[-1, 0.5, 2 ** 53, 2n ** 64n, '1', null].map((seed) => () => cu.random(seed)),
      () => cu.random(0, { substream: 2 ** 32 }),
      () => cu.random(0, { stream: 1 }),
      () => Object.assign(rng, { position: -1 }),
      () => rng.uniform(-1),
      () => rng.uniform(4, 'float'),
      () => rng.uniform(4, { low: 1 }),
      () => rng.uniform(4, 'float32', { mean: 1 }),
      () => rng.uniform(4, 'float32', { out: [] }),
      ...[
        [1, 1],
        [2, 1],
        [1, 1 + 1e-9],
        [-3e38, 3e38],
        [0, 1e39],
        [Number.NaN, 1],
        [0, 1n],
      ].map(
        ([low, high]) =>
          () =>
            rng.uniform(4, 'float32', { low, high }),
      ),
      ...[-1, Infinity, '1'].map((std) => () => rng.normal(4, 'float64', { std })),
      ...[-1, Number.NaN, 200, 1e16].map((lambda) => () => rng.poisson(4, 'uint8', { lambda })),
      ...[
        [0, 257],
        [-1, 5],
        [5, 5],
        [0, 2.5],
      ].map(
        ([low, high]) =>
          () =>
            rng.integers(4, 'uint8', { low, high }),
      ),
    ],
    CU_WRONG_DTYPE: [
      () => rng.normal(4, 'int32'),
      () => rng.integers(4, undefined, { out }),
      () => rng.uniform(4, 'float64', { out }),
    ],
    CU_SHAPE_MISMATCH: [() => rng.uniform([2, 2], 'float32', { out })],
    CU_READ_ONLY: [() => rng.uniform([2, 4], 'float32', { out: out.broadcastTo([2, 4]) })],
    CU_DISPOSED: [() => rng.uniform(4, 'float64', { out: gone })],
  };
  for (const [code, calls] of Object.entries(refusals))
    for (const call of calls) expect(codeOf(call), `${call}`).toBe(code);
  expect(errorOf(() => rng.normal(4, 'int32')).message).toMatch(/It draws float16, bfloat16, float32, float64/);
  expect(rng.position).toBe(0n);
});
