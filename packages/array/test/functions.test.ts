import * as cu from '@cu/array';
import { Graph, Stream } from '@cu/context';
import { backend } from '@cu/driver';
import { test as base } from '@cu/test/vitest';
import { errorOf } from '@cu/testing';
import { describe, expect, vi } from 'vitest';
import { randomFrom, sizeOf, valuesOf } from './scattered.ts';

const test = (name, body) => base(name, { timeout: 120_000 }, () => cu.scope(body));
const listOf = (length, make) => Array.from({ length }, (_, index) => make(index));

/** The bits of precision, and the least subnormal number. */
const formats = {
  float16: [11, 2 ** -24],
  bfloat16: [8, 2 ** -133],
  float32: [24, 2 ** -149],
  float64: [53, 2 ** -1074],
};

/** Expects values within `ulps` of these, with the same zeros, infinities and NaNs. */
function expectNear(x, expected, ulps) {
  const [bits, least] = formats[x.dtype];
  const rounded = valuesOf(cu.array(expected).astype(x.dtype));
  const snapped = valuesOf(x).map((value, at) => {
    const ulp = Math.max(2 ** (Math.floor(Math.log2(Math.abs(expected[at]))) - bits + 1), least);
    return expected[at] !== 0 && Math.abs(value - expected[at]) <= ulps * ulp ? rounded[at] : value;
  });
  expect(snapped).toEqual(rounded);
}

describe('softmax, logSoftmax and logSumExp', () => {
  const logSumExpOf = (row) => Math.log(row.reduce((sum, value) => sum + Math.exp(value), 0));

  test('are right along any axes, and by default over all', () => {
    const x = cu.arange(24, 'float64').sin().mul(3).reshape([2, 3, 4]);
    const values = valuesOf(x);
    const groups = [
      [undefined, () => 0, []],
      [-1, (at) => at >> 2, [2, 3]],
      [0, (at) => at % 12, [3, 4]],
      [[0, 2], (at) => (at >> 2) % 3, [3]],
    ];
    const near = (list) => list.map((value) => expect.closeTo(value, 13));
    for (const [axis, groupOf, shape] of groups) {
      const totals = listOf(sizeOf(shape), (group) => logSumExpOf(values.filter((_, at) => groupOf(at) === group)));
      const logs = values.map((value, at) => value - totals[groupOf(at)]);
      expect(x.logSumExp({ axis }).shape).toEqual(shape);
      expect(valuesOf(x.logSumExp({ axis }))).toEqual(near(totals));
      expect(valuesOf(x.logSoftmax({ axis }))).toEqual(near(logs));
      expect(valuesOf(x.softmax({ axis }))).toEqual(near(logs.map(Math.exp)));
    }
    expect(x.logSumExp({ axis: 1, keepDims: true }).shape).toEqual([2, 1, 4]);
    expect(valuesOf(cu.full([], 5).softmax())).toEqual([1]);
  });

  test("give SciPy's results for infinities, NaN and large numbers", () => {
    const rows = [
      [0, -Infinity],
      [-Infinity, -Infinity],
      [Infinity, -3e38],
      [Infinity, Infinity],
      [NaN, 1],
      [3e38, -1],
      [-1e30, -1e30],
      [0, -2000],
    ];
    for (const dtype of ['float32', 'float64']) {
      const x = cu.array(rows, dtype);
      const [large, small] = valuesOf(cu.array([3e38, -1e30], dtype));
      expectNear(x.softmax({ axis: 1 }), [1, 0, ...listOf(8, () => NaN), 1, 0, 0.5, 0.5, 1, 0], 0);
      const logs = [
        0,
        -Infinity,
        NaN,
        NaN,
        NaN,
        -Infinity,
        NaN,
        NaN,
        NaN,
        NaN,
        0,
        -large,
        -Math.LN2,
        -Math.LN2,
        0,
        -2000,
      ];
      expectNear(x.logSoftmax({ axis: 1 }), logs, 2);
      expectNear(x.logSumExp({ axis: 1 }), [0, -Infinity, Infinity, Infinity, NaN, large, small, 0], 0);
    }
    expect(valuesOf(cu.array([1e308, 1e308]).logSumExp())).toEqual([1e308]);
  });

  test('round halves once, and take integers as float64', () => {
    for (const dtype of ['float16', 'bfloat16']) {
      const x = cu.arange(300, 'float32').sin().mul(4).astype(dtype);
      const total = logSumExpOf(valuesOf(x));
      expect([x.softmax(), x.logSoftmax(), x.logSumExp()].map((each) => each.dtype)).toEqual([dtype, dtype, dtype]);
      expectNear(
        x.softmax(),
        valuesOf(x).map((value) => Math.exp(value - total)),
        0.51,
      );
      expectNear(
        x.logSoftmax(),
        valuesOf(x).map((value) => value - total),
        0.51,
      );
      expectNear(x.logSumExp(), [total], 0.51);
    }
    const logs = cu.array([0, 255], 'uint8').logSoftmax();
    expect([logs.dtype, valuesOf(logs)]).toEqual(['float64', [-255, 0]]);
  });

  test('of no elements are refused, but for logSumExp', () => {
    const x = cu.zeros([2, 0], 'float32');
    expect(valuesOf(x.logSumExp({ axis: 1 }))).toEqual([-Infinity, -Infinity]);
    expect([x.softmax({ axis: 0 }).shape, x.logSumExp({ axis: 0 }).shape]).toEqual([[2, 0], [0]]);
    for (const name of ['softmax', 'logSoftmax']) {
      expect(errorOf(() => x[name]({ axis: 1 })).message).toContain(`array.${name} has no answer for no elements`);
    }
  });
});

test('sigmoid, rsqrt and erf are accurate in every float, and at the edges', () => {
  const inputs = [0, -0, 0.25, 1, -2, 9, -9, 800, -800, Infinity, -Infinity, NaN];
  // From scipy.special.erf.
  const erfs = [0, -0, 0.2763263901682369, 0.8427007929497148, -0.9953222650189527, 1, -1, 1, -1, 1, -1, NaN];
  for (const [dtype, ulps] of [
    ['float16', 0.51],
    ['bfloat16', 0.51],
    ['float32', 3],
    ['float64', 3],
  ]) {
    const x = cu.array(inputs, dtype);
    expectNear(
      x.sigmoid(),
      inputs.map((value) => 1 / (1 + Math.exp(-value))),
      ulps,
    );
    expectNear(
      x.rsqrt(),
      inputs.map((value) => 1 / Math.sqrt(value)),
      ulps,
    );
    expectNear(x.erf(), erfs, ulps);
  }
  expectNear(cu.array([2 ** -148], 'float32').rsqrt(), [2 ** 74], 2);
  expectNear(cu.array([-128, 3], 'int8').sigmoid(), [1 / (1 + Math.exp(128)), 1 / (1 + Math.exp(-3))], 0.51);
});

test('sigmoid writes to out, which may be its operand or larger', () => {
  const x = cu.array([0, Infinity], 'float16');
  expect(valuesOf(x.sigmoid({ out: cu.empty([2, 2], 'float64') }))).toEqual([0.5, 1, 0.5, 1]);
  expect(x.sigmoid({ out: x })).toBe(x);
  expect(valuesOf(x)).toEqual([0.5, 1]);
});

const composedNames = ['softmax', 'logSoftmax', 'logSumExp', 'sigmoid'];

test('composed functions run wholly on the stream that they are given, and can be captured', () => {
  using stream = new Stream();
  const x = cu.array([0, -Infinity], 'float16');
  const launch = vi.spyOn(backend(), 'cuLaunchKernel');
  const results = composedNames.map((name) => x[name]({ stream }));
  stream.synchronize();
  const streams = new Set(launch.mock.calls.map((args) => args[8]));
  launch.mockRestore();
  expect([...streams]).toEqual([stream.handle]);
  using graph = Graph.capture(() => composedNames.map((name) => x[name]()));
  graph.launch();
  for (const each of [results, graph.result])
    expect(each.map(valuesOf)).toEqual([[1, 0], [0, -Infinity], [0], [0.5, 0]]);
});

test('errors name the call that the user made', () => {
  const [x, z, gone] = [cu.zeros(2), cu.zeros(2, 'complex64'), cu.zeros(2)];
  gone.dispose();
  const refusals = [
    ...[...composedNames, 'rsqrt', 'erf'].flatMap((name) => [
      [name, z, undefined, 'CU_WRONG_DTYPE'],
      [name, gone, undefined, 'CU_DISPOSED'],
      [name, x, { dim: 0 }, 'CU_INVALID_ARGUMENT'],
      [name, x, { stream: 1 }, 'CU_INVALID_ARGUMENT'],
    ]),
    ['softmax', x, { axis: 1 }, 'CU_INDEX_OUT_OF_RANGE'],
    ['logSumExp', x, { keepDims: 1 }, 'CU_INVALID_ARGUMENT'],
    ['sigmoid', x, { out: cu.zeros(3) }, 'CU_SHAPE_MISMATCH'],
    ['sigmoid', x, { out: cu.zeros(2, 'int32') }, 'CU_WRONG_DTYPE'],
  ];
  for (const [name, array, options, code] of refusals) {
    expect(errorOf(() => array[name](options))).toMatchObject({
      code,
      message: expect.stringContaining(`array.${name}`),
    });
  }
});

describe('a power with a common exponent', () => {
  const exponents = [-3, -2, -1.5, -1, -0.5, 0.5, 1, 1.5, 2, 3, 4];

  test("is within 4 ulp for numbers of every size, and has the special cases of C's pow", () => {
    const random = randomFrom(1);
    for (const [dtype, [, least]] of Object.entries(formats)) {
      const range = -Math.log2(least);
      const sweep = listOf(
        600,
        (at) => (-1) ** at * (1 + random(2 ** 30) / 2 ** 30) * 2 ** Math.floor(range * (at / 300 - 1)),
      );
      const x = cu.array([0, -0, 1, -1, Infinity, -Infinity, NaN, least, ...sweep]).astype(dtype);
      const values = valuesOf(x);
      for (const exponent of exponents) {
        expectNear(
          x.pow(exponent),
          values.map((value) => value ** exponent),
          dtype.endsWith('16') ? 0.51 : 4,
        );
      }
    }
  });

  test('has no branch of the general function in its kernel', () => {
    const x = cu.ones(5, 'float32');
    const load = vi.spyOn(backend(), 'cuModuleLoadData');
    for (const exponent of [...exponents, 2.25]) x.pow(exponent).dataSync();
    const hasPow = load.mock.calls.map(([image]) => new TextDecoder().decode(image).includes('__pow_'));
    load.mockRestore();
    expect(hasPow).toEqual([...exponents.map(() => false), true]);
  });

  test('keeps the meaning of other dtypes', () => {
    const whole = cu.array([4, 9], 'int8');
    expect([whole.pow(3), whole.pow(0.5)].map((x) => `${x.dtype} ${valuesOf(x)}`)).toEqual([
      'int8 64,-39',
      'float64 2,3',
    ]);
    expect(errorOf(() => whole.pow(-2)).code).toBe('CU_INVALID_ARGUMENT');
    expect(cu.full([], { re: 0, im: 1 }, 'complex64').pow(2).itemSync()).toEqual({ re: -1, im: 0 });
  });
});

for (const machine of [{}, { backend: 'sim', devices: [{ profile: 'sm_75' }] }]) {
  const where = machine.devices ? 'a device before sm_80' : 'any device';
  base(`on ${where}, maximum and minimum pass a NaN on, and put -0 below 0`, { machine }, () =>
    cu.scope(() => {
      for (const dtype of ['float16', 'bfloat16', 'float32', 'float64']) {
        const a = cu.array([0, -0, Number.NaN, 1, -Infinity], dtype);
        const b = cu.array([-0, 0, 1, Number.NaN, 2], dtype);
        expect(valuesOf(a.maximum(b)), dtype).toEqual([0, 0, Number.NaN, Number.NaN, 2]);
        expect(valuesOf(a.minimum(b)), dtype).toEqual([-0, -0, Number.NaN, Number.NaN, -Infinity]);
      }
    }),
  );
}

base.for(['float16', 'bfloat16'])('erf and tanh of every %s are those of float32, but for a few last bits', (dtype) =>
  cu.scope(() => {
    const x = cu.fromBytes(
      Uint16Array.from({ length: 2 ** 16 }, (_, bits) => bits),
      dtype,
    );
    for (const name of ['erf', 'tanh']) {
      const [actual, expected] = [x[name](), x.astype('float32')[name]().astype(dtype)].map((each) => each.dataSync());
      const differences = Array.from(actual, (bits, at) => Math.abs(bits - expected[at])).filter((each) => each > 0);
      expect(differences.length, name).toBeLessThan(32);
      expect(
        differences.every((each) => each === 1),
        name,
      ).toBe(true);
    }
  }),
);
