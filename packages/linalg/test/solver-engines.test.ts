import * as cu from '@cu/array';
import { Graph, Stream } from '@cu/context';
import { backend } from '@cu/driver';
import * as linalg from '@cu/linalg';
import { cholesky, eigh, lastEngine, lstsq, matmul, qr, solve, svd } from '@cu/linalg';
import { test } from '@cu/test/vitest';
import { codeOf } from '@cu/testing';
import { expect } from 'vitest';

const hasLibrary = () => backend().library('cusolver') !== null;
const [library, kernels] = [{ engine: 'library' }, { engine: 'kernels' }] as const;
const adjoint = (x) => x.conj().swapAxes(-1, -2);

function random(shape, dtype) {
  const parts = cu.random(shape.at(-1)).normal([2, ...shape], 'float64');
  return (dtype.startsWith('complex') ? cu.complex(parts.slice(0), parts.slice(1)) : parts.slice(0)).astype(dtype);
}

function definite(shape, dtype) {
  const a = random(shape, dtype);
  return matmul(a, adjoint(a))
    .div(shape.at(-1))
    .add(cu.eye(shape.at(-1), dtype));
}

/** Results that do not depend on the signs that an engine gives its vectors. */
function invariants(dtype, options) {
  const [a, tall] = [definite([2, 150, 150], dtype), random([2, 150, 70], dtype)];
  const general = a.add(random(a.shape, dtype).mul(0.02)).flip(1);
  const [{ eigenvalues, eigenvectors }, { q, r }] = [eigh(a, options), qr(tall, { ...options, mode: 'complete' })];
  const { u, s, vh } = svd(adjoint(tall), { ...options, fullMatrices: false });
  return {
    solve: solve(general, tall, options),
    triangular: linalg.solveTriangular(a, tall, { ...options, upper: true, unitDiagonal: true }),
    transposed: linalg.solveTriangular(a.swapAxes(1, 2), tall, options),
    cholesky: cholesky(a, options),
    ...linalg.slogdet(general, options),
    eigenvalues,
    eigh: matmul(eigenvectors.mul(eigenvalues.expandDims(1)), adjoint(eigenvectors)),
    qr: matmul(q, r),
    unitary: matmul(q, adjoint(q)),
    svd: matmul(u.mul(s.expandDims(1)), vh),
    svdvals: linalg.svdvals(tall, options),
    ofRankOne: linalg.svdvals(cu.onesLike(tall), options),
    ofZeros: linalg.svdvals(cu.zerosLike(tall), options).add(1),
    lstsq: lstsq(tall, a, options).solution,
  };
}

test.for(['float32', 'float64', 'complex64', 'complex128'])(
  'the engines agree on large matrices of %s',
  { timeout: 120_000 },
  (dtype, { skip }) => {
    skip(!hasLibrary());
    cu.scope(() => {
      const expected = invariants(dtype, kernels);
      for (const [name, x] of Object.entries(invariants(dtype, library))) {
        const error = x.sub(expected[name]).norm().div(expected[name].norm()).itemSync();
        expect(error, name).toBeLessThan(/32|complex64/.test(dtype) ? 2e-4 : 1e-12);
      }
    });
  },
);

test('the library is the default for one large matrix, and not for a batch of them or in a graph', ({ skip }) => {
  skip(!hasLibrary());
  cu.scope(() => {
    const engineOf = (shape) => cholesky(definite(shape, 'float32')) && lastEngine();
    expect(
      [
        [100, 100],
        [50, 100, 100],
        [8, 8],
      ].map(engineOf),
    ).toEqual(['library', 'kernels', 'kernels']);

    const a = definite([100, 100], 'float32');
    using graph = Graph.capture(() => cholesky(a));
    expect(lastEngine()).toBe('kernels');
    graph.launch();
    expect(graph.result.allClose(cholesky(a), { atol: 1e-5 }).itemSync()).toBe(true);
    expect(() => Graph.capture(() => cholesky(a, library))).toThrow(/graph is being captured/);
  });
});

test('on the library, bad matrices fail their results, and two streams give the same bits', ({ skip }) => {
  skip(!hasLibrary());
  using one = new Stream();
  using other = new Stream();
  cu.scope(() => {
    const a = definite([200, 200], 'float64');
    const spoilt = (value) => cu.where(cu.arange(200).eq(170).expandDims(1), value, a);
    const failed = [
      solve(spoilt(0), a),
      cholesky(spoilt(-1)),
      cholesky(spoilt(Number.NaN)),
      eigh(spoilt(Number.NaN)).eigenvectors,
      svd(spoilt(Number.POSITIVE_INFINITY)).u,
    ];
    expect(failed.map((x) => codeOf(() => x.dataSync()))).toEqual(failed.map(() => 'CU_INVALID_ARGUMENT'));
    const misread = a.take(cu.arange(1, 201, 'int32'), { axis: 0 });
    expect(codeOf(() => qr(misread).q.dataSync())).toBe('CU_INDEX_OUT_OF_RANGE');

    const [x, y] = [one, other].map((stream) => solve(a, spoilt(1), { stream }));
    expect(x.dataSync()).toEqual(y.dataSync());
  });
});

test('a solver obeys "engine", and says what it used', () =>
  cu.scope(() => {
    const a = cu.eye(13).mul(4);
    expect(linalg.pinv(a, kernels).dataSync()).toEqual(cu.eye(13).div(4).dataSync());
    expect(lastEngine()).toBe('kernels');
    expect(() => solve(a, a, { engine: 'fast' })).toThrow(/'library' or 'kernels' for "engine"/);
    if (hasLibrary()) expect(solve(a, a, library) && lastEngine()).toBe('library');
    else expect(codeOf(() => solve(a, a, library))).toBe('CU_NO_LIBRARY');
  }));

test('the library is not asked for a complete basis, or a solution, of 2^31 elements', () =>
  cu.scope(() => {
    const tall = cu.ones([1, 1], 'float32').broadcastTo([50_000, 1]);
    expect(() => qr(tall, { ...library, mode: 'complete' })).toThrow(/under 2\^31 elements/);
    const sides = cu.ones([1, 1], 'float32').broadcastTo([2, 2 ** 30]);
    expect(() => solve(cu.eye(2, 'float32'), sides, library)).toThrow(/under 2\^31 elements/);
  }));
