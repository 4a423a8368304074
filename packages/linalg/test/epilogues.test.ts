// In a scope, elementwise work after a product joins the product's kernel.

import * as cu from '@cu/array';
import { DeviceBuffer, Graph, Stream } from '@cu/context';
import { globalIndex, kernel } from '@cu/kernel';
import { matmul } from '@cu/linalg';
import { withOverrides } from '@cu/linalg/internal';
import { testWith } from '@cu/test/vitest';
import { codeOf, sampleOf, thorough } from '@cu/testing';
import fc from 'fast-check';
import { describe, expect } from 'vitest';
import { unfused } from '../../array/test/unfused.ts';
import { on } from '../../kernel/test/support/devices.ts';
import { byDefinition, expectEqual, small } from './products.ts';

const test = testWith({ leakCheck: false });
const times = (a, b, options?) => matmul(a, b, { engine: 'kernels', ...options });

/** Values from -2 to 2 with all their bits in use, so that any difference in rounding shows. */
function noise(shape, dtype, seed = 1) {
  let state = seed;
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 30 - 2;
  };
  const length = shape.reduce((size, each) => size * each, 1);
  return cu.array(Float32Array.from({ length }, next), 'float32', { shape }).astype(dtype);
}

const [m, k, n] = [72, 32, 80];

function layer(dtype, rows = m) {
  const shapes = { x: [rows, k], w: [k, n], bias: [n], column: [rows, 1], full: [rows, n], next: [n, 64] };
  return Object.fromEntries(Object.entries(shapes).map(([name, shape], at) => [name, noise(shape, dtype, at + 1)]));
}

const geluByErf = (h) => h.mul(0.5).mul(h.div(Math.SQRT2).erf().add(1));
const geluByTanh = (h) => h.mul(0.5).mul(h.add(h.pow(3).mul(0.044715)).mul(0.7978845608).tanh().add(1));

const contentsOf = (results) =>
  [results].flat().map((x) => [x.dtype, x.shape, Buffer.from(x.dataSync().buffer).toString('hex')]);

/** Checks that `fn` gives in a scope what it gives one by one, and returns its kernels. Each run gets arrays from `make`. */
function compare(make, fn) {
  const expected = contentsOf(unfused(() => fn(make())));
  const arrays = make();
  let kernels = [];
  const results = cu.explain(() => fn(arrays), { report: (list) => (kernels = list) });
  expect(contentsOf(results)).toEqual(expected);
  return kernels;
}

const namesOf = (kernels) => kernels.map(({ name }) => name.replace(/_[a-z]+\d+$|_bool$/, ''));

describe.for(['float16', 'float32'])('a product of %s', (dtype) => {
  /** In the sample, the two dtypes share out the cases. */
  const turn = dtype === 'float16' ? 0 : 1;
  const kernelsOf = (fn) => namesOf(compare(() => layer(dtype), fn));

  test.for(
    sampleOf(
      Object.entries({
        'a row': [({ x, w, bias }) => times(x, w).add(bias), 'matmul_add'],
        'a column and numbers': [
          ({ x, w, column }) => times(x, w).mul(column).sub(0.3).maximum(0),
          'matmul_mul_sub_maximum',
        ],
        'a whole array': [({ x, w, bias, full }) => full.add(times(x, w).add(bias)), 'matmul_add'],
        'one element': [({ x, w, bias }) => times(x, w).div(bias.slice(3)), 'matmul_div'],
        'a slice': [({ x, w, full }) => times(x, w.slice([], [8, 72])).add(full.slice([], [1, 65])), 'matmul_add'],
        'a recorded operand': [({ x, w, bias }) => times(x, w).add(bias.neg()), 'matmul_neg_add'],
        'a wider result': [({ x, w }) => times(x, w).astype('float64').mul(0.1), 'matmul_astype_mul'],
        'an integer result': [({ x, w }) => times(x, w).astype('int8'), 'matmul_astype'],
        'a bool result': [({ x, w, bias }) => times(x, w).gt(bias), 'matmul_gt'],
        'a reshape': [
          ({ x, w, bias }) =>
            times(x, w)
              .reshape([m, 5, 16])
              .add(bias.reshape([5, 16])),
          'matmul_add',
        ],
        'a float32 sum': [({ x, w, bias }) => times(x, w, { dtype: 'float32' }).add(bias), 'matmul_add'],
        'transposed factors': [({ x, w, column }) => times(w.T, x.T).add(column.T), 'matmul_add'],
      }),
      3,
      turn,
    ),
  )('is one kernel with %s', ([, [fn, name]]) => {
    expect(kernelsOf(fn)).toEqual([name]);
  });

  test.for(sampleOf([[[64, n]], [[2, 1, n]], [[2, 64, 1]], [[2, 1, 1]], [[2, 64, n]]], 5, turn + 1))(
    'of a stack is one kernel with an operand of %j',
    ([shape]) => {
      for (const right of [
        [k, n],
        [2, k, n],
      ]) {
        const make = () => [noise([2, 64, k], dtype), noise(right, dtype, 2), noise(shape, dtype, 3)];
        expect(namesOf(compare(make, ([a, b, other]) => times(a, b).add(other)))).toEqual(['matmul_add']);
      }
    },
  );

  test.runIf(thorough || turn === 1)('is one kernel for each layer', () => {
    const twoLayers = ({ x, w, bias, next }) => times(times(x, w).add(bias).maximum(0), next).mul(2);
    expect(kernelsOf(twoLayers)).toEqual(['matmul_add_maximum', 'matmul_mul']);
    const sideBySide = ({ x, w, bias }) => [times(x, w).add(bias), times(x, w).sub(bias)];
    expect(kernelsOf(sideBySide)).toEqual(['matmul_add', 'matmul_sub']);
    const gated = ({ x, w }) => times(x, w).tanh().mul(times(x.neg(), w));
    expect(kernelsOf(gated)).toEqual(['matmul', 'neg', 'matmul_tanh_mul']);
  });

  test.runIf(thorough || turn === 0)('goes straight to the target of a write', () => {
    expect(kernelsOf(({ x, w, full }) => full.add(times(x, w), { out: full }))).toEqual(['matmul_add']);
    const intoSlice = ({ x, w, full }) => {
      full.slice([], [8, 72]).assign(times(x, w.slice([], [0, 64])).abs());
      return full;
    };
    expect(kernelsOf(intoSlice)).toHaveLength(1);
  });

  test.for(
    sampleOf(
      Object.entries({
        'it is returned too': ({ x, w }) => {
          const product = times(x, w);
          return [product, product.add(1)];
        },
        'it has two results': ({ x, w }) => {
          const product = times(x, w);
          return [product.add(1), product.mul(2)];
        },
        'it is used again after a read': ({ x, w }) => {
          const sum = times(x, w).add(1);
          sum.mul(2).dataSync();
          return sum.mul(3);
        },
        'it is reduced': ({ x, w }) => times(x, w).abs().max({ axis: 1 }),
        'it is transposed': ({ x, w }) => times(x, w).T.add(1),
        'it is sliced': ({ x, w }) => times(x, w).slice([1, 9]).add(1),
        'an operand is transposed': ({ x, w, full }) => times(x, w).add(full.reshape([n, m]).T),
        'the result overwrites a factor': ({ full, next }) => {
          const left = full.slice([], [0, 64]);
          return left.add(times(full, next), { out: left }).copy();
        },
      }),
      4,
      turn,
    ),
  )('is stored, and computed once, if %s', ([, fn]) => {
    expect(kernelsOf(fn).filter((name) => name.startsWith('matmul'))).toEqual(['matmul']);
  });

  test.runIf(thorough || turn === 1)('has the values that its operands had at its call', () => {
    const clear = kernel('clear', [`${dtype}*`], (out) => out.set(globalIndex(), 0));
    const changes = [
      ({ x }) => x.fill(1),
      ({ w }) => w.mul(2, { out: w }),
      ({ bias }) => bias.fill(0),
      ({ x, w }) => [x.dispose(), w.dispose(), cu.ones([m, k], dtype).dataSync()],
      ({ w }) => clear.launch({ grid: 1, block: 64 }, w),
    ];
    for (const change of changes) {
      const fn = (arrays) => {
        const result = times(arrays.x, arrays.w).add(arrays.bias);
        change(arrays);
        return result;
      };
      expect(kernelsOf(fn).filter((name) => name.startsWith('matmul'))).toHaveLength(1);
    }
  });

  test.runIf(thorough || turn === 1)('sees earlier writes to its factors', () => {
    const fn = ({ x, w }) => {
      x.slice([0, 8]).fill(1);
      w.T.mul(2, { out: w.T });
      return times(x, w).add(1);
    };
    expect(kernelsOf(fn).at(-1)).toBe('matmul_add');
  });

  test.runIf(thorough || turn === 1)('is ordered across streams', () => {
    const [one, other] = [new Stream(), new Stream()];
    const fn = ({ x, w, bias }) => {
      const result = times(x.neg({ stream: other }), w, { stream: one }).add(bias, { stream: one });
      return [result.mul(2, { stream: other }), w.fill(0, { stream: other })];
    };
    expect(kernelsOf(fn).filter((name) => name.startsWith('matmul'))).toHaveLength(1);
  });

  test.runIf(thorough || turn === 0)('is captured with its epilogue', () => {
    const { x, w, bias } = layer(dtype);
    using graph = Graph.capture(() => cu.scope(() => times(x, w).add(bias)));
    x.mul(2, { out: x });
    graph.launch();
    expect(contentsOf(graph.result)).toEqual(contentsOf(times(x, w).add(bias)));
  });

  test.runIf(thorough || turn === 1)(
    "has the error of a bad index in a factor or in any part of an operand's source",
    () => {
      const { x, w, bias, full } = layer(dtype);
      const indices = (length) => cu.array(Int32Array.from({ length }, (_, at) => (at === 0 ? 999 : at)));
      const [badX, badBias] = [x.take(indices(m), { axis: 0 }), bias.take(indices(n))];
      full.slice(0).assign(badBias);
      const codeIn = (fn) => codeOf(() => cu.scope(fn).dataSync());
      expect(codeIn(() => times(badX, w).add(bias))).toBe('CU_INDEX_OUT_OF_RANGE');
      expect(codeIn(() => times(x, w).add(badBias))).toBe('CU_INDEX_OUT_OF_RANGE');
      expect(codeIn(() => times(x, w).add(bias.take(indices(n))))).toBe('CU_INDEX_OUT_OF_RANGE');
      expect(codeIn(() => times(x, w).add(full.neg().slice(1)))).toBe('CU_INDEX_OUT_OF_RANGE');
      const [clean, overwritten] = [() => times(x, w).add(full.slice(1)), () => full.assign(times(x, w))];
      for (const fn of [clean, overwritten]) expect(() => cu.scope(fn).dataSync()).not.toThrow();
    },
  );
});

test.for(sampleOf(['float16', 'bfloat16', 'float32'], 3))(
  'a layer of %s with GELU is one kernel, which stores only its result',
  (dtype) => {
    for (const gelu of sampleOf([geluByErf, geluByTanh], 2)) {
      const { x, w, bias, full } = layer(dtype);
      const kernels = compare(
        () => [],
        () => gelu(times(x, w).add(bias)),
      );
      const bytesRead = x.byteLength + w.byteLength + bias.byteLength;
      expect(kernels).toEqual([
        { name: expect.stringMatching(/^matmul_add_mul_/), bytesRead, bytesWritten: full.byteLength },
      ]);
    }
  },
);

test.for(sampleOf(['float64', 'complex64', 'int32', 'bool'], 4, 1))('a product of %s takes an epilogue', (dtype) => {
  const fn = ({ x, w, bias, full }) => times(x, w).mul(bias).add(full);
  expect(namesOf(compare(() => layer(dtype), fn))).toEqual(['matmul_mul_add']);
});

const residual = ({ x, w, bias, column, full }) => full.add(times(x, w).mul(column).sub(bias).square(), { out: full });

for (const profile of sampleOf(['sm_75', 'sm_80', 'sm_100'], 3, 1)) {
  test(`an epilogue has the same bits as one by one on ${profile}`, on(profile), () => {
    for (const dtype of sampleOf(['float16', 'bfloat16'], 2))
      expect(namesOf(compare(() => layer(dtype), residual))).toEqual(['matmul_mul_sub_square_add']);
  });
}

test.for([
  [{ rows: 128, columns: 256, depth: 64, multicast: true }, 136, 1],
  [{ rows: 128, columns: 256, depth: 64, multicast: true }, 72, 2],
  ...(thorough ? [[{ rows: 128, columns: 128, depth: 64 }, 136, 1]] : []),
  [{ rows: 16, columns: 64, depth: 128 }, 72, 1],
])('an epilogue in place on tiles of %j and %i rows is %i kernels', on('sm_90'), ([tiling, rows, count]) => {
  expect(withOverrides({ tiling }, () => compare(() => layer('bfloat16', rows), residual))).toHaveLength(count);
});

test.for(
  Object.entries({
    'a vector on the right': ['float16', [512, 128], [128], {}],
    'a vector on the left': ['float16', [128], [128, 512], {}],
    'one column': ['bfloat16', [2, 256, 128], [128, 1], {}],
    TF32: ['float32', [m, k], [k, n], { tf32: true }],
    bytes: ['int8', [m, k], [k, n], { dtype: 'int32' }],
  }),
)('a product takes an epilogue with %s', ([, [dtype, left, right, options]]) => {
  const [a, b] = [noise(left, dtype), noise(right, dtype, 2)];
  const other = noise(times(a, b).shape, dtype, 3);
  expect(
    namesOf(
      compare(
        () => [],
        () => times(a, b, options).add(other),
      ),
    ),
  ).toEqual(['matmul_add']);
});

test('a complex result gets a kernel more, and the work after a reduction of parts or of products joins that', () => {
  const { x, w } = layer('float16');
  const [wide, tall] = [noise([16, 1024], 'float16'), noise([1024, 16], 'float16', 2)];
  const inParts = (fn) => withOverrides({ tiling: { rows: 16, columns: 64, depth: 128, parts: 4 } }, fn);
  const kernelsOf = (fn) => namesOf(compare(() => [], fn));
  expect(kernelsOf(() => times(x, w).astype('complex64').add(1))).toEqual(['matmul', 'astype_add']);
  expect(kernelsOf(() => inParts(() => times(wide, tall).add(1)))).toEqual(['matmul', 'matmul_add']);
  expect(kernelsOf(() => times(x.slice([0, 4]), w.slice([], [0, 4])).add(1))).toEqual(['matmul_add']);
});

test("a user's operation is an epilogue", () => {
  const leaky = cu.elementwise((h) => h.max(h.mul(0.125)), { name: 'leaky' });
  expect(
    namesOf(
      compare(
        () => layer('float16'),
        ({ x, w }) => leaky(times(x, w)),
      ),
    ),
  ).toEqual(['matmul_leaky']);
});

test.for([
  ['a reduction', 2, 3, 2],
  ['tiles', 20, 8, 20],
  ['parts', 16, 2048, 16],
])('products by %s whose converted factor is repeated more or less often are told apart', ([, rows, terms, columns]) =>
  cu.scope(() => {
    const [x, w] = [small([rows, terms], 'float16'), small([terms, columns], 'float32', 2)];
    for (const batch of thorough ? [[2], [5], [3], [1]] : [[2], [1]]) {
      expectEqual(times(x.broadcastTo([...batch, rows, terms]), w), byDefinition(x, w, batch, 'float32'));
    }
  }),
);

test.for(['float16', 'float32'])('a stack of single rows of %s is added to in place without a race', (dtype) => {
  compare(
    () => ({ x: noise([3, 4, 1, 32], dtype), w: noise([32, 48], dtype, 2), y: noise([3, 4, 1, 48], dtype, 3) }),
    ({ x, w, y }) => {
      const reversed = y.slice([], [null, null, -1]);
      reversed.assign(times(x, w).add(reversed));
      return y;
    },
  );
});

test('a product that nothing asks for is not computed, and one that is kept survives a throw', () => {
  const { x, w } = layer('float32');
  expect(
    compare(
      () => [],
      () => [times(x, w)].slice(1),
    ),
  ).toEqual([]);
  const kept = [];
  const fail = () => {
    kept.push(cu.keep(times(x, w).add(1)));
    throw new Error('stop');
  };
  expect(() => cu.scope(fail)).toThrow('stop');
  expect(contentsOf(kept)).toEqual(contentsOf(times(x, w).add(1)));
});

test('a product of exposed memory, or with an out, is enqueued at its call', () => {
  const { x, w, full } = layer('float32');
  const wrapped = cu.wrap(DeviceBuffer.zeros(k * n, 'float32')).reshape([k, n]);
  for (const fn of [() => times(x, wrapped), () => times(x, w, { out: full })])
    expect(
      namesOf(
        compare(
          () => [],
          () => void fn() ?? [],
        ),
      ),
    ).toEqual(['matmul']);
});

test('a scope with products leaves no memory', ({ context }) => {
  const { x, w, bias, next } = layer('float16');
  const before = context.memory().liveBytes;
  cu.scope(() => times(times(x.neg(), w).add(bias), next).T.add(1)).dispose();
  expect(context.memory().liveBytes).toBe(before);
});

test('random work after a product has the bits that it has one by one', { timeout: 600_000 }, () => {
  const operations = ['add', 'sub', 'mul', 'div', 'maximum'];
  const step = fc.tuple(fc.constantFrom(...operations), fc.integer({ min: 0, max: 9 }));
  const side = fc.constantFrom(9, 40, 64, 72, 136);
  const cases = fc.record({
    dtype: fc.constantFrom('float16', 'bfloat16', 'float32'),
    batch: fc.constantFrom([], [2]),
    sides: fc.tuple(side, fc.constantFrom(5, 16, 72), side),
    isTransposed: fc.boolean(),
    steps: fc.array(step, { minLength: 1, maxLength: 4 }),
  });
  const property = fc.property(cases, ({ dtype, batch, sides: [rows, terms, columns], isTransposed, steps }) => {
    const shape = [...batch, rows, columns];
    const make = () => [
      noise([...batch, rows, terms], dtype),
      isTransposed ? noise([columns, terms], dtype, 2).T : noise([terms, columns], dtype, 2),
    ];
    const fn = ([a, b]) => {
      const product = times(a, b);
      // Below 8, the bits say along which axes the operand is broadcast.
      const operand = (choice) => {
        const lengths = shape.map((length, axis) => ((choice >> axis) & 1 ? 1 : length));
        return choice < 8 ? noise(lengths, dtype, choice + 3) : [product, 1.7][choice - 8];
      };
      const operands = steps.map(([, choice]) => operand(choice));
      return steps.reduce((value, [operation], at) => value[operation](operands[at]), product);
    };
    expect(compare(make, fn).filter(({ name }) => name.startsWith('matmul'))).toHaveLength(1);
  });
  fc.assert(property, { seed: 1, numRuns: thorough ? 200 : 2 });
});

/** The steps of random programs. Each gives an array to use later, or nothing. */
const steps = {
  multiply: (a, b) => times(a, b),
  layer: (a, b, c) => cu.scope(() => times(a, b).add(c.slice(0)).tanh()),
  add: (a, b) => a.add(b),
  scale: (a) => a.mul(0.25),
  centre: (a) => a.sub(a.max({ axis: 1, keepDims: true })),
  transpose: (a) => a.T,
  accumulate: (a, b, c) => void cu.scope(() => a.sub(times(b, c), { out: a })),
  assign: (a, b) => void a.assign(b),
  assignRow: (a, b) => void a.slice(1).assign(b.slice(2)),
  read: (a) => void a.dataSync(),
};

test('random programs give what they give one by one, and compute no product twice', { timeout: 600_000 }, () => {
  const index = fc.nat(4);
  const step = fc.tuple(fc.constantFrom('multiply', ...Object.keys(steps)), index, index, index, fc.boolean());
  const property = fc.property(fc.array(step, { minLength: 3, maxLength: 12 }), (program) => {
    const make = () => [1, 2, 3].map((seed) => noise([12, 12], 'float32', seed).mul(0.2));
    const fn = (inputs) => {
      const arrays = [...inputs];
      for (const [name, ...choices] of program) {
        const operands = choices.slice(0, 3).map((back) => arrays.at(-1 - (back % arrays.length)));
        const result = steps[name](...operands);
        if (!result) continue;
        if (choices[3] && !inputs.includes(operands[0])) arrays.splice(arrays.indexOf(operands[0]), 1)[0].dispose();
        arrays.push(result);
      }
      return [...inputs, arrays.at(-1)];
    };
    const callCount = program.filter(([name]) => ['multiply', 'layer', 'accumulate'].includes(name)).length;
    expect(compare(make, fn).filter(({ name }) => name.startsWith('matmul')).length).toBeLessThanOrEqual(callCount);
  });
  fc.assert(property, { seed: 1, numRuns: thorough ? 1000 : 5 });
});
