import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import * as cu from '@cu/array';
import { Graph, Stream } from '@cu/context';
import { CsrMatrix, fromCoordinates, fromCsr, fromDense, load } from '@cu/sparse';
import { test as unscoped } from '@cu/test/vitest';
import { sampleOf } from '@cu/testing';
import { describe, expect, onTestFinished } from 'vitest';
import { caseOf, expectError, expectSame, ints, recorded, test } from './fixture.ts';

for (const dtype of sampleOf(['bool', 'int64', 'int8', 'float32', 'float64', 'complex64'], 3, 2)) {
  test(`gives SciPy's results in ${dtype}`, async () => {
    const scipy = await caseOf(dtype);
    const a = await fromCoordinates(scipy.rows, scipy.columns, scipy.values, { shape: [7, 5] });
    const transposed = a.transpose();
    for (const name of ['data', 'indices', 'indptr']) {
      expectSame(a[name], name === 'data' ? scipy[name] : scipy[name].astype('int32'));
      expectSame(transposed[name], name === 'data' ? scipy['T.data'] : scipy[`T.${name}`].astype('int32'));
    }
    expectSame(a.toDense(), scipy.dense);
    expectSame(a.diagonal(), scipy.diagonal);
    expectSame(a.dot(scipy.x), scipy.product);
    expectSame(a.dot(scipy.x.slice([], 1)), scipy.product.slice([], 1));
    expectSame((await fromDense(scipy.dense.T)).toDense(), scipy.dense.T);
  });
}

test('sums thousands of repeated entries, and takes the least shape that holds them', async () => {
  const rows = cu.arange(5000, 'int32').mod(1000).eq(0).astype('uint8');
  const a = await fromCoordinates(rows, cu.full([5000], 2, 'uint16'), cu.ones([5000], 'float16'));
  expect([a.shape, a.dtype, a.data.astype('float32').toArraySync()]).toEqual([[2, 3], 'float16', [4996, 5]]);
});

test('copies entries that are in order, from any view', async () => {
  const [columns, values] = [ints([0, 2, 3]), cu.array([7, 8, 9])];
  const a = await fromCoordinates(ints(1).broadcastTo([3]), columns, values.flip());
  for (const x of [columns, values]) x.fill(0);
  expectSame(a.dot(cu.array([1, 0, 10, 100])), cu.array([0, 789]));
});

test('has positions whose product passes 32 bits', async () => {
  const far = 2 ** 31 - 9;
  const a = await fromCoordinates(ints([4, 0, 4, 4]), ints([far, far, 1, far]), cu.array([1, 2, 3, 4]));
  expect([a.indptr, a.indices, a.data].map((x) => x.toArraySync())).toEqual([
    [0, 1, 1, 1, 1, 3],
    [far, 1, far],
    [2, 3, 5],
  ]);
});

test('may have no entries, rows or columns', async () => {
  for (const shape of [
    [3, 2],
    [0, 2],
    [3, 0],
    [0, 0],
  ]) {
    const zeros = cu.zeros(shape);
    for (const a of [await fromCoordinates(ints([]), ints([]), cu.zeros([0]), { shape }), await fromDense(zeros)]) {
      expectSame(a.transpose().toDense(), zeros.T);
      expectSame(a.diagonal(), cu.zeros([Math.min(...shape)]));
      expectSame(a.dot(cu.ones([shape[1], 2])), cu.zeros([shape[0], 2]));
    }
  }
});

unscoped('is made from the values at the call, on a stream, and leaves nothing else', async () => {
  using stream = new Stream({ nonBlocking: true });
  const arrays = [
    ints([1, 0, 1]),
    ints([0, 1, 2]),
    cu.array([1, 2, 3]),
    cu.array([
      [0, 2, 0],
      [1, 0, 3],
    ]),
    ints([0, 1, 3]),
  ];
  const [rows, columns, values, dense, indptr] = arrays;
  const expected = dense.toArraySync();
  const making = [fromCoordinates(rows, columns, values, { stream }), fromDense(dense, { stream })];
  const compressed = fromCsr(indptr, columns, values, { shape: [2, 3], stream });
  for (const x of arrays) x.fill(0).dispose();
  for (const a of [...(await Promise.all(making)), await compressed]) {
    using matrix = a;
    using result = matrix.toDense({ stream });
    expect(await result.toArray()).toEqual(
      a === (await compressed)
        ? [
            [1, 0, 0],
            [0, 2, 3],
          ]
        : expected,
    );
  }
});

test('ends with a scope unless it is returned or kept', async () => {
  const x = cu.eye(2);
  let dropped: CsrMatrix;
  using kept = cu.keep(await fromDense(x));
  const { returned } = await cu.scope(async () => {
    dropped = await fromDense(x);
    return { returned: dropped.astype('float32') };
  });
  expectSame(returned.dot(x), kept.toDense());
  await expectError(() => dropped.dot(x), 'CU_DISPOSED', 'matrix.dot');
  await expectError(() => dropped.transpose(), 'CU_DISPOSED', 'matrix.transpose');
  expect([`${returned}`, inspect(returned)]).toEqual(Array(2).fill('CsrMatrix<float32>[2, 2] with 2 entries'));
});

test('refuses bad entries', async () => {
  const [at, values, shape] = [ints([0, 1]), cu.ones([2]), [2, 2]];
  const wrapping = cu.array([0n, 2n ** 32n]);
  await expectError(
    () => fromCoordinates(at, wrapping, values, { shape }),
    'CU_INDEX_OUT_OF_RANGE',
    'column 4294967296',
  );
  await expectError(() => fromCoordinates(ints([0, -1]), at, values), 'CU_INDEX_OUT_OF_RANGE', 'row -1');
  await expectError(() => fromCoordinates(at, wrapping, values), 'CU_INVALID_ARGUMENT', '2^31');
  await expectError(() => fromCoordinates(values, at, values), 'CU_WRONG_DTYPE', 'integers for rows');
  await expectError(() => fromCoordinates(at, ints([0]), values), 'CU_SHAPE_MISMATCH', 'columns');
  await expectError(() => fromCoordinates([0, 1], at, values), 'CU_INVALID_ARGUMENT', 'NDArray');
  await expectError(() => fromCoordinates(at, at, values, { shape: [2] }), 'CU_INVALID_ARGUMENT', '"shape"');
  for (const indptr of [
    [1, 1, 2],
    [0, 3, 2],
    [0, 1, 3],
  ]) {
    await expectError(() => fromCsr(ints(indptr), at, values, { shape }), 'CU_INVALID_ARGUMENT', 'indptr');
  }
  await expectError(() => fromCsr(at, at, values), 'CU_INVALID_ARGUMENT', 'shape');
  await expectError(() => fromDense(values), 'CU_SHAPE_MISMATCH', 'two axes');
  await expectError(() => new CsrMatrix(), 'CU_INVALID_ARGUMENT', 'fromCoordinates');
  let making: unknown;
  using _graph = Graph.capture(() => {
    making = fromCoordinates(at, at, values);
  });
  await expectError(() => making, 'CU_NOT_CAPTURABLE', 'sparse.fromCoordinates');
});

describe('load', () => {
  for (const name of ['csr', 'csc', 'coo', 'bsr', 'dia', 'untidy']) {
    test(`reads SciPy's ${name} file`, async () => {
      const a = await load(recorded(name), { dtype: 'float32' });
      const rows = [
        [1, 0, 2, 0, 0, 3],
        [0, 0, 0, 0, 0, 0],
        [0, 4, 0, 0, 5, 0],
        [6, 0, 0, 7, 0, 0],
      ];
      expectSame(a.toDense(), cu.array(rows, 'float32'));
      expect(a.nnz).toBe(name === 'bsr' ? 24 : 7);
    });
  }

  test('reads a matrix with no entries', async () => {
    expectSame((await load(recorded('empty'))).toDense(), cu.zeros([3, 2]));
  });

  test('refuses other files, and positions that are out of range', async () => {
    await expectError(() => load(recorded('cases')), 'CU_INVALID_FILE', 'cu.loadAll');
    await expectError(() => load(recorded('cube')), 'CU_INVALID_FILE', 'two lengths');
    await expectError(() => load(recorded('csr'), { dtype: 'float64' }), 'CU_WRONG_DTYPE', 'float32');
    const folder = fs.mkdtempSync(join(tmpdir(), 'cu-sparse-'));
    onTestFinished(() => fs.rmSync(folder, { recursive: true }));
    const path = join(folder, 'a.npz');
    const good = await cu.loadAll(recorded('csr'), { names: ['shape', 'data', 'indices', 'indptr'] });
    const changes = [
      ['csr', { indices: good.indices.add(1) }, 'column 6'],
      ['csr', { indptr: good.indptr.flip() }, 'falls'],
      ['csr', { shape: ints([2 ** 30, 6]) }, 'indptr'],
      ['coo', {}, 'the name row'],
      ['lil', {}, '"lil"'],
    ];
    for (const [format, change, text] of changes) {
      await cu.saveAll(path, { ...good, ...change, format: cu.array(Uint8Array.from(Buffer.from(format))) });
      await expectError(() => load(path), 'CU_INVALID_FILE', text);
    }
  });
});

unscoped.for(sampleOf([200, 70_000], 2, 1))(
  'a matrix of many entries in %i columns is sorted, and transposed',
  { timeout: 60_000 },
  (width) =>
    cu.scope(async () => {
      const entries = Array.from({ length: 6500 }, (_, at) => [(at * 7) % 6500, (at * 7919) % width, at]);
      const [rows, columns, values] = [0, 1, 2].map((field) =>
        cu.array(
          entries.map((each) => each[field]),
          'int32',
        ),
      );
      const transposed = (await fromCoordinates(rows, columns, values, { shape: [6500, width] })).transpose();
      const expected = entries.toSorted((a, b) => a[1] - b[1] || a[0] - b[0]);
      expect(transposed.data.toArraySync()).toEqual(expected.map(([, , value]) => value));
      const starts = transposed.indptr.dataSync();
      expect(expected.every(([, column], at) => starts[column] <= at && at < starts[column + 1])).toBe(true);
    }),
);

test('an indptr with wild values between its ends is refused, and nothing is read through it', async () => {
  const [columns, values] = [ints([0, 1, 0]), cu.ones([3], 'float32')];
  for (const wild of [2n ** 31n - 1n, -(2n ** 31n), 2n ** 32n + 1n, -1n]) {
    const indptr = cu.array([0n, wild, 2n, 3n], 'int64');
    await expectError(() => fromCsr(indptr, columns, values, { shape: [3, 2] }), 'CU_INVALID_ARGUMENT', 'It falls');
  }
});
