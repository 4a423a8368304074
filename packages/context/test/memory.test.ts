import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { CudaArray, CudaEvent, Device, DeviceBuffer, Graph, ManagedBuffer, PinnedBuffer, Stream } from '@cu/context';
import { DeviceAttribute, setBackend } from '@cu/driver';
import { testWith } from '@cu/test/vitest';
import { codeOf, errorOf, thorough } from '@cu/testing';
import { expect } from 'vitest';

// These tests drop memory on purpose.
const test = testWith({ current: false, leakCheck: false });

const MiB = 2 ** 20;
setFlagsFromString('--expose-gc');
const gc = runInNewContext('gc');

const onSmallDevice = { machine: { backend: 'sim', memoryBytes: 64 * MiB } } as const;

test('memory() says what is live, pooled and pinned, and trim() empties the pool', ({ context }) => {
  const buffer = DeviceBuffer.alloc(4 * MiB, 'uint8', { context });
  const pinned = PinnedBuffer.alloc(1000, 'float32', { context });
  expect(context.memory()).toMatchObject({ liveBytes: 4 * MiB, pinnedBytes: 4000 });

  buffer.dispose();
  pinned.dispose();
  context.synchronize();
  expect(context.memory()).toMatchObject({ liveBytes: 0, pinnedBytes: 0 });
  expect(context.memory().pooledBytes).toBeGreaterThanOrEqual(4 * MiB);

  context.trim();
  expect(context.memory().pooledBytes).toBe(0);
});

test('a request for more than the device has is refused, and harms nothing', ({ context }) => {
  const error = errorOf(() => DeviceBuffer.alloc(2 ** 50, 'uint8', { context }));

  expect(error).toMatchObject({ code: 'CUDA_ERROR_OUT_OF_MEMORY', fatal: false });
  expect(DeviceBuffer.zeros(2, 'int8', { context }).dataSync()).toEqual(new Int8Array(2));
});

test('any number of buffers of 8 MiB, dropped in a synchronous loop, fit a 64 MiB device', onSmallDevice, () => {
  using context = Device.get(0).createContext();
  const view = DeviceBuffer.from(Int32Array.of(1, 2), { context }).subarray(1);
  const token = DeviceBuffer.from(Int32Array.of(3), { context }).share();

  for (let i = 0; i < (thorough ? 1000 : 100); i++) DeviceBuffer.alloc(8 * MiB, 'uint8', { context });

  expect([view.dataSync()[0], DeviceBuffer.adopt(token).dataSync()[0]]).toEqual([2, 3]);
});

test('with all of them reachable, the error gives requested, live and free bytes', onSmallDevice, () => {
  using context = Device.get(0).createContext();
  const kept = [];

  const error = errorOf(() => {
    for (;;) kept.push(DeviceBuffer.alloc(8 * MiB, 'uint8', { context }));
  });

  expect(error.code).toBe('CUDA_ERROR_OUT_OF_MEMORY');
  expect(error.message).toContain(
    `Requested: ${8 * MiB} bytes. Live in this context: ${kept.length * 8 * MiB} bytes. Free`,
  );
});

test('memory freed on another stream, or pooled by another context, serves a request', onSmallDevice, () => {
  using context = Device.get(0).createContext();
  using other = Device.get(0).createContext();
  using stream = new Stream({ context, nonBlocking: true });

  for (const options of [{ stream }, { context }, { context: other }, { stream }]) {
    using buffer = DeviceBuffer.zeros(40 * MiB, 'uint8', options);
    expect(buffer.subarray(-1).dataSync()).toEqual(Uint8Array.of(0));
  }
});

test('what is dropped is freed in the background', async ({ context }) => {
  (() => {
    DeviceBuffer.alloc(MiB, 'uint8', { context });
    PinnedBuffer.alloc(MiB, 'uint8', { context });
  })();
  const { array } = PinnedBuffer.alloc(16, 'uint8', { context });

  const afterCollection = () => {
    gc();
    return context.memory();
  };
  await expect.poll(afterCollection, { timeout: 30_000 }).toMatchObject({ liveBytes: 0, pinnedBytes: 16 });
  // This use keeps the array reachable during the collections.
  expect(array.length).toBe(16);
});

test("collecting an ended context's buffers leaves its successor's alone", async () => {
  (() => {
    using old = Device.get(0).createContext();
    DeviceBuffer.zeros(256, 'int32', { context: old });
  })();
  using context = Device.get(0).createContext();
  const buffer = DeviceBuffer.alloc(256, 'int32', { context }).fill(6);

  for (let i = 0; i < 3; i++) await sleep(1).then(gc);

  expect(await buffer.data()).toEqual(new Int32Array(256).fill(6));
});

test('pinned memory is registered until it is disposed, and its array outlives that', ({ cu, context }) => {
  const pinned = PinnedBuffer.alloc(4, 'int32', { context });
  const { array } = pinned;
  const devicePointer = () => context.activate(() => cu.cuMemHostGetDevicePointer(array, 0));
  array.set([1, 2, 3, 4]);
  expect([array.buffer instanceof SharedArrayBuffer, devicePointer() > 0]).toEqual([true, true]);

  pinned.dispose();

  expect(codeOf(devicePointer)).toBe('CUDA_ERROR_INVALID_VALUE');
  expect(DeviceBuffer.from(array, { context }).dataSync()).toEqual(Int32Array.of(1, 2, 3, 4));
  expect(codeOf(() => DeviceBuffer.from(pinned, { context }))).toBe('CU_DISPOSED');
});

test('a device without pools gets plain memory', async ({ cu }) => {
  const cuDeviceGetAttribute = (attribute, device) =>
    attribute === DeviceAttribute.MEMORY_POOLS_SUPPORTED ? 0 : cu.cuDeviceGetAttribute(attribute, device);
  setBackend({ ...cu, cuDeviceGetAttribute });
  using context = Device.get(0).createContext();
  const buffer = DeviceBuffer.from(Int32Array.of(8), { context });
  const { pointer } = buffer;

  expect([await buffer.data(), context.memory()]).toMatchObject([Int32Array.of(8), { liveBytes: 4, pooledBytes: 0 }]);
  buffer.dispose();
  expect(codeOf(() => cu.cuMemFree(pointer))).toBe('CUDA_ERROR_INVALID_VALUE');
});

test('a device on which the host could not safely touch managed memory gets none', ({ cu }) => {
  const cuDeviceGetAttribute = (attribute, device) =>
    attribute === DeviceAttribute.CONCURRENT_MANAGED_ACCESS ? 0 : cu.cuDeviceGetAttribute(attribute, device);
  setBackend({ ...cu, cuDeviceGetAttribute });
  using context = Device.get(0).createContext();

  expect(codeOf(() => ManagedBuffer.alloc(1, 'int32', { context }))).toBe('CUDA_ERROR_NOT_SUPPORTED');
});

test('many small copies share their staging memory', async ({ context }) => {
  using buffer = DeviceBuffer.zeros(4096, 'int32', { context });

  for (let i = 0; i < 300; i++) await buffer.write((await buffer.data()).map((value) => value + 1));

  expect(buffer.dataSync().at(-1)).toBe(300);
  expect(context.memory().stagingBytes).toBeLessThanOrEqual(2 * MiB);
});

test('a limit counts buffers and CUDA arrays, and garbage does not count against it', ({ context }) => {
  context.setMemoryLimit(10 * MiB);
  using _array = CudaArray.alloc({ width: 1024, height: 1024 }, 'float32', { context });
  for (let i = 0; i < 5; i++) (() => void DeviceBuffer.alloc(4 * MiB, 'uint8', { context }))();
  const buffer = DeviceBuffer.alloc(6 * MiB, 'uint8', { context });

  const error = errorOf(() => DeviceBuffer.alloc(1, 'uint8', { context }));
  expect(error).toMatchObject({ code: 'CUDA_ERROR_OUT_OF_MEMORY', message: expect.stringContaining('setMemoryLimit') });
  expect(context.memory()).toMatchObject({ liveBytes: 10 * MiB, limitBytes: 10 * MiB });

  buffer.dispose();
  DeviceBuffer.alloc(6 * MiB, 'uint8', { context }).dispose();
  context.setMemoryLimit(Number.POSITIVE_INFINITY);
  DeviceBuffer.alloc(20 * MiB, 'uint8', { context }).dispose();
  expect([-1, 0.5, Number.NaN, '1'].map((bad) => codeOf(() => context.setMemoryLimit(bad)))).toEqual(
    Array(4).fill('CU_INVALID_ARGUMENT'),
  );
});

test('memory stays pinned while any array over it can be reached', ({ context }) => {
  const view = (() => PinnedBuffer.alloc(4, 'float32', { context }).array.subarray(2))();
  (() => void PinnedBuffer.alloc(100, 'float32', { context }))();

  context.setMemoryLimit(1);
  using _full = DeviceBuffer.alloc(1, 'uint8', { context });
  errorOf(() => DeviceBuffer.alloc(1, 'uint8', { context }));

  expect([view.length, context.memory().pinnedBytes]).toEqual([2, 16]);
});

test('managed memory is not collected while a view of it lives, even one that it was moved to', async ({ context }) => {
  const make = () => ManagedBuffer.from(Uint8Array.of(1, 2), { context }).array;
  const view = make().subarray(1);
  const stream = new ReadableStream({ type: 'bytes', start: (controller) => controller.enqueue(make()) });
  const { value: moved } = await stream.getReader().read();
  make();

  context.setMemoryLimit(1);
  using _full = DeviceBuffer.alloc(1, 'uint8', { context });
  errorOf(() => DeviceBuffer.alloc(1, 'uint8', { context }));

  expect([[...view], [...moved], context.memory().managedBytes]).toEqual([[2], [1, 2], 4]);
});

for (const [name, make] of Object.entries({
  cuStreamCreate: (context) => new Stream({ context }),
  cuEventCreate: (context) => new CudaEvent({ context }),
  cuCtxCreate: () => Device.get(0).createContext(),
  cuDevicePrimaryCtxRetain: () => Device.get(0).primaryContext(),
  cuMemHostRegister: (context) => PinnedBuffer.alloc(1, 'uint8', { context }),
  cuMemAllocManaged: (context) => ManagedBuffer.alloc(1, 'uint8', { context }),
  cuGraphInstantiateWithFlags: (context) => Graph.capture(() => {}, { context }),
})) {
  test(`${name} is tried again once garbage and the pool have gone back`, onSmallDevice, ({ context, simulator }) => {
    (() => void DeviceBuffer.alloc(8 * MiB, 'uint8', { context }))();
    simulator.fail(name, { code: 'CUDA_ERROR_OUT_OF_MEMORY', times: 2 });

    make(context).dispose();

    expect(context.memory()).toMatchObject({ liveBytes: 0, pooledBytes: 0 });
  });
}
