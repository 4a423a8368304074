import * as cu from '@cu/array';
import { Graph, Stream } from '@cu/context';
import { select } from '@cu/kernel';
import { onGpu } from '@cu/test';
import { thorough } from '@cu/testing';
import fc from 'fast-check';
import { describe, expect } from 'vitest';
import { fused, testBothWays as test } from './unfused.ts';

// NumPy's own answers, over every dtype and the special values, are replayed in numpy/.

const sizeOf = (shape) => shape.reduce((a, b) => a * b, 1);
const flat = (x) => [x.toArraySync({ as: 'number' })].flat(32).map(Number);
const bytes = (x) => Buffer.from(x.dataSync().buffer).toString('hex');
const code = (name, message = /./) => expect.objectContaining({ code: name, message: expect.stringMatching(message) });

/** Seeded numbers from 0 to 1. */
function noise(length, seed = 1) {
  let state = seed | 1;
  return Float32Array.from({ length }, () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 8) / 2 ** 24;
  });
}

/** For each result, its elements in C order. */
function groupsOf(values, shape, axes) {
  const groups = Array.from({ length: sizeOf(shape.filter((_, axis) => !axes.includes(axis))) }, () => []);
  values.forEach((value, index) => {
    let [group, stride] = [0, 1];
    for (let axis = shape.length - 1, rest = index; axis >= 0; rest = Math.floor(rest / shape[axis--])) {
      if (axes.includes(axis)) continue;
      group += (rest % shape[axis]) * stride;
      stride *= shape[axis];
    }
    groups[group].push(value);
  });
  return groups;
}

const sum = (values) => values.reduce((a, b) => a + b, 0);
const max = (values) => values.reduce((a, b) => Math.max(a, b));
const variance = (values, mean = sum(values) / values.length) =>
  sum(values.map((x) => (x - mean) ** 2)) / values.length;
const hostLoops = {
  sum,
  max,
  argmax: (values) => values.indexOf(max(values)),
  all: (values) => Number(values.every(Boolean)),
  var: variance,
};

/** A shape, steps and a skew by which to cut a view of that shape, an order of its axes, and some of them. */
const views = fc
  .array(fc.constantFrom(1, 2, 3, 4, 8, 16, 37, 64, 300, 4099, 20_000), { maxLength: 4 })
  .filter((shape) => sizeOf(shape) <= (onGpu ? 300_000 : 21_000))
  .chain((shape) => {
    const [all, each] = [[...shape.keys()], { minLength: shape.length, maxLength: shape.length }];
    return fc.record({
      shape: fc.constant(shape),
      steps: fc.array(fc.constantFrom(1, 1, 1, 1, 1, 1, -1, 2, 0), each),
      skew: fc.constantFrom(0, 0, 1),
      order: fc.shuffledSubarray(all, each),
      axes: fc.shuffledSubarray(all),
    });
  });

describe('built-in reductions', () => {
  test(
    'agree with host loops over any axes of any view',
    () => {
      const names = fc.constantFrom(...Object.keys(hostLoops));
      const dtypes = fc.constantFrom('float32', 'float32', 'float64', 'int8', 'uint16', 'int64');
      const property = fc.property(views, names, dtypes, fc.boolean(), (view, name, dtype, keepDims) => {
        const { shape, steps, skew, order, axes } = view;
        const whole = shape.map((length, axis) => length * Math.abs(steps[axis]) || 1);
        const values = Array.from(noise(sizeOf(whole) + skew), (x) => Math.floor(x * 50));
        const x = cu
          .array(values, dtype)
          .slice([skew])
          .reshape(whole)
          .slice(...steps.map((step) => [null, null, step || 1]))
          .broadcastTo(shape)
          .transpose(order);
        const result = x[name]({ axis: axes, keepDims });
        expect(result.shape).toEqual(x.shape.flatMap((n, axis) => (axes.includes(axis) ? (keepDims ? [1] : []) : [n])));
        const [got, expected] = [flat(result), groupsOf(flat(x), x.shape, axes).map((each) => hostLoops[name](each))];
        const tolerance = name === 'var' ? 1e-5 : 0;
        expect(got.findIndex((value, i) => !(Math.abs(value - expected[i]) <= tolerance * expected[i]))).toBe(-1);
      });
      fc.assert(property, { seed: 6, numRuns: onGpu ? 150 : thorough ? 20 : 10, endOnFailure: true });
    },
    { timeout: 60_000 },
  );

  test(
    'give the same bits whatever the alignment, the stream and the order of blocks',
    () => {
      const values = noise(20_004);
      using stream = new Stream();
      const results = [0, 1].map((skew) => {
        const x = cu.array(Float32Array.of(...Array(skew).fill(0), ...values)).slice([skew]);
        const options = skew ? { stream } : {};
        return [x.sum(options), x.reshape([-1, 4]).sum({ axis: 0, ...options })].map(bytes);
      });
      expect(results[1]).toEqual(results[0]);
      // These are an H100's.
      expect(results[0]).toEqual(['9fcb1c46', '722b1c45c6fe1e4582ba1a45c0491d45']);
    },
    { machine: { seed: 3, devices: ['sm_75'] } },
  );

  test('stay accurate over many float32 elements', () => {
    const length = onGpu ? 2 ** 28 : 2 ** 15;
    const tenths = cu.full([length], 0.1, 'float32');
    for (const [x, axis] of [[tenths], [tenths.reshape([-1, 4]), 0], [tenths.reshape([4, -1]), 1]]) {
      const sums = flat(x.sum({ axis }));
      for (const each of sums)
        expect(Math.abs((each * sums.length) / length / Math.fround(0.1) - 1)).toBeLessThan(4e-7);
    }
  });

  test('find the variance of numbers whose mean dwarfs their spread', () => {
    const values = noise(5000).map((x) => x + 1e4);
    expect(cu.array(values).var().itemSync() / variance([...values])).toBeCloseTo(1, 3);
    expect(cu.full([100], 1e30, 'float32').var().itemSync()).toBe(0);
  });

  test('put the first NaN before any number, in whichever block it is', () => {
    for (const at of [0, 9001, 20_002]) {
      const x = cu.array(
        noise(20_003)
          .fill(Number.NaN, at, at + 1)
          .fill(Number.NaN, 20_002),
      );
      expect([x.min(), x.argmax()].map((result) => result.itemSync())).toEqual([Number.NaN, BigInt(at)]);
    }
  });

  test('give the identity for no elements, or refuse', () => {
    const x = cu.empty([3, 0], 'float32');
    expect(flat(x.sum({ axis: 1 }))).toEqual([0, 0, 0]);
    expect(x.mean().itemSync()).toBeNaN();
    expect(x.max({ axis: 0 }).shape).toEqual([0]);
    expect(() => x.max({ axis: 1 })).toThrow(code('CU_INVALID_ARGUMENT', /no elements.*\[3, 0\]/));
  });

  test('write to an out that is strided, of another dtype, or part of the input', () => {
    const x = cu.array(
      [
        [1, 2, 3],
        [4, 5, 6],
      ],
      'float32',
    );
    const wide = cu.zeros([3], 'float64');
    const backwards = wide.flip();
    expect(x.sum({ axis: 0, out: backwards })).toBe(backwards);
    expect(flat(wide)).toEqual([9, 7, 5]);
    x.sum({ axis: 1, out: x.slice(1, [1]) });
    expect(flat(x)).toEqual([1, 2, 3, 4, 6, 15]);
    const ones = cu.ones([20_000], 'float32');
    expect(ones.sum({ out: ones.slice(7) }).itemSync()).toBe(20_000);
  });

  test('multiply as NumPy does, and take the norms of a matrix', () => {
    const a = cu.array(
      [
        [1, -2],
        [3, 4],
      ],
      'float32',
    );
    expect(a.dot(a.T).toArraySync()).toEqual([
      [5, -5],
      [-5, 25],
    ]);
    expect([1, Infinity, -Infinity].map((ord) => a.norm({ ord }).itemSync())).toEqual([6, 7, 3]);
  });

  test('are captured, and replayed beside work on other streams', () => {
    const [x, y] = [cu.ones([20_000], 'float32'), cu.full([20_000], 3, 'float32')];
    using one = Graph.capture(() => x.sum());
    using other = Graph.capture(() => y.sum());
    using first = new Stream();
    using second = new Stream();
    for (const value of [1, 2]) {
      x.writeSync(new Float32Array(x.size).fill(value));
      one.launch({ stream: first });
      other.launch({ stream: second });
      const results = [one.result, other.result, y.sum({ stream: first })];
      expect(results.map((result) => result.itemSync())).toEqual([20_000 * value, 60_000, 60_000]);
    }
  });

  test('refuse bad options', () => {
    const x = cu.ones([2, 3], 'float32');
    for (const [call, name, message] of [
      [() => x.sum(0), 'CU_INVALID_ARGUMENT', /options such as \{ axis \}/],
      [() => x.sum({ keepdims: true }), 'CU_INVALID_ARGUMENT', /no option "keepdims"/],
      [() => x.sum({ keepDims: 1 }), 'CU_INVALID_ARGUMENT', /keepDims/],
      [() => x.sum({ axis: 2 }), 'CU_INDEX_OUT_OF_RANGE', /axis 2/],
      [() => x.sum({ axis: [1, -1] }), 'CU_INVALID_ARGUMENT', /at most once/],
      [() => x.sum({ dtype: 'float' }), 'CU_INVALID_ARGUMENT', /element type/],
      [() => x.sum({ out: [] }), 'CU_INVALID_ARGUMENT', /NDArray/],
      [() => x.sum({ out: x }), 'CU_SHAPE_MISMATCH', /\[\].*\[2, 3\]/],
      [() => x.sum({ out: cu.empty([], 'int32') }), 'CU_WRONG_DTYPE', /float32.*int32/],
      [() => x.sum({ axis: 0, out: x.slice(0, 0).broadcastTo([3]) }), 'CU_READ_ONLY', /broadcast/],
      [() => x.var({ ddof: '1' }), 'CU_INVALID_ARGUMENT', /ddof/],
      [() => x.var({ dtype: 'int32' }), 'CU_INVALID_ARGUMENT', /floating-point/],
      [() => x.argmax({ dtype: 'uint8' }), 'CU_INVALID_ARGUMENT', /'int32' or 'int64'/],
      [() => x.broadcastTo([2 ** 30, 2, 3]).argmax({ dtype: 'int32' }), 'CU_INVALID_ARGUMENT', /int64/],
      [() => x.norm({ ord: 2 }), 'CU_INVALID_ARGUMENT', /no order 2/],
      [() => x.norm({ ord: 'fro', axis: 0 }), 'CU_INVALID_ARGUMENT', /no order fro/],
      [() => x.dot(x), 'CU_SHAPE_MISMATCH', /\[2, 3\] and \[2, 3\]/],
    ]) {
      expect(call).toThrow(code(name, message));
    }
  });

  test("have NumPy's dtypes", () => {
    const x = cu.empty([0], 'uint8');
    const results = [x.sum(), x.mean(), x.any(), x.sum({ dtype: 'float32' })] as const;
    expect(results.map(({ dtype }) => dtype)).toEqual(['uint64', 'float64', 'bool', 'float32']);
  });

  test('keep apart calls that differ only in their axis or their strides', () => {
    const x = cu.arange(4).reshape([2, 2]);
    for (let round = 0; round < 2; round++) {
      const results = [x, x.T].flatMap((view) => [view.sum({ axis: 0 }), view.sum({ axis: 1 })]);
      expect(results.map((sums) => sums.toArraySync().join())).toEqual(['2,4', '1,5', '1,5', '2,4']);
    }
  });

  test('reach elements that are more than 2^31 apart', () => {
    const x = cu.empty([3, 2 ** 30], 'uint8').slice([], [-4]);
    for (const row of [0, 1, 2]) x.slice(row).writeSync(Uint8Array.of(row, 1, 2 * row, 3));
    expect(flat(x.sum({ axis: 0 }))).toEqual([3, 3, 6, 9]);
    expect(x.flip().argmax().itemSync()).toBe(1n);
  });

  for (const length of [2 ** 31 + 8, 2 ** 32 + 8]) {
    test(
      `count ${length} elements`,
      () => {
        const x = cu.ones([length], 'uint8');
        x.slice([length - 3, length - 2]).writeSync(Uint8Array.of(5));
        expect(x.sum().itemSync()).toBe(BigInt(length + 4));
        expect(x.argmax().itemSync()).toBe(BigInt(length - 3));
        expect(x.flip().argmax().itemSync()).toBe(2n);
        expect(flat(x.reshape([-1, 8]).max({ axis: 0 }))).toEqual([1, 1, 1, 1, 1, 5, 1, 1]);
        expect(flat(x.reshape([-1, 1]).max({ axis: 1 }).slice([-4]))).toEqual([1, 5, 1, 1]);
      },
      { machine: { backend: 'gpu' } },
    );
  }
});

describe("the user's reductions", () => {
  const distance = cu.reduction({
    inputs: ['float32', 'float32'],
    dtype: 'float32',
    identity: 0,
    map: (a, b) => a.sub(b).abs(),
    combine: (a, b) => a.add(b),
  });

  test('broadcast and convert their operands, and take host values', () => {
    const points = cu.array(
      [
        [1, 2],
        [5, 9],
      ],
      'int16',
    );
    expect(flat(distance(points, cu.array([1, 1], 'float32'), { axis: 1 }))).toEqual([1, 12]);
    expect(distance(2.5, points).itemSync()).toBe(11);
  });

  test('close a fused function, beside a store in place and a reduction over other axes', () => {
    const values = Array.from(noise(600), (x) => Math.floor(x * 9));
    const x = cu.array(values, 'float32').reshape([3, 200]);
    const step = cu.fuse((a) => [distance(a, 1, { axis: 1 }), a.argmax({ axis: 1 }), a.add(2, { out: a }).sum()]);
    const rows = groupsOf(values, x.shape, [1]);
    expect(fused(() => step(x)).map(flat)).toEqual([
      rows.map((row) => sum(row.map((value) => Math.abs(value - 1)))),
      rows.map(hostLoops.argmax),
      [sum(values) + 1200],
    ]);
    expect(flat(x)).toEqual(values.map((value) => value + 2));
  });

  test('have named fields and results, and can see the index', () => {
    const survey = cu.reduction({
      inputs: ['float32'],
      dtype: { low: 'float32', high: 'float32', last: 'int64' },
      identity: { low: Infinity, high: -Infinity, last: -1 },
      index: true,
      map: (x, index) => ({ low: x, high: x, last: select(x.lt(0.001), index, -1) }),
      combine: (a, b) => ({ low: a.low.min(b.low), high: a.high.max(b.high), last: a.last.max(b.last) }),
      finish: ({ low, high, last }) => ({ span: high.sub(low), last }),
    });
    const values = noise(18_000);
    const out = { span: cu.empty([2], 'float32'), last: cu.empty([2], 'int32') };
    expect(survey(cu.array(values).reshape([-1, 2]), { axis: 0, out }).last).toBe(out.last);
    const columns = groupsOf(values, [9000, 2], [0]);
    expect(flat(out.span)).toEqual(columns.map((each) => Math.max(...each) - Math.min(...each)));
    expect(flat(out.last)).toEqual(columns.map((each) => each.findLastIndex((x) => x < 0.001)));
  });

  test('may have more fields than go through shared memory at once', () => {
    const bins = Array.from({ length: 20 }, (_, bin) => bin);
    const each = (fn) => Object.fromEntries(bins.map((bin) => [bin, fn(bin)]));
    const histogram = cu.reduction({
      inputs: ['float64'],
      dtype: each(() => 'uint32'),
      identity: each(() => 0),
      map: (x) => each((bin) => x.eq(bin).to('uint32')),
      combine: (a, b) => each((bin) => a[bin].add(b[bin])),
    });
    const values = Array.from(noise(300), (x) => Math.floor(x * 20));
    const counts = histogram(cu.array(values));
    expect(bins.map((bin) => counts[bin].itemSync())).toEqual(
      bins.map((bin) => values.filter((x) => x === bin).length),
    );
  });

  test('are checked as they are defined, and as they are called', () => {
    const good = { dtype: 'int32', identity: 0, combine: (a, b) => a.add(b) };
    for (const [change, name, message] of [
      [{ dtype: 'int' }, 'CU_INVALID_ARGUMENT', /element type/],
      [{ identity: undefined }, 'CU_INVALID_ARGUMENT', /identity/],
      [{ identity: 0.5 }, 'CU_INVALID_ARGUMENT', /int32 for "identity"/],
      [{ identity: 2 ** 31 }, 'CU_INVALID_ARGUMENT', /int32 can hold/],
      [{ combine: undefined }, 'CU_INVALID_ARGUMENT', /a function for "combine"/],
      [{ inputs: ['int32', 'int32'] }, 'CU_INVALID_ARGUMENT', /"map"/],
      [{ dtype: { a: 'int32' }, inputs: ['int32'], map: (x) => x }, 'CU_INVALID_ARGUMENT', /\{ a \} from "identity"/],
      [{ finish: () => 1 }, 'CU_INVALID_ARGUMENT', /finish/],
      [{ combine: (a) => a.to('float32') }, 'CU_INVALID_TRACE', /combine needs a value of type int32/],
      [{ combine: (a, b) => (a.lt(b) ? a : b) }, 'CU_INVALID_TRACE', /test a traced value/],
    ]) {
      expect(() => cu.reduction({ ...good, ...change })).toThrow(code(name, message));
    }
    const x = cu.ones([3], 'float32');
    expect(() => cu.reduction(good)(x)).toThrow(code('CU_WRONG_DTYPE', /int32 for operand 1/));
    expect(() => distance(x)).toThrow(code('CU_INVALID_ARGUMENT', /operands of float32, float32/));
    expect(() => distance(x, { axis: 0 })).toThrow(code('CU_INVALID_ARGUMENT', /an NDArray, a number/));
    expect(() => distance(x, { re: 0, im: 1 })).toThrow(code('CU_WRONG_DTYPE', /float32 for operand 2/));
    expect(() => distance(x, cu.ones([2], 'float32'))).toThrow(code('CU_SHAPE_MISMATCH'));
  });
});
