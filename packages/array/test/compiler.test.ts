// What scopes are compiled to: how many kernels, with how much traffic, and that the special kernels give the right values.

import * as cu from '@cu/array';
import { test } from '@cu/test/vitest';
import { sampleOf, thorough } from '@cu/testing';
import { describe, expect, vi } from 'vitest';
import { randomFrom, sizeOf } from './scattered.ts';
import { unfused } from './unfused.ts';

const rows = { axis: -1, keepDims: true };
const listOf = (length, fn) => Array.from({ length }, (_, index) => fn(index));

/** Small whole numbers, whose sums are exact in any order. */
function input(shape, dtype, seed) {
  const random = randomFrom(seed);
  const values = Float64Array.from({ length: sizeOf(shape) }, () => random(8));
  return cu.array(values, dtype, { shape });
}

/** Runs `fn` on new inputs, which are given as shapes or as `[dtype, shape]`, and returns all that it leaves. */
function outcome(specs, fn, run) {
  const inputs = specs.map((spec, seed) =>
    typeof spec[0] === 'string' ? input(spec[1], spec[0], seed + 1) : input(spec, 'float32', seed + 1),
  );
  const arrays = [...[run(() => fn(...inputs)) ?? []].flat(), ...inputs];
  const values = arrays.map((x) => ({ dtype: x.dtype, shape: x.shape, data: x.dataSync() }));
  for (const x of arrays) x.dispose();
  return values;
}

/** The kernels that `fn` becomes. Its results must be those of its operations one by one, to `tolerance` if one is given. */
function kernelsOf(specs, fn, tolerance = 0) {
  let kernels = [];
  const report = (list) => {
    kernels = list;
  };
  const [got, want] = [outcome(specs, fn, (body) => cu.explain(body, { report })), outcome(specs, fn, unfused)];
  for (const [index, { dtype, shape, data }] of want.entries()) {
    expect(got[index]).toMatchObject({ dtype, shape });
    const isWrong = (value, at) =>
      !Object.is(value, data[at]) && !(Math.abs(value - data[at]) <= tolerance * (1 + Math.abs(value)));
    expect(got[index].data.findIndex(isWrong), `result ${index}`).toBe(-1);
  }
  return kernels;
}

const namesOf = (...args) => kernelsOf(...args).map(({ name }) => name);

function softmax(x) {
  const powers = x.sub(x.max(rows)).exp();
  return powers.div(powers.sum(rows));
}

/** As softmax in its passes, but exact. */
function centred(x) {
  const shifted = x.sub(x.max(rows));
  return shifted.mul(shifted.sum(rows));
}

describe('one kernel', () => {
  test('reads its inputs once and writes only its results', () => {
    const bytes = 4 * 64 * 256;
    expect(kernelsOf([[64, 256]], softmax, 1e-6)).toEqual([
      { name: 'max_sub_exp_sum_div_f32', bytesRead: bytes, bytesWritten: bytes },
    ]);
    const stencil = (u) =>
      u
        .slice([0, -2])
        .add(u.slice([2]))
        .sub(u.slice([1, -1]).mul(2));
    expect(kernelsOf([[66, 100]], stencil)).toEqual([
      { name: 'add_mul_sub_f32', bytesRead: 26_400, bytesWritten: 25_600 },
    ]);
  });

  test.for([
    ['rows that a thread takes whole', [2048, 12]],
    ['rows of odd length', [40, 511]],
    ['rows that take several warps', [6, 4096]],
    ...(thorough ? [['rows that take a large block', [2, 20_000]]] : []),
    ['rows too long for registers', [2, 32_767]],
    ['a few short rows', [3, 5]],
    ['rows of two axes', [4, 3, 2048]],
  ])('has several passes over %s', ([name, shape]) => {
    const inPlace = (x) => void x.assign(centred(x));
    for (const fn of sampleOf([centred, inPlace], 2, name.length)) expect(kernelsOf([shape], fn)).toHaveLength(1);
  });

  test.for([
    [
      'casts and a transpose',
      [
        ['uint8', [70, 90]],
        [90, 70],
      ],
      (a, b) => a.astype('float32').T.add(b).astype('int16'),
    ],
    [
      'a reshape that merges broadcast axes',
      [
        [40, 1, 16],
        [12, 16],
      ],
      (a, b) => a.add(b).reshape([-1, 8]).flip(0).mul(2),
    ],
    ['a transpose that is flattened', [[12, 40, 16]], (x) => x.swapAxes(0, 1).reshape([40, -1]).add(1)],
    [
      'a concatenation',
      [['float16', [90, 64]]],
      (x) => cu.concatenate([x.slice([], [32]).neg(), x.slice([], [0, 32])], { axis: 1 }).mul(x),
    ],
    [
      'a stack that is reduced',
      [
        [50, 9],
        [50, 9],
      ],
      (a, b) => cu.stack([a, b.mul(2), a.add(b)], { axis: 1 }).sum({ axis: 2 }),
    ],
    [
      'rows that are taken and normalised',
      [
        [8, 256],
        ['int32', [80]],
      ],
      (table, ids) => centred(table.take(ids, { axis: 0 })),
    ],
    [
      'ranges and constants',
      [[30, 30]],
      (x) => cu.where(cu.arange(30).slice([], null).ge(cu.arange(30)), x, cu.ones(1, 'float32')),
    ],
    [
      'sibling reductions',
      [
        [20, 300],
        [20, 300],
      ],
      (a, b) => [a.sum(rows), a.max(rows), a.mul(b).sum(rows).add(b.min(rows))],
    ],
    ['several results', [[5000], [5000]], (a, b) => [a.add(1), b.mul(2), a.add(1).gt(b)]],
    [
      'a short reduction inside another',
      [
        [600, 1, 8],
        [9, 8],
      ],
      (x, centres) => x.sub(centres).square().sum({ axis: -1 }).argmin({ axis: 1 }),
    ],
    ['pooling', [['float16', [16, 32, 2, 16, 2]]], (x) => x.add(1).max({ axis: [2, 4] })],
    [
      'channels that are summed',
      [['uint8', [4800, 3]], [3]],
      (pixels, weights) => pixels.mul(weights).sum({ axis: 1 }).astype('uint8'),
    ],
    [
      'writes in place that read each other',
      [[5000], [5000], [5000]],
      (x, v, force) => {
        v.add(force.mul(2), { out: v });
        x.assign(x.add(v));
      },
    ],
  ])('takes in %s', ([, specs, fn]) => {
    expect(kernelsOf(specs, fn)).toHaveLength(1);
  });

  test('computes once what is broadcast along a short axis, and stores no pair', () => {
    const forces = (p) => {
      const apart = p.slice(null).sub(p.slice([], null));
      return apart.mul(apart.square().sum(rows).add(1).sqrt().floor()).sum({ axis: 1 });
    };
    const kernels = kernelsOf([[128, 3]], forces);
    expect(kernels.reduce((sum, { bytesWritten }) => sum + bytesWritten, 0)).toBeLessThan(128 * 128);
  });
});

describe('several kernels', () => {
  test('split few long rows, and compute again what is cheaper than storing it', () => {
    const kernels = kernelsOf([[2, 100_000]], (x) => centred(x.mod(2)));
    expect(kernels.map(({ name }) => name)).toEqual([
      'mod_max_f32',
      'max_f32',
      'mod_sub_sum_f32',
      'sum_f32',
      'mod_sub_mul_f32',
    ]);
    expect(kernels.filter(({ bytesWritten }) => bytesWritten > 10_000)).toHaveLength(1);
  });

  test('store what is costly and broadcast, and only that', () => {
    const costly = (row) => listOf(12, (i) => i).reduce((value) => value.sin(), row);
    const specs = [['uint8', [600, 1]], [512]];
    const kernels = kernelsOf(specs, (column, row) => costly(row).gt(0).logicalAnd(column));
    expect(kernels.map(({ bytesWritten }) => bytesWritten)).toEqual([512, 600 * 512]);
    expect(kernelsOf(specs, (column, row) => row.gt(0).logicalAnd(column))).toHaveLength(1);
  });

  test('cut a long chain of passes where it stores a row, so that no kernel starts from the beginning', () => {
    const count = thorough ? 12 : 6;
    const layers = (x) => listOf(count, (i) => i).reduce((y) => centred(y).mod(7), x);
    const kernels = kernelsOf([[64, 256]], layers);
    expect(kernels.length).toBeLessThanOrEqual(count);
    expect(kernels.map(({ bytesWritten }) => bytesWritten >= 4 * 64 * 256)).toEqual(kernels.map(() => true));
  });

  test('reduce each matrix of a residual network once, though every layer is asked for before the next', () => {
    const network = (start, ...matrices) => {
      let x = start;
      for (const w of matrices) {
        x = cu.scope(() => x.add(w.mul(x).sum({ axis: 1 }).mod(5)));
        x.neg().cumsum();
      }
      return x;
    };
    const kernels = kernelsOf([[32], [32, 32], [32, 32], [32, 32]], network);
    expect(kernels.filter(({ bytesRead }) => bytesRead >= 32 * 32 * 4)).toHaveLength(3);
  });

  test('keep the small result of a large reduction that the scope can still ask for', () => {
    const twice = (row, column) => {
      const total = row.mul(column).sum({ axis: 1 }).add(1);
      return [total.neg().cumsum(), total.square()];
    };
    expect(
      namesOf(
        [
          ['float64', [1024]],
          ['float64', [128, 1]],
        ],
        twice,
      ).at(-1),
    ).toBe('add_square_f64');
  });

  test('split long rows that are columns in memory', () => {
    expect(namesOf([[2048, 16]], (x) => centred(x.T)).at(0)).toBe('max_f32');
  });

  test('read a write in place from its target', () => {
    const step = (r, p) => {
      r.sub(p, { out: r });
      r.add(p.mul(r.square().sum()), { out: p });
    };
    expect(namesOf([[2 ** 16], [2 ** 16]], step)).toEqual(['sub_square_sum_f32', 'sum_f32', 'mul_add_f32']);
  });

  test('make a write through new memory if it would overwrite what other threads read', () => {
    const smooth = (u) => void u.slice([1, -1]).assign(u.slice([0, -2]).add(u.slice([2])));
    expect(namesOf([[5000]], smooth)).toEqual(['add_assign_f32', 'copy_f32']);
  });

  test('keep within the limit on parameters', () => {
    const shape = [2, 3, 2, 3];
    const sum = (big) => {
      // Each has strides of its own.
      const steps = (index) =>
        [index % 3, (index / 3) % 3, (index / 9) % 4, index / 36].map((step) => 1 + Math.floor(step));
      const views = listOf(180, (index) =>
        big.slice(...steps(index).map((step, axis) => [0, step * shape[axis], step])),
      );
      return views.reduce((total, view) => total.add(view));
    };
    const { length } = kernelsOf([[6, 9, 8, 15]], sum);
    expect(length).toBeGreaterThan(1);
    expect(length).toBeLessThan(6);
  });

  const clip = { mode: 'clip' };
  test.for([
    ['concatenations', (x, a) => cu.concatenate([x, a.slice([0, 2]).add(1)])],
    ['transposes that are reshaped', (x, _, step) => x.reshape([[6, 35][step % 2], -1]).T.add(1)],
    ['gathers', (x, a) => x.take(a, clip)],
    [
      'pairs of gathers',
      (x, a, step) =>
        x
          .take(a, clip)
          .sub(x.take(a.add(step), clip))
          .mod(5),
    ],
  ])('cut a long chain of %s into parts of several steps', ([, next]) => {
    const count = thorough ? 100 : 30;
    const chain = (x, a) => listOf(count, (step) => step).reduce((y, step) => next(y, a, step), x);
    expect(kernelsOf([[210], ['int32', [210]]], chain).length).toBeLessThanOrEqual(count / 2);
  });

  test.runIf(thorough)('are not needed for one operation of many operands, which is refused past the limit', () => {
    const total = cu.elementwise((...values) => values.reduce((a, b) => a.add(b)));
    expect(kernelsOf(Array(200).fill([4]), total)).toHaveLength(1);
    using x = cu.ones(4);
    expect(() => total(...Array(600).fill(x))).toThrow(/601 arrays at once/);
  });
});

test('a kernel that divides one index is not reused where two indices differ in their offsets', () => {
  const flat = (x, start) =>
    x
      .broadcastTo([8, 6])
      .neg()
      .reshape([-1])
      .slice([start, start + 20]);
  for (const start of [0, 2]) {
    expect(kernelsOf([[8, 1], [6]], (column, row) => flat(column, 0).add(flat(row, start)))).toHaveLength(1);
  }
});

describe('at full size', () => {
  const simulated = { machine: { backend: 'sim' } };

  /** The kernels of `fn` with their counts of blocks. None of them is run. */
  function launchesOf(driver, shapes, fn) {
    const launch = vi.spyOn(driver, 'cuLaunchKernel').mockImplementation(() => {});
    let kernels = [];
    const report = (list) => {
      kernels = list.map((kernel, at) => ({ ...kernel, blocks: launch.mock.calls[at][1] * launch.mock.calls[at][2] }));
    };
    const inputs = shapes.map((shape) => cu.empty(shape, 'float32'));
    for (const x of [...[cu.explain(() => fn(...inputs), { report })].flat(), ...inputs]) x.dispose();
    launch.mockRestore();
    return kernels;
  }
  const mostWritten = (kernels) => Math.max(...kernels.map(({ bytesWritten }) => bytesWritten));

  test(
    'each image has a block, although a weight for each channel cuts its row into short runs',
    simulated,
    ({ cu: driver }) => {
      const scaled = (x, weights) => x.sub(x.mean({ axis: [1, 2, 3], keepDims: true })).mul(weights);
      expect(launchesOf(driver, [[128, 128, 128, 3], [3]], scaled)).toMatchObject([{ blocks: 128 }]);
    },
  );

  test('the sums over 2^40 pairs leave few partial results', simulated, ({ cu: driver }) => {
    const kernels = launchesOf(driver, [[2 ** 20, 1], [2 ** 20]], (a, b) => a.mul(b).sum({ axis: 1 }));
    expect(mostWritten(kernels)).toBeLessThanOrEqual(2 ** 28);
  });

  test('costly pairs that no memory could hold are computed twice', simulated, ({ cu: driver }) => {
    const margins = (a, b) => {
      const pairs = listOf(8, (i) => i).reduce((value) => value.sin(), a.sub(b));
      return [pairs.sum({ axis: 0 }), pairs.sum({ axis: 1 })];
    };
    expect(mostWritten(launchesOf(driver, [[2 ** 18, 1], [2 ** 18]], margins))).toBeLessThanOrEqual(2 ** 28);
  });
});

test("a kernel is named for its work, or by the user's name", () => {
  const named = (name) => cu.elementwise((x) => x.max(0), { name });
  expect(namesOf([['bfloat16', [4]]], named('relu'))).toEqual(['relu_bf16']);
  expect(namesOf([['int64', [4]]], (x) => named('_Z my 2nd; ƒ(x)')(x).sum())).toEqual(['Z_my_2nd_x_sum_i64']);
  expect(namesOf([[4]], (x) => named('…')(x).gt(0))).toEqual(['gt_bool']);
});

test('explain prints each kernel and the total', () => {
  using x = cu.ones([4, 256], 'float32');
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  cu.explain(() => x.add(1).cumsum({ axis: 1 })).dispose();
  const [[text]] = log.mock.calls;
  log.mockRestore();
  expect(text.split('\n')).toEqual([
    expect.stringMatching(/^add_f32 +reads 4 KiB, writes 4 KiB$/),
    expect.stringMatching(/^\w+ +reads 4 KiB, writes 4 KiB$/),
    expect.stringMatching(/^2 kernels +reads 8 KiB, writes 8 KiB$/),
  ]);
  expect(() => cu.explain(1)).toThrow(/a function/);
  expect(() => cu.explain(() => {}, { report: 1 })).toThrow(/"report"/);
});

test('sizes that grow by one at each step compile a handful of kernels', { machine: { backend: 'sim' } }, ({
  cu: driver,
}) => {
  const steps = thorough ? 1000 : 200;
  using cache = cu.zeros([24, 1000], 'float32');
  // Only the compiling is of interest.
  const launch = vi.spyOn(driver, 'cuLaunchKernel').mockImplementation(() => {});
  const load = vi.spyOn(driver, 'cuModuleLoadData');
  for (let length = 1; length <= steps; length++) {
    cu.scope(() => softmax(cache.slice([], [0, length]).mul(length))).dispose();
  }
  const counts = [launch.mock.calls.length, load.mock.calls.length];
  vi.restoreAllMocks();
  expect(counts[0]).toBe(steps);
  expect(counts[1]).toBeLessThanOrEqual(5);
});
