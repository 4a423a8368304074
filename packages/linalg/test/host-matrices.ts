// Complex matrices on the host, in double precision, as rows of [re, im].

import * as cu from '@cu/array';

export const build = (rows, columns, at) =>
  Array.from({ length: rows }, (_, i) => Array.from({ length: columns }, (_, j) => at(i, j)));

export const diagonal = (values, rows = values.length, columns = rows) =>
  build(rows, columns, (i, j) => [i === j ? values[i] : 0, 0]);

export const identity = (order) => diagonal(Array(order).fill(1));

export const adjoint = (a) => build(a[0].length, a.length, (i, j) => [a[j][i][0], -a[j][i][1]]);

export const times = (...factors) =>
  factors.reduce((a, b) =>
    build(a.length, b[0].length, (i, j) =>
      a[i].reduce(
        ([re, im], [x, y], k) => [re + x * b[k][j][0] - y * b[k][j][1], im + x * b[k][j][1] + y * b[k][j][0]],
        [0, 0],
      ),
    ),
  );

export const minus = (a, b) => a.map((row, i) => row.map(([re, im], j) => [re - b[i][j][0], im - b[i][j][1]]));

/** Frobenius's norm. */
export const norm = (a) => Math.hypot(...a.map((row) => Math.hypot(...row.flat())));

/** The last matrix of a batch, which a kernel finds only if it has the strides right. */
export function download(x) {
  const rows = x
    .reshape([-1, ...x.shape.slice(-2)])
    .toArraySync()
    .at(-1);
  return rows.map((row) => row.map((item) => (typeof item === 'number' ? [item, 0] : [item.re, item.im])));
}

export function upload(matrices, dtype) {
  const item = ([re, im]) => (dtype.startsWith('complex') ? { re, im } : re);
  return cu.array(
    matrices.map((a) => a.map((row) => row.map(item))),
    dtype,
  );
}

/** A source of seeded matrices, which are real unless `dtype` is complex. */
export function matricesOf(dtype) {
  let state = 1;
  const draw = () => {
    state = (state * 48271) % 2147483647;
    return state / 2 ** 30 - 1;
  };
  const random = (rows, columns) => build(rows, columns, () => [draw(), dtype.startsWith('complex') ? draw() : 0]);
  /** The matrix after three reflections in random directions. */
  const mixed = (a) =>
    [0, 1, 2].reduce((b) => {
      const v = random(b.length, 1);
      return minus(b, times(v, [[[2 / norm(v) ** 2, 0]]], times(adjoint(v), b)));
    }, a);
  return {
    random,
    withSingularValues: (values, rows, columns) => mixed(adjoint(mixed(diagonal(values, columns, rows)))),
    withEigenvalues(values) {
      const q = mixed(identity(values.length));
      return times(q, diagonal(values), adjoint(q));
    },
  };
}
