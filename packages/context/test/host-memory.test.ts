import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { Device, DeviceBuffer, ManagedBuffer, PinnedBuffer, Stream } from '@cu/context';
import { Module } from '@cu/module';
import { codeOf, errorOf, freshBackend, onGpu, runProgram } from '@cu/testing';
import { afterAll, describe, expect, test } from 'vitest';
import { module, one, slowMs } from '../../module/test/fixture.ts';

const cu = freshBackend({ devices: 2 });
const context = Device.get(0).primaryContext();
const otherDevice = Device.get(onGpu ? 0 : 1);
const other = otherDevice.createContext();
afterAll(() => {
  other.destroy();
  context.dispose();
});

const tuning = Module.fromFile(new URL('../../module/test/kernels/tuning.ptx', import.meta.url));
const [add, slowAdd] = [module.kernel('add'), module.kernel('slow_add')];
const sharedInts = (...values: number[]): Int32Array => {
  const array = new Int32Array(new SharedArrayBuffer(4 * values.length));
  array.set(values);
  return array;
};

describe.for([
  ['a PinnedBuffer', (context) => PinnedBuffer.alloc(3, 'int32', { context })],
  ['registered memory', (context) => PinnedBuffer.register(sharedInts(9, 0, 0, 0).subarray(1), { context })],
  ['a ManagedBuffer', (context) => ManagedBuffer.alloc(3, 'int32', { context })],
])('%s', ([_, make]) => {
  function counting(owner = context) {
    const host = make(owner);
    host.array.set([1, 2, 3]);
    return host;
  }

  test('is read and written by a kernel, and refused once it is disposed', async () => {
    const host = counting();
    for (let i = 0; i < 2; i++) add.launch({ threads: 3 }, host, host, 10, 3);
    await context.done();

    expect([...host.array]).toEqual([21, 22, 23]);
    host.dispose();
    expect(codeOf(() => add.launch({ threads: 3 }, host, host, 10, 3))).toBe('CU_DISPOSED');
  });

  test('is copied to and from in stream order', async () => {
    using host = counting();
    slowAdd.launch(one, host, host, 1, 3, slowMs);
    using copy = DeviceBuffer.from(host, { context });
    add.launch({ threads: 3 }, copy, copy, 10, 3);
    await copy.data({ into: host });

    expect([...host.array]).toEqual([12, 13, 14]);
  });

  test("goes to the context of the launch's device memory", () => {
    using host = counting();
    using out = DeviceBuffer.alloc(3, 'int32', { context: other });
    add.launch({ threads: 3 }, out, host, 5, 3);

    expect([...out.dataSync()]).toEqual([6, 7, 8]);
  });

  test("outlasts another context's kernel, when it is disposed and when its context ends", () => {
    const owner = Device.get(0).createContext();
    using out = DeviceBuffer.alloc(3, 'int32', { context: other });
    for (const [addend, end] of [
      [1, (host) => host.dispose()],
      [2, () => owner.destroy()],
    ]) {
      const host = counting(owner);
      slowAdd.launch(one, out, host, addend, 3, slowMs);
      end(host);
      expect([...out.dataSync()]).toEqual([1, 2, 3].map((value) => value + addend));
    }
  });
});

test('registering pins the very array, until it is disposed, and it can be registered again at once', () => {
  const array = sharedInts(1, 2);
  const first = PinnedBuffer.register(array, { context });
  expect(first.array).toBe(array);
  expect(errorOf(() => PinnedBuffer.register(array.subarray(1), { context })).message).toContain('pinned already');
  slowAdd.launch(one, first, first, 1, 2, slowMs);
  first.dispose();

  PinnedBuffer.register(array, { context }).dispose();
  expect([...array]).toEqual([2, 3]);
  expect(codeOf(() => context.activate(() => cu.cuMemHostGetDevicePointer(array, 0)))).toBe('CUDA_ERROR_INVALID_VALUE');
});

test('a registered part of an array is the same part after it is adopted', () => {
  using pinned = PinnedBuffer.register(sharedInts(1, 2, 3).subarray(1), { context });
  using adopted = PinnedBuffer.adopt(pinned.share());
  add.launch({ threads: 2 }, adopted, adopted, 10, 2);
  context.synchronize();

  expect([...new Int32Array(adopted.array.buffer)]).toEqual([1, 12, 13]);
});

test.for([
  [() => PinnedBuffer.register(new Int32Array(4)), 'over a SharedArrayBuffer'],
  [() => PinnedBuffer.register(sharedInts()), 'not empty'],
  [() => PinnedBuffer.register([1]), 'a typed array'],
  [() => ManagedBuffer.alloc(2 ** 30 + 1, 'int32'), 'at most 4 GiB'],
  [() => ManagedBuffer.from([1]), 'a typed array'],
])('bad host memory is refused (%#)', ([make, reason]) => {
  expect(errorOf(() => context.run(make)).message).toContain(reason);
});

test('managed memory is prefetched, counted, and may be empty', async () => {
  using stream = new Stream({ context });
  using managed = ManagedBuffer.from(Int32Array.of(1, 2), { context });
  using empty = ManagedBuffer.from(new Float32Array(0), { context });
  add.launch({ threads: 2, stream }, managed.prefetch('device', { stream }), managed, 1, 2);
  managed.prefetch('host', { stream });
  await stream.done();

  expect([[...managed.array], [...empty.prefetch('device').array]]).toEqual([[2, 3], []]);
  expect(context.memory().managedBytes).toBe(8);
});

test('every array over managed memory is emptied when it is disposed, and the memory is freed', () => {
  const managed = ManagedBuffer.from(Int32Array.of(0, 0), { context });
  const views = [managed.array, managed.array.subarray(1), new Uint8Array(managed.array.buffer)];
  using address = DeviceBuffer.alloc(1, 'int64', { context });
  tuning.kernel('address_of').launch(one, address, managed);
  const pointer = Number(address.dataSync()[0]);
  const rangeOf = () => context.activate(() => cu.cuMemGetAddressRange(pointer));
  expect(rangeOf()[0]).toBe(pointer);
  managed.dispose();

  expect(views.map(({ length }) => length)).toEqual([0, 0, 0]);
  expect(codeOf(rangeOf)).toBe('CUDA_ERROR_NOT_FOUND');
});

test("managed bytes that a byte stream has taken over are not freed under the stream's reader", async () => {
  const managed = ManagedBuffer.from(Uint8Array.of(1, 2, 3), { context });
  const taken = new ReadableStream({ type: 'bytes', start: (controller) => controller.enqueue(managed.array) });
  managed.dispose();

  expect([...(await taken.getReader().read()).value]).toEqual([1, 2, 3]);
});

test("a context's end empties this thread's managed arrays, and leaves another's whole until it lets go", async () => {
  const owner = Device.get(0).createContext();
  const managed = ManagedBuffer.from(new Int32Array(1 << 18).fill(7), { context: owner });
  const worker = new Worker(new URL('programs/managed-holder.mjs', import.meta.url), { workerData: managed.share() });
  await once(worker, 'message');
  expect(managed.array[0]).toBe(8);
  owner.destroy();
  worker.postMessage('read');

  expect(managed.array.length).toBe(0);
  // The last message and the exit can come in one tick.
  const [[seen]] = await Promise.all([once(worker, 'message'), once(worker, 'exit')]);
  expect(seen).toEqual({ last: 7, disposed: true, lengthAfter: 0 });
});

test.skipIf(onGpu)('peer access is disabled after the work that uses it, and can be enabled again', () => {
  using theirs = DeviceBuffer.from(Int32Array.of(1), { context: other });
  using ours = DeviceBuffer.zeros(1, 'int32', { context });
  const read = (addend: number) => add.launch({ threads: 1, context }, ours, theirs, addend, 1);
  for (const addend of [1, 2]) {
    context.enablePeerAccess(other);
    read(addend);
    context.disablePeerAccess(other);
    expect(ours.dataSync()[0]).toBe(1 + addend);
    expect(codeOf(() => read(0))).toBe('CU_WRONG_CONTEXT');
  }
  context.disablePeerAccess(other);
});

test('a program works after another native library, with its own koffi types, was loaded first', async () => {
  const outcome = await runProgram(new URL('programs/other-library-first.mjs', import.meta.url));
  expect(outcome).toMatchObject({ exitCode: 0, stdout: '42 5\n', stderr: '' });
});
