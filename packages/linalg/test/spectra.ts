import * as cu from '@cu/array';

/** The error of the whole, relative to its size, in units of the last place of the values' type. */
export function errorOf(actual, expected) {
  let [error, size] = [0, 0];
  for (let i = 0; i < expected.length; i++) {
    error += (actual[i] - expected[i]) ** 2;
    size += expected[i] ** 2;
  }
  return error === 0 ? 0 : Math.sqrt(error / size) * (actual instanceof Float32Array ? 2 ** 23 : 2 ** 52);
}

/** Seeded values from -1 to 1, which single precision holds exactly. */
export function noise(shape, dtype, seed = 1) {
  const rng = cu.random(seed);
  const part = () => rng.uniform(shape, 'float32', { low: -1, high: 1 });
  return (dtype.startsWith('complex') ? cu.complex(part(), part()) : part()).astype(dtype);
}
