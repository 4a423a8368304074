// Reads a file that `npm run record:numpy` generates: a line of JSON, and then the bytes that it points into.

import { readFileSync } from 'node:fs';
import { brotliDecompressSync } from 'node:zlib';

/** The typed array that `data()` gives for each dtype. */
export const arrayTypes = {
  bool: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
  complex64: Float32Array,
  complex128: Float64Array,
};

/** `inputs` are arrays by name. A case has an `operation`, its `source` in JavaScript, and a `result` or a `refusal`. */
export function readRecording(url) {
  const file = brotliDecompressSync(readFileSync(url));
  const blobStart = file.indexOf('\n') + 1;
  const { inputs, cases } = JSON.parse(file.toString('utf8', 0, blobStart));
  return {
    inputs,
    cases,
    /** The elements of a recorded array as `data()` gives them. An input's are repeated to fill its shape. */
    dataOf({ dtype, shape, bytes: [offset, length] }) {
      const data = new arrayTypes[dtype](shape.reduce((size, n) => size * n, dtype.startsWith('complex') ? 2 : 1));
      if (length > 0) Buffer.from(data.buffer).fill(file.subarray(blobStart + offset, blobStart + offset + length));
      return data;
    },
    /** The names of the inputs that a case's source uses. */
    inputsOf: (source) => [...new Set(source.match(/\w+/g))].filter((word) => Object.hasOwn(inputs, word)),
  };
}
