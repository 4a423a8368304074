import { decodeHalf, dtypes, encodeHalf, isHalf } from '@cu/base';
import { DeviceBuffer } from '@cu/context';
import { expect } from 'vitest';

const hosts = {
  float16: Uint16Array,
  bfloat16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
};

/** What lies between the rows. It must reach no result, and nothing may overwrite it. */
const filler = 77;

/** The strides of each way to lay out a matrix, given how many elements make 16 bytes. */
export const layouts = {
  rows: (_, columns, chunk) => [(Math.floor(columns / chunk) + 1) * chunk, 1],
  columns: (rows, _, chunk) => [1, (Math.floor(rows / chunk) + 1) * chunk],
  odd: (_, columns) => [columns | 1, 1],
  spread: (rows) => [2, 2 * rows + 1],
};

/** Small whole numbers, whose sums of products are exact in every type. */
export const pattern = (seed) => (i, j) => ((i * 7 + j * 13 + ((i * j) % 5) + seed) % 7) - 3;

export const tabulate = (rows, columns, at) =>
  Array.from({ length: rows }, (_, i) => Array.from({ length: columns }, (_, j) => at(i, j) + 0));

/** A matrix on the device, as the argument of a tile kernel. */
export function matrix(type, [rows, columns], at = () => filler, layout = 'rows') {
  const strides = layouts[layout](rows, columns, 16 / dtypes[type].bytes);
  const placeOf = (i, j) => i * strides[0] + j * strides[1];
  const values = Array(placeOf(rows, columns) + 16).fill(filler);
  const places = new Set(tabulate(rows, columns, placeOf).flat());
  for (let i = 0; i < rows; i++) for (let j = 0; j < columns; j++) values[placeOf(i, j)] = at(i, j);
  const buffer = DeviceBuffer.alloc(values.length, type);
  const encode = type === 'int64' ? BigInt : (value) => (isHalf(type) ? encodeHalf(type, value) : value);
  buffer.writeSync(hosts[type].from(values, encode));
  return {
    buffer,
    shape: [rows, columns],
    strides,
    [Symbol.dispose]: () => buffer.dispose(),
    read() {
      const all = Array.from(buffer.dataSync(), (value) => (isHalf(type) ? decodeHalf(type, value) : Number(value)));
      expect(all.filter((value, place) => !places.has(place) && value !== filler)).toEqual([]);
      return tabulate(rows, columns, (i, j) => all[placeOf(i, j)]);
    },
  };
}

/** The product on the host. */
export function productOf([rows, columns, terms], a, b) {
  return tabulate(rows, columns, (i, j) => {
    let sum = 0;
    for (let k = 0; k < terms; k++) sum += a(i, k) * b(k, j);
    return sum;
  });
}
