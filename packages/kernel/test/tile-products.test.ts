import { range, tile, tileKernel } from '@cu/kernel';
import { test } from '@cu/test/vitest';
import { thorough } from '@cu/testing';
import { expect } from 'vitest';
import { describeBuilds, made } from './support/assembly.ts';
import { testOnEach } from './support/devices.ts';
import { matrix, pattern, productOf } from './support/matrices.ts';

const sumTypeOf = (type) => (type === 'float64' ? type : type.includes('float') ? 'float32' : 'int32');

function productKernel(type, [rows, columns, depth], { tf32, ...options } = {}) {
  const sums = sumTypeOf(type);
  const body = (c, a, b) => {
    tile.forEach([tile.count(c.shape[0], rows), tile.count(c.shape[1], columns)], (i, j) => {
      const sum = tile.variable(sums, [rows, columns], 0);
      range(tile.count(a.shape[1], depth), (k) =>
        sum.addProduct(a.load([i, k], [rows, depth]), b.load([k, j], [depth, columns]), { tf32 }),
      );
      c.store([i, j], sum);
    });
  };
  return tileKernel('product', [`${sums}[][]`, `const ${type}[][]`, `const ${type}[][]`], body, options);
}

function expectProduct(product, type, sizes, [ofA, ofB, ofC] = [], grid = 2) {
  const [m, n, k] = sizes;
  const [a, b] = [pattern(1), pattern(2)].map((at) => (type === 'uint8' ? (i, j) => 40 * (at(i, j) + 3) : at));
  using c = matrix(sumTypeOf(type), [m, n], undefined, ofC);
  using left = matrix(type, [m, k], a, ofA);
  using right = matrix(type, [k, n], b, ofB);
  product.launch({ grid }, c, left, right);
  expect(c.read(), `${sizes} ${ofA} ${ofB} ${ofC}`).toEqual(productOf(sizes, a, b));
}

const profiles = ['sm_75', 'sm_80', 'sm_100'];

for (const [type, tf32] of [
  ['float16'],
  ['float32'],
  ['float32', true],
  ['float64'],
  ['int8'],
  ...(thorough ? [['bfloat16'], ['uint8'], ['int16']] : []),
]) {
  testOnEach(profiles, `a product of ${type}${tf32 ? ' as tf32' : ''} is right in every layout`, () => {
    const product = productKernel(type, [64, 32, 32], { tf32, stages: 2 });
    made.push(product);
    expectProduct(product, type, [70, 40, 75], ['rows', 'columns', 'rows']);
    if (thorough || type === 'float16') expectProduct(product, type, [70, 37, 75], ['columns', 'rows', 'rows']);
    expectProduct(product, type, [33, 35, 40], ['odd', 'spread', 'columns']);
  });
}

for (const [sides, options] of [
  ...(thorough ? [[[128, 256, 64], {}]] : []),
  [[192, 48, 16], {}],
  ...(thorough ? [[[256, 64, 128], {}]] : []),
  [[16, 16, 16], {}],
  [[32, 96, 48], { blocksPerMultiprocessor: 2 }],
  [[128, 64, 32], { warps: 4, stages: 1 }],
]) {
  testOnEach(
    thorough || sides[0] < 64 ? ['sm_80'] : [],
    `tiles of ${sides} with ${JSON.stringify(options)} multiply`,
    () => {
      const product = productKernel('float16', sides, options);
      const sizes = [sides[0] + 9, sides[1] + 8, sides[2] + 3];
      expectProduct(product, 'float16', sizes, ['rows', 'rows', 'rows'], 3);
      expectProduct(product, 'float16', sizes, ['columns', 'columns', 'odd'], 1);
    },
  );
}

test('pairs of blocks share the loads of the right factor, also over an odd count of rows of tiles', () => {
  const product = productKernel('float16', [64, 64, 32], { multicast: true, stages: 2 });
  expect(product.ptxFor('sm_90').match(/multicast/g)).toHaveLength(1);
  expectProduct(product, 'float16', [150, 72, 100], ['rows', 'rows', 'rows'], 2);
  expectProduct(product, 'float16', [128, 130, 64], ['odd', 'columns', 'rows'], 3);
});

test('blocks whose loops differ share no loads', () => {
  const body = (c, a) =>
    tile.forEach([4, 1], (i, j) => {
      const sum = tile.variable('float32', [64, 64], 0);
      range(i, (k) => sum.set(sum.add(a.load([k, j], [64, 64]))));
      c.store([i, j], sum);
    });
  const triangle = tileKernel('triangle', ['float32[][]', 'const float32[][]'], body, { multicast: true });
  expect(triangle.ptxFor('sm_90')).not.toContain('multicast');
});

test('empty arrays give no work, and a sum of no terms is zero', () => {
  const product = productKernel('float16', [64, 32, 32]);
  expectProduct(product, 'float16', [5, 8, 0]);
  expectProduct(product, 'float16', [0, 8, 8]);
});

test.for([
  ['sm_70', 'float16', /fma\.rn\.f32/],
  ['sm_75', 'float16', /mma\.sync\.aligned\.m16n8k8/],
  ['sm_80', 'bfloat16', /cp\.async\.cg[\s\S]*/],
  ['sm_80', 'float64', /mma\.sync\.aligned\.m8n8k4/],
  ['sm_90', 'float16', /wgmma[\s\S]*cp\.async\.bulk\.tensor/],
  ['sm_120', 'int8', /mma\.sync\.aligned\.m16n8k32/],
])('%s multiplies %s with its best instructions', ([architecture, type, instruction]) => {
  expect(productKernel(type, [64, 32, 32]).ptxFor(architecture)).toMatch(instruction);
});

test('sums that a warpgroup has no registers for are left to mma', () => {
  expect(productKernel('float16', [192, 256, 16]).ptxFor('sm_90')).not.toContain('wgmma');
});

describeBuilds();
