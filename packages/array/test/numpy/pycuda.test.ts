// The jobs of PyCUDA's test_gpuarray.py. The comment on each test lists the names there that it stands for; those of
// the large arrays are in hard-inputs.test.ts.

import * as cu from '@cu/array';
import { DeviceBuffer } from '@cu/context';
import { globalIndex, kernel, select } from '@cu/kernel';
import { codeOf } from '@cu/testing';
import { expect } from 'vitest';
import { expectItems, listOf, test } from './fixture.ts';

const floats = (values) => cu.array(values, 'float32');
const grid = (...shape) => floats(listOf(shape.reduce((a, b) => a * b))).reshape(shape);
const total = (values) => values.reduce((a, b) => a + b, 0);
const [as, bs] = [
  [1, 2, -3, 4, 5],
  [2, 2, 4, -1, 8],
];
const zip = (fn) => as.map((a, i) => fn(a, bs[i]));
const long = listOf(3001, (i) => ((i * 7919) % 2003) - 1000);

// addition_array addition_scalar subtract_array substract_scalar multiply multiply_array divide_array divide_scalar abs
test('arithmetic takes an array or a number, on either side', () => {
  const [a, b] = [floats(as), floats(bs)];
  const operations = { add: (x, y) => x + y, sub: (x, y) => x - y, mul: (x, y) => x * y, div: (x, y) => x / y };
  for (const [name, fn] of Object.entries(operations)) {
    expectItems(a[name](b)).toEqual(zip(fn));
    expectItems(a[name](4)).toEqual(as.map((x) => fn(x, 4)));
  }
  expectItems(a.rsub(7)).toEqual(as.map((x) => 7 - x));
  expectItems(b.rdiv(2)).toEqual(bs.map((x) => 2 / x));
  expectItems(a.abs()).toEqual(as.map(Math.abs));
});

// iaddition_array iaddition_scalar
test('an operation works in place through out', () => {
  const a = floats(as);
  expect(a.add(floats(bs), { out: a }).add(7, { out: a })).toBe(a);
  expectItems(a).toEqual(zip((x, y) => x + y + 7));
});

// pow_array pow_number rpow_array log10
test('powers and logarithms take arrays and numbers', () => {
  const near = (values) => values.map((value) => expect.closeTo(value, 5));
  const a = floats([1, 2, 3]);
  expectItems(a.pow(a)).toEqual(near([1, 4, 27]));
  expectItems(a.pow(2)).toEqual([1, 4, 9]);
  expectItems(a.rpow(2)).toEqual(near([2, 4, 8]));
  expectItems(floats([0.01, 1, 1000]).log10()).toEqual(near([-2, 0, 3]));
});

// rmul_yields_right_type binary_ops_with_unequal_dtypes unit_multiply_array astype
test('a number keeps the type of an array, two arrays promote, and astype converts', () => {
  const [a, b] = [floats(as), cu.array(bs, 'int32')];
  expect([a.mul(2).dtype, a.mul(b).dtype, b.mul(a).dtype]).toEqual(['float32', 'float64', 'float64']);
  expectItems(b.mul(a)).toEqual(zip((x, y) => x * y));
  expectItems(a.mul(floats([1]))).toEqual(as);
  expectItems(cu.array([0.1, 1e300]).astype('float32')).toEqual([Math.fround(0.1), Infinity]);
});

// mul_add
test('a weighted sum of two arrays fuses', () => {
  const combine = cu.fuse((p, x, q, y) => x.mul(p).add(y.mul(q)));
  expectItems(combine(2, floats(as), -3, floats(bs))).toEqual(zip((x, y) => 2 * x - 3 * y));
});

// array_eq array_ne array_lt array_le array_gt array_ge scalar_comparisons
test('comparisons with an array or a number give bools', () => {
  const signs = { eq: [0], ne: [-1, 1], lt: [-1], le: [-1, 0], gt: [1], ge: [0, 1] };
  for (const [name, wanted] of Object.entries(signs)) {
    expectItems(floats(as)[name](floats(bs))).toEqual(zip((x, y) => wanted.includes(Math.sign(x - y))));
    expectItems(floats(as)[name](2)).toEqual(as.map((x) => wanted.includes(Math.sign(x - 2))));
  }
});

// logical_and_or logical_not any all truth_value
test('what is not zero is true, and only one element has a truth value', () => {
  const [a, b] = [floats([0, 0, 2, NaN]), floats([0, 3, 0, 1])];
  expectItems(a.logicalAnd(b)).toEqual([false, false, false, true]);
  expectItems(a.logicalOr(b)).toEqual([false, true, true, true]);
  expectItems(a.logicalNot()).toEqual([true, true, false, false]);
  const truths = [a.any(), a.all(), a.slice([0, 2]).any(), a.slice([2]).all()];
  expect(truths.map((truth) => truth.itemSync())).toEqual([true, false, false, true]);
  expect(codeOf(() => a.gt(0).itemSync())).toBe('CU_SHAPE_MISMATCH');
});

// where if_positive minimum_maximum_scalar nan_arithmetic
test('where, minimum and maximum choose, and NaN stays where it is', () => {
  const [a, b] = [floats(as), floats(bs)];
  expectItems(cu.where(a.gt(0), a, b)).toEqual(zip((x, y) => (x > 0 ? x : y)));
  expectItems(a.maximum(0).minimum(b)).toEqual(zip((x, y) => Math.min(Math.max(x, 0), y)));
  expectItems(
    floats([NaN, 1, 2])
      .mul(floats([1, NaN, 3]))
      .maximum(0),
  ).toEqual([NaN, NaN, 6]);
});

// complex_bits create_complex_zeros
test('complex arrays have parts and a conjugate', () => {
  const z = cu.complex(floats(as), floats(bs));
  expectItems(z.real()).toEqual(as);
  expectItems(z.imag()).toEqual(bs);
  expectItems(z.conj()).toEqual(zip((re, im) => ({ re, im: -im })));
  expectItems(cu.zeros(1, 'complex64')).toEqual([{ re: 0, im: 0 }]);
});

// ones arange default_zero zeros_like_etc len numpy_integer_shape ndarray_shape
test('arrays are made from a shape, which may come from another array', () => {
  expectItems(cu.ones([2, 1], 'float32')).toEqual([[1], [1]]);
  expectItems(cu.arange(12, 'float32')).toEqual(listOf(12));
  const shape = cu.array([2n, 3n]);
  const x = cu.zeros(shape.toArraySync({ as: 'number' }));
  expect([x.dtype, x.shape, x.size, x.ndim]).toEqual(['float64', [2, 3], 6, 2]);
  expect(cu.empty(shape.slice(1).itemSync({ as: 'number' })).shape).toEqual([3]);
  expect(cu.emptyLike(x.T, 'int8')).toMatchObject({ shape: [3, 2], dtype: 'int8' });
  expectItems(cu.onesLike(x.slice(0))).toEqual([1, 1, 1]);
  expectItems(cu.zerosLike(shape)).toEqual([0, 0]);
});

// slice 2d_slice_c 2d_slice_f reverse newaxis
test('slices of either order pick what loops would', () => {
  const x = grid(4, 5);
  expectItems(x.slice([1, 3], [0, null, 2])).toEqual(listOf(2, (i) => listOf(3, (j) => 5 * (i + 1) + 2 * j)));
  expectItems(x.T.slice([3], [1, 3])).toEqual(listOf(2, (i) => listOf(2, (j) => 5 * (j + 1) + i + 3)));
  expectItems(x.slice(0).flip()).toEqual([4, 3, 2, 1, 0]);
  expect(x.slice([], null).shape).toEqual([4, 1, 5]);
});

// reshape squeeze transpose noncontig_transpose stride_preservation view view_and_strides
test('views share memory, and have the strides that NumPy has', () => {
  const x = grid(2, 1, 3);
  const views = [x.reshape([3, -1]), x.squeeze(), x.transpose([2, 0, 1]), x.slice([], 0, [0, 2]).T, x.view('int16')];
  expect(views.map(({ pointer }) => pointer)).toEqual(views.map(() => x.pointer));
  expect(views.map(({ shape }) => shape.join())).toEqual(['3,2', '2,3', '3,2,1', '2,2', '2,1,6']);
  expect([views[1].T.strides, views[3].strides]).toEqual([
    [1, 3],
    [1, 3],
  ]);
  expectItems(views[3].view('int32').slice(1)).toEqual([0x3f800000, 0x40800000]);
});

// copy copy_strides get_set setitem_scalar vector_fill
test('a copy is apart from its source, and views can be written to', () => {
  const x = grid(2, 3);
  const copy = x.T.copy();
  x.slice([], [null, null, -2]).writeSync(Float32Array.of(10, 11, 12, 13));
  x.slice(1, 1).fill(-1);
  expectItems(x).toEqual([
    [11, 1, 10],
    [13, -1, 12],
  ]);
  expect([copy.strides, copy.dataSync()]).toEqual([[2, 1], Float32Array.of(0, 3, 1, 4, 2, 5)]);
  x.assign(floats([7, 8, 9]));
  expectItems(x).toEqual(listOf(2, () => [7, 8, 9]));
});

// concatenate stack take take_put
test('arrays are joined, gathered and scattered', () => {
  const [a, b] = [floats(as), floats(bs)];
  expectItems(cu.concatenate([a, b])).toEqual([...as, ...bs]);
  expectItems(cu.stack([a, b], { axis: 1 })).toEqual(zip((x, y) => [x, y]));
  b.put([0, 3], a.take(cu.array([4, 2], 'uint32')));
  expectItems(b).toEqual([5, 2, 4, -3, 8]);
});

// pass_slice_to_kernel
test('a kernel that is given a slice works on just that', () => {
  const twice = kernel('twice', ['float32*'], (x) => x.set(globalIndex(), x.at(globalIndex()).mul(2)));
  const x = grid(3, 2);
  twice.launch({ grid: 1, block: 2 }, x.slice(1));
  expectItems(x.ravel()).toEqual([0, 1, 4, 6, 4, 5]);
});

// sum minmax dot subset_sum subset_minmax
test('reductions cover an array, or the part that indices pick', () => {
  const [x, indices] = [floats(long), listOf(500, (i) => 5 * i + 1)];
  for (const [part, values] of [
    [x, long],
    [x.take(indices), indices.map((i) => long[i])],
  ]) {
    const results = [part.sum(), part.min(), part.max(), part.dot(part.sign())];
    const expected = [total(values), Math.min(...values), Math.max(...values), total(values.map(Math.abs))];
    expect(results.map((result) => result.itemSync())).toEqual(expected);
  }
});

// reduce_out sum_allocator dot_allocator
test("a reduction writes to the caller's memory, or takes its own from the pool and gives it back", (context) => {
  using buffer = DeviceBuffer.zeros(2, 'float32');
  const [a, b] = [floats(as), floats(bs)];
  a.max({ out: cu.wrap(buffer).slice(1) });
  expect(buffer.dataSync()).toEqual(Float32Array.of(0, 5));
  const before = context.memory().liveBytes;
  expect(cu.scope(() => [a.sum().itemSync(), a.dot(b).itemSync()])).toEqual([9, 30]);
  expect(context.memory().liveBytes).toBe(before);
});

// elwise_kernel ranged_elwise_kernel
test("the user's elementwise operation runs over an array or a range of it", () => {
  const distance = cu.elementwise((x, y) => select(x.gt(y), x.sub(y), y.sub(x)));
  expectItems(distance(floats(as), floats(bs))).toEqual(zip((x, y) => Math.abs(x - y)));
  const out = cu.zeros(5, 'float32');
  distance(floats(as).slice([1, 5, 2]), 10, { out: out.slice([1, 5, 2]) });
  expectItems(out).toEqual([0, 8, 0, 6, 0]);
});

// struct_reduce
test("the user's reduction has several fields", () => {
  const bounds = cu.reduction({
    inputs: ['float32'],
    dtype: { low: 'float32', high: 'float32' },
    identity: { low: Infinity, high: -Infinity },
    map: (x) => ({ low: x, high: x }),
    combine: (a, b) => ({
      low: select(a.low.lt(b.low), a.low, b.low),
      high: select(a.high.gt(b.high), a.high, b.high),
    }),
  });
  const { low, high } = bounds(floats(long));
  expect([low.itemSync(), high.itemSync()]).toEqual([Math.min(...long), Math.max(...long)]);
});

// scan
test("the user's scan is inclusive or exclusive", () => {
  const x = cu.array(long, 'int32');
  let sum = 0;
  const sums = long.map((value) => (sum += value));
  const definition = { dtype: 'int32', identity: 0, combine: (a, b) => a.add(b) };
  expectItems(cu.scan(definition)(x)).toEqual(sums);
  expectItems(cu.scan({ ...definition, exclusive: true })(x)).toEqual([0, ...sums.slice(0, -1)]);
});

// random curand_wrappers
test('each distribution has its mean and variance, and a seed repeats', () => {
  const count = 4000;
  const moments = [
    [(rng) => rng.uniform(count, 'float32'), 0.5, 1 / 12],
    [(rng) => rng.normal(count, 'float64', { mean: 3, std: 2 }), 3, 4],
    [
      (rng) => rng.logNormal(count, 'float32', { mean: 0, std: 0.25 }),
      Math.exp(1 / 32),
      Math.exp(1 / 8) - Math.exp(1 / 16),
    ],
    [(rng) => rng.poisson(count, 'int32', { lambda: 4 }), 4, 4],
    [(rng) => rng.integers(count, 'int32', { low: 1, high: 7 }), 3.5, 35 / 12],
  ];
  for (const [draw, mean, variance] of moments) {
    const values = draw(cu.random(5)).toArraySync();
    expect(Math.abs(total(values) / count - mean)).toBeLessThan(4 * Math.sqrt(variance / count));
    expect(Math.abs(total(values.map((x) => (x - mean) ** 2)) / count / variance - 1)).toBeLessThan(0.12);
    expectItems(draw(cu.random(5))).toEqual(values);
  }
});
