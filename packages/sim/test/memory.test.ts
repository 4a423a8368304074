import { expect, test } from 'vitest';
import { machine } from './machine.ts';
import { answer, errorOf, poolOn } from './rig.mjs';

const MiB = 2 ** 20;

test('a large allocation costs the host nothing until it is touched', () => {
  const { cu, a } = machine();
  const before = process.memoryUsage.rss();
  const pointer = cu.cuMemAlloc(3072 * MiB);
  a.launch('store', {}, pointer + 3072 * MiB - 4, 9);
  expect(a.read(pointer + 3072 * MiB - 4)).toEqual([9]);
  expect(process.memoryUsage.rss() - before).toBeLessThan(200 * MiB);
});

test('fresh memory is not zero', () => {
  const { cu, a } = machine();
  expect(a.read(cu.cuMemAlloc(8), 2)).toEqual([-1, -1]);
});

test('free memory counts allocations and what pools hold, and gets all of it back', () => {
  const { cu } = machine({ memoryBytes: 64 * MiB });
  const [before] = cu.cuMemGetInfo();
  const taken = () => (before - cu.cuMemGetInfo()[0]) / MiB;
  const [plain, pooled] = [cu.cuMemAlloc(8 * MiB), cu.cuMemAllocAsync(16 * MiB, null)];
  cu.cuMemFreeAsync(pooled, null);
  expect(taken()).toBe(24);
  cu.cuCtxSynchronize();
  expect(taken()).toBe(8);
  cu.cuMemFree(plain);
  expect(taken()).toBe(0);
});

test('a full device says how much it has', () => {
  const { cu } = machine({ memoryBytes: MiB });
  expect(errorOf(() => cu.cuMemAlloc(MiB)).message).toMatch(/device 0 has \d+ of its 1048576 bytes free/);
});

test('a loop of allocating and freeing on one stream never runs out, and never waits', () => {
  const { cu, a } = machine({ memoryBytes: 64 * MiB });
  const stream = a.stream();
  const hold = a.hold(stream);
  for (let i = 0; i < 1000; i++) cu.cuMemFreeAsync(cu.cuMemAllocAsync((1 + (i % 60)) * MiB, stream), stream);
  expect(hold.isOver()).toBe(false);
});

test('memory that is queued to be freed, or idle in a pool, serves any allocation that would fail', () => {
  const { cu, a } = machine({ memoryBytes: 64 * MiB });
  const [first, second, pool] = [a.stream(), a.stream(), cu.cuMemPoolCreate(poolOn(0))];
  cu.cuMemFreeAsync(cu.cuMemAllocAsync(48 * MiB, first), first);
  cu.cuMemFreeAsync(cu.cuMemAllocAsync(48 * MiB, second), second);
  cu.cuMemFreeAsync(cu.cuMemAllocFromPoolAsync(48 * MiB, pool, first), first);
  expect([1, 2].map(() => answer(() => cu.cuMemAlloc(48 * MiB)))).toEqual(['SUCCESS', 'OUT_OF_MEMORY']);
});

test('a destroyed context, stream or event gives its handle to the next', () => {
  const { cu } = machine();
  for (const kind of ['Ctx', 'Stream', 'Event']) {
    const create = () => cu[`cu${kind}Create`](0, 0);
    const handle = create();
    cu[`cu${kind}Destroy`](handle);
    expect(create()).toBe(handle);
  }
});

test('what would crash the driver is an error that says what the handle was', () => {
  const { cu, a } = machine();
  const [stream, event] = [a.stream(), a.mark(null)];
  expect(errorOf(() => cu.cuStreamQuery(event)).message).toMatch(/is no stream of this simulated machine/);
  cu.cuStreamDestroy(stream);
  cu.cuEventDestroy(event);
  expect(errorOf(() => a.launch('nothing', { stream })).message).toMatch(/The stream has been destroyed/);
  expect(errorOf(() => cu.cuEventQuery(event)).message).toMatch(/The event has been destroyed/);
  expect(answer(() => cu.cuCtxPushCurrent(1234))).toBe('INVALID_CONTEXT');
});

test('kernels cannot reach registered memory that is not shared', () => {
  const { cu } = machine();
  const host = new Int32Array(64);
  cu.cuMemHostRegister(host, 256, 0);
  expect(errorOf(() => cu.cuMemHostGetDevicePointer(host, 0)).message).toMatch(/Register a SharedArrayBuffer/);
});
