import * as cu from '@cu/array';
import { expect } from 'vitest';

const sizeOf = (shape) => shape.reduce((size, length) => size * length, 1);

/** Whole numbers from -2 to 2, whose products and sums are exact in any order. */
export function small(shape, dtype = 'float32', seed = 1) {
  let state = seed;
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * 5) - 2;
  };
  const part = () => cu.array(Float32Array.from({ length: sizeOf(shape) }, next), 'float32', { shape });
  if (dtype.startsWith('complex')) return cu.complex(part(), part()).astype(dtype);
  return (dtype.startsWith('u') ? part().abs() : part()).astype(dtype);
}

/** The product of matrices, or of stacks of them, by the definition. It is rounded once, to `dtype`. */
export function byDefinition(a, b, batch = [], dtype = a.dtype) {
  const [[m, k], n] = [a.shape.slice(-2), b.shape.at(-1)];
  const isComplex = a.dtype.startsWith('complex');
  const [x, y] = [a, b].map((each) =>
    each
      .broadcastTo([...batch, ...each.shape.slice(-2)])
      .astype('complex128')
      .dataSync(),
  );
  const z = new Float64Array(2 * sizeOf(batch) * m * n);
  for (let row = 0; row < sizeOf(batch) * m; row++) {
    for (let term = 0; term < k; term++) {
      const [re, im] = [x[2 * (row * k + term)], x[2 * (row * k + term) + 1]];
      for (let column = 0, at = 2 * (Math.floor(row / m) * k + term) * n; column < n; column++, at += 2) {
        z[2 * (row * n + column)] += re * y[at] - im * y[at + 1];
        z[2 * (row * n + column) + 1] += re * y[at + 1] + im * y[at];
      }
    }
  }
  const exact = cu.fromBytes(z, 'complex128', { shape: [...batch, m, n] });
  return (isComplex ? exact : exact.real().astype('int64')).astype(dtype);
}

export function expectEqual(actual, expected, label?) {
  expect([actual.dtype, actual.shape], label).toEqual([expected.dtype, expected.shape]);
  expect(actual.eq(expected).all().itemSync(), label).toBe(true);
}

/** Ways for an array of some shape to lie in memory. Each is given a maker of contiguous arrays. */
export const layouts = {
  contiguous: (make, shape) => make(shape),
  transposed: (make, shape) => make([...shape.slice(0, -2), shape.at(-1), shape.at(-2)]).swapAxes(-1, -2),
  padded: (make, shape) => make([...shape.slice(0, -1), shape.at(-1) + 4]).slice('...', [0, -4]),
  shifted: (make, shape) => make([...shape.slice(0, -1), shape.at(-1) + 4]).slice('...', [1, -3]),
  stepped: (make, shape) => make([...shape.slice(0, -1), 2 * shape.at(-1)]).slice('...', [null, null, 2]),
  reversed: (make, shape) => make(shape).flip(),
  fortran: (make, shape) => make(shape.toReversed()).T,
};

/** The names of the kernels that `fn` runs. */
export function kernelsOf(fn) {
  const names = [];
  cu.explain(fn, { report: (kernels) => names.push(...kernels.map(({ name }) => name)) });
  return names;
}
