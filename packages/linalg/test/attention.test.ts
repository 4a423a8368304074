import * as cu from '@cu/array';
import { Graph } from '@cu/context';
import { attention } from '@cu/linalg';
import { withArchitecture, withOverrides } from '@cu/linalg/internal';
import { onGpu } from '@cu/test';
import { test } from '@cu/test/vitest';
import { codeOf, errorOf, sampleOf, thorough } from '@cu/testing';
import fc from 'fast-check';
import { expect } from 'vitest';
import { on, testOnEach } from '../../kernel/test/support/devices.ts';
import { kernelsOf, layouts, small } from './products.ts';

const tolerances = { float16: 3e-3, bfloat16: 2e-2, float32: 1e-5, float64: 1e-12 };
const sizeOf = (shape) => shape.reduce((size, length) => size * length, 1);
const valuesOf = (x, shape = x.shape) => x.broadcastTo(shape).astype('float64').dataSync();

/** Attention by its definition, on the host. */
function byDefinition(q, k, v, shape, { causal, mask, scale, keyLength } = {}) {
  const [batch, [heads, queries, valueWidth]] = [shape.slice(0, -3), [1, ...shape].slice(-3)];
  const [keyHeads, keys, width] = [1, ...k.shape].slice(-3);
  const [x, y, z] = [q, k, v].map((each) => valuesOf(each, [...batch, ...[1, ...each.shape].slice(-3)]));
  const items = mask && valuesOf(mask, [...batch, heads, queries, keys]);
  const lengths =
    typeof keyLength === 'object' ? valuesOf(keyLength, batch) : Array(sizeOf(batch)).fill(keyLength ?? keys);
  const result = new Float64Array(sizeOf(shape));
  for (let row = 0; row < sizeOf(batch) * heads * queries; row++) {
    const [head, query] = [Math.floor(row / queries), row % queries];
    const first = Math.floor(head / (heads / keyHeads)) * keys;
    const seen = lengths[Math.floor(head / heads)] - (causal ? queries - 1 - query : 0);
    const scores = Array.from({ length: Math.max(0, seen) }, (_, key) => {
      let sum = 0;
      for (let i = 0; i < width; i++) sum += x[row * width + i] * y[(first + key) * width + i];
      const item = items?.[row * keys + key];
      return sum * (scale ?? (width || 1) ** -0.5) + (mask?.dtype === 'bool' ? Math.log(item) : (item ?? 0));
    });
    const peak = Math.max(...scores);
    if (peak === -Infinity) continue;
    const weights = scores.map((score) => Math.exp(score - peak));
    const total = weights.reduce((a, b) => a + b);
    for (const [key, weight] of weights.entries()) {
      for (let i = 0; i < valueWidth; i++)
        result[row * valueWidth + i] += (weight / total) * z[(first + key) * valueWidth + i];
    }
  }
  return result;
}

function expectAttention(q, k, v, options = {}) {
  const result = attention(q, k, v, options);
  const expected = byDefinition(q, k, v, result.shape, options);
  const worst = valuesOf(result).reduce((most, value, at) => Math.max(most, Math.abs(value - expected[at])), 0);
  expect(worst, `${q.shape} by ${v.shape} with ${Object.keys(options)}`).toBeLessThanOrEqual(tolerances[result.dtype]);
  return result;
}

/** Queries, keys and values. */
const inputs = (dtype, [heads, queries], [keyHeads, keys], width, batch = [], valueWidth = width) => [
  small([...batch, heads, queries, width], dtype, 1),
  small([...batch, keyHeads, keys, width], dtype, 2),
  small([...batch, keyHeads, keys, valueWidth], dtype, 3),
];

for (const dtype of sampleOf(Object.keys(tolerances), 2)) {
  const profiles = dtype === 'float16' ? ['sm_75', 'sm_80', 'sm_100'] : thorough ? ['sm_80'] : [];
  testOnEach(profiles, `causal attention in ${dtype}`, () =>
    cu.scope(() => void expectAttention(...inputs(dtype, [2, 70], [1, 135], 24, [], 16), { causal: true })),
  );
}

test.for([...(thorough ? [[192, 128, 12]] : []), [128, 128, 8]])('tiles of %i queries', ([queries, keys, warps]) =>
  cu.scope(() =>
    withOverrides({ tiling: { queries, keys, options: { warps } } }, () => {
      expectAttention(...inputs('float16', [1, 200], [1, 200], 32), { causal: true });
    }),
  ),
);

test('the widest heads fit', () =>
  cu.scope(() => {
    for (const dtype of sampleOf(['bfloat16', 'float64'], 2)) expectAttention(...inputs(dtype, [1, 3], [1, 20], 256));
  }));

test.runIf(thorough)('heads that do not fit in shared memory are refused, with a way out', on('sm_75'), () =>
  cu.scope(() => {
    const error = errorOf(() => attention(...inputs('float64', [1, 3], [1, 20], 256)));
    expect(error.code).toBe('CU_INVALID_ARGUMENT');
    expect(error.message).toMatch(/keys 256 wide and values 256 wide of float64 .* sm_75.\n.*float32/);
    expectAttention(...inputs('float32', [1, 3], [1, 20], 256));
    expectAttention(...inputs('float64', [1, 3], [1, 20], 128), { mask: small([3, 20], 'float64') });
  }),
);

test('a query that sees no key gets zeros', () =>
  cu.scope(() => {
    const [q, k, v] = inputs('float16', [1, 70], [1, 3], 8);
    expect(valuesOf(expectAttention(q, k, v, { causal: true }).slice(0, [0, 67])).every((x) => x === 0)).toBe(true);
    expectAttention(q, k, v, { mask: cu.zeros([], 'bool') });
    expectAttention(q, k, v, { keyLength: 0 });
    expectAttention(...inputs('float16', [1, 2], [1, 0], 8));
  }));

test('empty arrays, plain matrices and mixed dtypes', () =>
  cu.scope(() => {
    expect(attention(...inputs('float32', [2, 0], [2, 5], 8)).shape).toEqual([2, 0, 8]);
    expectAttention(...inputs('float32', [1, 2], [1, 5], 0, [], 4));
    const result = expectAttention(small([3, 5], 'float16'), small([7, 5], 'float32'), small([7, 3], 'bfloat16'));
    expect([result.shape, result.dtype]).toEqual([[3, 3], 'float32']);
  }));

test.for(
  sampleOf(
    [
      ['bool', [2, 1, 20, 70]],
      ['bool', [70]],
      ['float16', [4, 20, 1]],
      ['float32', [2, 4, 20, 70]],
    ],
    2,
  ),
)('a mask of %s and the shape %j', ([dtype, shape]) =>
  cu.scope(() => {
    const mask = small(shape, dtype, 4);
    expectAttention(...inputs('float16', [4, 20], [2, 70], 16, [2]), { mask, causal: true });
    if (shape.length > 1)
      expectAttention(...inputs('float16', [4, 1], [2, 70], 16, [2]), { mask: mask.slice('...', [0, 1], []) });
  }),
);

test.runIf(thorough)('any finite scale works, as do huge scores and a mask of the lowest float', () =>
  cu.scope(() => {
    const [q, k, v] = inputs('bfloat16', [1, 9], [1, 20], 16);
    for (const scale of [0, -0.5, 1e20]) expectAttention(q, k, v, { scale, causal: true });
    expectAttention(q.mul(2 ** -10), k, v, { scale: 3e38 });
    expectAttention(q.astype('float64'), k, v, { scale: 1e39 });
    expectAttention(q, k, v, { mask: cu.full([20], -3.4e38, 'float32') });
  }),
);

test('a NaN in a query reaches only its own row', () =>
  cu.scope(() => {
    const [q, k, v] = inputs('float16', [1, 3], [1, 20], 8);
    q.slice(0, 1, 0).fill(Number.NaN);
    expect(Array.from(valuesOf(attention(q, k, v)), Number.isNaN)).toEqual(
      [false, true, false].flatMap((x) => Array(8).fill(x)),
    );
  }));

testOnEach(['sm_90'], 'a few tiles of keys are not worth a kernel that merges', () =>
  cu.scope(() => {
    const [q, k, v] = inputs('float16', [2, 2], [1, 520], 16);
    expectAttention(q, k, v);
    expect(kernelsOf(() => attention(q, k, v))).toEqual(['attention_f16']);
  }),
);

testOnEach(
  thorough ? ['sm_80'] : [],
  'few queries share out many keys, and what lies past the key length is not looked at',
  () =>
    cu.scope(() => {
      const [q, k, v] = inputs('float16', [4, 1], [2, 800], 16, [2], 8);
      for (const x of [k, v]) x.slice('...', [530, null], []).fill(Number.NaN);
      expectAttention(q, k, v, { keyLength: 530 });
      expectAttention(q, k, v, { keyLength: cu.array([0, 529], 'int64'), causal: true });
      expect(kernelsOf(() => attention(q, k, v)).slice(-2)).toEqual(['attention_f16', 'attention_merge_f16']);
    }),
);

test.for([
  ['bfloat16', 64, 300],
  ['float16', 24, 9],
  ...sampleOf(
    [
      ['float32', 4, 1],
      ['float16', 256, 70],
      ['float32', 128, 65],
    ],
    3,
  ),
])('one query for each head is one kernel, in %s of the width %i with %i keys', ([dtype, width, keys]) =>
  cu.scope(() => {
    const [q, k, v] = inputs(dtype, [2, 1], [1, keys], width);
    expectAttention(q, k, v);
    expect(kernelsOf(() => attention(q, k, v))).toEqual([expect.stringContaining('attention_decode')]);
  }),
);

test('one query for each head follows strides, batches and key lengths', () =>
  cu.scope(() => {
    const q = small([1, 4, 2, 16], 'float16', 1).swapAxes(0, 2);
    const cache = small([40, 4, 16], 'float16', 2).swapAxes(0, 1);
    cache.slice([], [33, null]).fill(Number.NaN);
    const [k, v] = [cache.slice([0, 2]), cache.slice([2, 4])];
    const keyLength = cu.array([0, 33], 'int64');
    expectAttention(q, k, v, { keyLength: 33, scale: 50 });
    expectAttention(q, k, v, { keyLength, causal: true });
    expect(kernelsOf(() => attention(q, k, v, { keyLength }))).toEqual(['attention_decode_f16']);
  }));

test('a graph follows a key length on the device', () => {
  const [q, k, v] = cu.scope(() => inputs('float16', [2, 2], [1, 40], 16));
  using keyLength = cu.zeros([], 'int32');
  using out = cu.emptyLike(q);
  using graph = Graph.capture(() => cu.scope(() => void out.assign(attention(q, k, v, { keyLength, causal: true }))));
  for (const count of [7, 40]) {
    keyLength.fill(count);
    graph.launch();
    cu.scope(() =>
      expect(out.dataSync()).toEqual(expectAttention(q, k, v, { keyLength: count, causal: true }).dataSync()),
    );
  }
  for (const x of [q, k, v]) x.dispose();
});

test.for([1, 2])('a key length out of range is an error of the result, with %i queries', (queries) =>
  cu.scope(() => {
    const [q, k, v] = inputs('float16', [1, queries], [1, 5], 8);
    for (const count of [-1, 6]) {
      const message = `the key length ${count}, and has 5 keys`;
      expect(() => attention(q, k, v, { keyLength: count })).toThrow(message);
      const result = attention(q, k, v, { keyLength: cu.array([count], 'int32') });
      expect(errorOf(() => result.dataSync()).message).toContain(message);
    }
  }),
);

test('any shapes, layouts and options give attention', { timeout: 120_000 }, () => {
  const length = fc.oneof(fc.integer({ min: 1, max: onGpu ? 600 : 40 }), fc.constant(1));
  const layout = fc.constantFrom('contiguous', 'contiguous', ...Object.keys(layouts));
  const width = fc.constantFrom(5, 16, 24, ...(onGpu ? [64, 80, 128, 256] : []));
  const call = fc.record({
    dtype: fc.constantFrom('float16', 'bfloat16', ...Object.keys(tolerances)),
    batches: fc.constantFrom([[], []], [[2], [2]], [[2], []], [[2, 1], [2]]),
    heads: fc.constantFrom([1, 1], [2, 1], [4, 2]),
    lengths: fc.tuple(length, length),
    widths: fc.tuple(width, width),
    ways: fc.tuple(layout, layout, layout, layout),
    causal: fc.boolean(),
    maskType: fc.constantFrom(undefined, undefined, 'bool', 'float32'),
    isCut: fc.boolean(),
    isOlder: fc.constantFrom(false, false, true),
  });
  const check = ({ dtype, batches, heads, lengths, widths, ways, causal, maskType, isCut, isOlder }) =>
    cu.scope(() => {
      const lay = (index, shape, type = dtype) => layouts[ways[index]]((each) => small(each, type, index + 1), shape);
      const q = lay(0, [...batches[0], heads[0], lengths[0], widths[0]]);
      const [k, v] = [0, 1].map((at) => lay(1 + at, [...batches[1], heads[1], lengths[1], widths[at]]));
      const keyLength = isCut ? cu.full([], lengths[1] >> 1, 'uint16') : undefined;
      const run = () => expectAttention(q, k, v, { causal, keyLength, mask: maskType && lay(3, lengths, maskType) });
      if (isOlder) withArchitecture(80, run);
      else run();
    });
  fc.assert(fc.property(call, check), { seed: 5, numRuns: onGpu ? 24 : thorough ? 8 : 3, endOnFailure: true });
});

test('memory is linear in the length', { machine: { backend: 'gpu' } }, ({ context }) =>
  cu.scope(() => {
    const x = cu.ones([4, 1 << 15, 64], 'float16');
    // Until something needs its memory, it is only recorded.
    expect(x.pointer).toBeGreaterThan(0);
    const before = context.memory().liveBytes;
    using graph = Graph.capture(() => attention(x, x, x, { causal: true }).dispose());
    expect(context.memory().liveBytes - before).toBeLessThanOrEqual(x.byteLength);
    graph.launch();
    expect(attention(x, x, x, { causal: true }).eq(1).all().itemSync()).toBe(true);
  }),
);

test('bad arguments are refused', () =>
  cu.scope(() => {
    const [q, k, v] = inputs('float16', [4, 2], [2, 5], 8);
    const wide = cu.zeros([1, 257], 'float16');
    for (const [args, code, message] of [
      [[q, k], 'CU_INVALID_ARGUMENT', /array/i],
      [[q.slice(0, 0), k, v], 'CU_SHAPE_MISMATCH', /Each needs the axes/],
      [[q.slice('...', [1]), k, v], 'CU_SHAPE_MISMATCH', /same width/],
      [[q, k, v.slice([], [1])], 'CU_SHAPE_MISMATCH', /same heads and length/],
      [[q.slice([1]), k, v], 'CU_SHAPE_MISMATCH', /3 heads of queries cannot share 2/],
      [[q.astype('int8'), k, v], 'CU_WRONG_DTYPE', /of floats, and was given int8/],
      [[wide, wide, wide], 'CU_INVALID_ARGUMENT', /up to 256 wide/],
      [[q, k, v, { mask: cu.zeros(4, 'bool') }], 'CU_SHAPE_MISMATCH', /mask of the shape \[4\] to \[4, 2, 5\]/],
      [[q, k, v, { mask: cu.zeros(5, 'int32') }], 'CU_WRONG_DTYPE', /mask of bool/],
      [[q, k, v, { mask: true }], 'CU_INVALID_ARGUMENT', /an array for "mask"/],
      [[q, k, v, { keyLength: 1.5 }], 'CU_INVALID_ARGUMENT', /whole number/],
      [[q, k, v, { keyLength: null }], 'CU_INVALID_ARGUMENT', /whole number/],
      [[q, k, v, { keyLength: cu.zeros(2, 'int32') }], 'CU_SHAPE_MISMATCH', /before the heads/],
      [[q, k, v, { scale: Number.NaN }], 'CU_INVALID_ARGUMENT', /finite number/],
      [[q, k, v, { scale: -1e39 }], 'CU_INVALID_ARGUMENT', /"scale" that float32 can hold/],
      [[q, k, v, { casual: true }], 'CU_INVALID_ARGUMENT', /casual/],
    ]) {
      expect
        .soft(
          codeOf(() => attention(...args)),
          `${message}`,
        )
        .toBe(code);
      expect.soft(() => attention(...args)).toThrow(message);
    }
  }));
