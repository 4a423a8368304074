import { decodeHalf, encodeHalf } from '@cu/base';
import { CudaArray, DeviceBuffer, Graph, PinnedBuffer } from '@cu/context';
import { test } from '@cu/test/vitest';
import { codeOf } from '@cu/testing';
import { describe, expect } from 'vitest';

describe.for(['float16', 'bfloat16'])('a buffer of %s', (dtype) => {
  const allBits = Uint16Array.from({ length: 2 ** 16 }, (_, bits) => bits);
  const allValues = Float32Array.from(allBits, (bits) => decodeHalf(dtype, bits));

  test('gives every value as a float32', async () => {
    using buffer = DeviceBuffer.alloc(allBits.length, dtype);
    await buffer.write(allBits);
    const into = new Float32Array(allBits.length);
    expect(await buffer.data({ into })).toBe(into);
    for (const floats of [into, await buffer.data({ as: 'float32' }), buffer.dataSync({ as: 'float32' })])
      expect(floats.every((value, at) => Object.is(value, allValues[at]))).toBe(true);
  });

  test('rounds floats to the nearest, at every tie and on either side of it', () => {
    // Each value, then the float32 halfway to the next half, with its two neighbours.
    const ties = allValues.map((value, at) => value / 2 + (allValues[at + 1] ?? value) / 2);
    const words = new Int32Array(ties.buffer);
    const near = new Float32Array(Int32Array.from([...words].flatMap((word) => [word - 1, word, word + 1])).buffer);
    const floats = Float32Array.from([...allValues, ...near, 65519.99, 65520, -3.4e38, 1e-45, 2 ** -25]);
    using buffer = DeviceBuffer.alloc(floats.length, dtype);
    buffer.writeSync(floats);
    const expected = (value) => encodeHalf(dtype, value) ?? encodeHalf(dtype, value * Infinity * Infinity);
    expect(buffer.dataSync().findIndex((bits, at) => bits !== expected(floats[at]))).toBe(-1);
  });
});

test('a long write is converted in parts, and later work still comes after all of it', async () => {
  const floats = new Float32Array(9 << 20).map((_, at) => at % 2039);
  using buffer = DeviceBuffer.alloc(floats.length, 'float16');
  for (const isAwaited of [true, false]) {
    const written = buffer.fill(0).write(floats);
    if (isAwaited) await written;
    expect(Buffer.from((await buffer.data({ as: 'float32' })).buffer).equals(Buffer.from(floats.buffer))).toBe(true);
    await written;
  }
});

test('a CUDA array and a graph take floats too', async () => {
  using array = CudaArray.alloc({ width: 2, height: 2 }, 'float16');
  using graph = Graph.capture(() => void array.write(Float32Array.of(0.5, -2, 2049, 1e9)));
  graph.launch();
  expect([...(await array.data({ as: 'float32' }))]).toEqual([0.5, -2, 2048, Infinity]);
});

test('what cannot be converted is refused', async () => {
  using halves = DeviceBuffer.zeros(4, 'float16');
  using ints = DeviceBuffer.zeros(4, 'int32');
  using pinned = PinnedBuffer.alloc(4, 'float32');
  expect(() => halves.writeSync(new Float32Array(3))).toThrow('needs 4 float32 elements, and was given 3');
  expect(() => halves.writeSync(new Float64Array(4))).toThrow('was given 4 float64');
  expect(() => halves.dataSync({ as: 'float64' })).toThrow(`'float32' for "as"`);
  expect(() => halves.dataSync({ as: 'float32', into: new Uint16Array(4) })).toThrow('either "as" or "into"');
  expect(codeOf(() => ints.dataSync({ as: 'float32' }))).toBe('CU_WRONG_DTYPE');
  const outcomes = [];
  const capture = () => outcomes.push(halves.write(pinned.array), halves.data({ into: pinned.array }));
  Graph.capture(capture).dispose();
  for (const outcome of await Promise.allSettled(outcomes)) expect(outcome.reason.code).toBe('CU_NOT_CAPTURABLE');
});
