import { Device, DeviceBuffer, Stream, TensorMap } from '@cu/context';
import { Module } from '@cu/module';
import { codeOf, errorOf, freshBackend, onGpu } from '@cu/testing';
import { afterAll, describe, expect, test } from 'vitest';

freshBackend({ devices: ['sm_90', 'sm_80'] });
const device = Device.get(0);
const context = device.createContext();
afterAll(() => context.destroy());

const boxes = Module.fromFile(new URL('kernels/boxes.ptx', import.meta.url));
const doubleBox = boxes.kernel('double_box');
const counting = (length: number) =>
  DeviceBuffer.from(
    Float32Array.from({ length }, (_, at) => at + 1),
    { context },
  );
const one = { grid: 1, block: 32 };
const matrix = { shape: [6, 12], strides: [16, 1], box: [4, 8] };

describe.runIf(device.attribute('COMPUTE_CAPABILITY_MAJOR') >= 9)('a TensorMap', () => {
  test('lets a kernel load and store a box that crosses the edges of a padded matrix', () => {
    using data = counting(96);
    using out = DeviceBuffer.alloc(32, 'float32', { context });
    doubleBox.launch(one, new TensorMap(data, matrix), 4, 8, out);
    const inside = (row: number, column: number) => row >= 4 && row < 6 && column >= 8 && column < 12;
    const boxed = Array.from({ length: 32 }, (_, at) => [4 + (at >> 3), 8 + (at & 7)]);
    expect([...out.dataSync()]).toEqual(
      boxed.map(([row, column]) => (inside(row, column) ? 16 * row + column + 1 : 0)),
    );
    expect([...data.dataSync()]).toEqual(
      Array.from({ length: 96 }, (_, at) => (at + 1) * (inside(at >> 4, at & 15) ? 2 : 1)),
    );
  });

  test('can fill what is outside with NaN', () => {
    using data = counting(96);
    using out = DeviceBuffer.alloc(32, 'float32', { context });
    boxes
      .kernel('double_box', ['CUtensorMap', 'int', 'int', 'float*'])
      .launch(one, new TensorMap(data, { ...matrix, fill: 'nan' }), 5, 8, out);
    expect([...out.dataSync().slice(2, 6)]).toEqual([91, 92, Number.NaN, Number.NaN]);
  });

  test('keeps memory that is disposed of until its launches on any stream have ended', async () => {
    const data = counting(96);
    using stream = new Stream({ context });
    using out = DeviceBuffer.alloc(32, 'float32', { context });
    const map = new TensorMap(data, matrix);
    for (let launch = 0; launch < 3; launch++) doubleBox.launch({ ...one, stream }, map, 0, 0, out);
    data.dispose();
    expect((await out.data({ stream }))[1]).toBe(8);
    expect(map.disposed).toBe(true);
    expect(codeOf(() => doubleBox.launch({ ...one, stream }, map, 0, 0, out))).toBe('CU_DISPOSED');
  });

  test('is no pointer, and a buffer is no map', () => {
    using data = counting(96);
    const map = new TensorMap(data, matrix);
    const byAddress = boxes.kernel('by_address');
    byAddress.launch(one, data);
    expect(errorOf(() => byAddress.launch(one, map)).message).toContain('__grid_constant__');
    expect(errorOf(() => doubleBox.launch(one, map, 0, 0, map)).message).toContain('it was given a TensorMap');
    expect(errorOf(() => doubleBox.launch(one, data, 0, 0, data)).message).toContain('or a TensorMap');
    expect(errorOf(() => map.share()).message).toContain('Share its source');
  });

  test.for([
    [{ box: undefined }, 'for "box"'],
    [{ box: [4, 257] }, 'from 1 to 256'],
    [{ box: [4, 6] }, 'rows have 24 bytes'],
    [{ box: [4, 16], swizzle: 32 }, "at most the swizzle's 32"],
    [{ box: [229, 256] }, 'a box of 234496 bytes'],
    [{ swizzle: 16 }, '32, 64 or 128'],
    [{ shape: [] }, '1 to 5 axes'],
    [{ shape: [7, 12] }, 'reach 108 elements in memory that has 96'],
    [{ shape: [6, 10], strides: undefined }, 'multiple of 4 elements'],
    [{ strides: [1, 16] }, 'The last must be 1'],
    [{ fill: 0 }, 'for "fill"'],
    [{ tile: [4, 8] }, 'tile'],
  ])('refuses %j: %s', ([options, reason]) => {
    using data = counting(96);
    expect(errorOf(() => new TensorMap(data, { ...matrix, ...options }))).toMatchObject({
      code: 'CU_INVALID_ARGUMENT',
      message: expect.stringContaining(reason),
    });
  });

  test('refuses what is not memory of a device', () => {
    for (const source of [undefined, new Float32Array(96), { dtype: 'float32' }]) {
      expect(errorOf(() => new TensorMap(source, matrix)).message).toContain('a DeviceBuffer or an NDArray');
    }
  });
});

test.skipIf(onGpu)('a TensorMap on an older card is refused, with what it needs', () => {
  using older = Device.get(1).createContext();
  using data = DeviceBuffer.zeros(96, 'float32', { context: older });
  expect(errorOf(() => new TensorMap(data, matrix)).message).toContain('sm_90 or later');
});
