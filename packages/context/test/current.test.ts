import { setTimeout as sleep } from 'node:timers/promises';
import { Context, CudaEvent, Device, DeviceBuffer, PinnedBuffer, Stream } from '@cu/context';
import { StreamFlag } from '@cu/driver';
import { codeOf, errorOf, freshBackend, warningsOf } from '@cu/testing';
import { expect } from 'vitest';
import { simulated, test } from './fixture.ts';

test('making a context does not make it current, and nothing is made without one', ({ cu, context }) => {
  using created = context.device.createContext();

  expect([cu.cuCtxGetCurrent(), Context.current()]).toEqual([null, undefined]);
  const makers = [
    () => DeviceBuffer.alloc(1, 'int8'),
    () => PinnedBuffer.alloc(1, 'int8'),
    () => new Stream(),
    () => new CudaEvent(),
  ];
  expect(makers.map(codeOf)).toEqual(Array(4).fill('CU_NO_CONTEXT'));
  expect(created.id).not.toBe(context.id);
});

test('{ context } and { stream } override the current context', ({ context }) => {
  using other = Device.get(0).createContext();
  using stream = new Stream({ context: other });

  context.run(() => {
    using buffer = DeviceBuffer.alloc(1, 'int8');
    expect(buffer.context.id).toBe(context.id);
    expect(DeviceBuffer.alloc(1, 'int8', { context: other }).context.id).toBe(other.id);
    expect(DeviceBuffer.alloc(1, 'int8', { stream }).context.id).toBe(other.id);
    expect(codeOf(() => DeviceBuffer.alloc(1, 'int8', { context, stream }))).toBe('CU_WRONG_CONTEXT');
  });
});

test("push and pop work the driver's stack, and pop insists on the top", ({ cu, context }) => {
  using other = Device.get(0).createContext();
  expect(errorOf(() => context.pop()).message).toContain('is empty');

  context.push();
  other.push();
  expect([cu.cuCtxGetCurrent(), Context.current().id]).toEqual([other.handle, other.id]);
  expect(codeOf(() => context.pop())).toBe('CU_WRONG_CONTEXT');
  other.pop();
  expect(Context.current().id).toBe(context.id);
  context.pop();
  expect(cu.cuCtxGetCurrent()).toBeNull();
});

test('activate pops when its function throws, and refuses an async one', ({ cu, context }) => {
  const failure = new Error('mine');
  const fail = () => {
    throw failure;
  };

  expect(context.activate(() => cu.cuCtxGetCurrent())).toBe(context.handle);
  expect(errorOf(() => context.activate(fail))).toBe(failure);
  expect(cu.cuCtxGetCurrent()).toBeNull();
  expect(errorOf(() => context.activate(async () => {})).message).toContain('context.run');
});

test("interleaved runs each keep their context, and leave the driver's stack alone", async ({ cu, context }) => {
  using other = Device.get(0).createContext();
  const look = async () => {
    const seen = [];
    for (const ms of [2, 1, 3]) {
      await sleep(ms);
      seen.push([Context.current().id, cu.cuCtxGetCurrent()]);
    }
    return seen;
  };

  const runs = [context.run(look), other.run(look)];
  expect(Context.current()).toBeUndefined();
  expect(await Promise.all(runs)).toEqual([Array(3).fill([context.id, null]), Array(3).fill([other.id, null])]);
});

test('a push counts only in the run that made it', async ({ context }) => {
  using outer = Device.get(0).createContext();
  using pushed = Device.get(0).createContext();

  outer.push();
  const bystander = context.run(() => sleep(1).then(() => Context.current().id));
  await context.run(async () => {
    expect(Context.current().id).toBe(context.id);
    pushed.push();
    expect(await bystander).toBe(context.id);
    expect(Context.current().id).toBe(pushed.id);
    expect(outer.run(() => Context.current().id)).toBe(outer.id);
    pushed.pop();
    expect(Context.current().id).toBe(context.id);
  });
  outer.pop();
});

test('run holds its context until it settles', async () => {
  const context = Device.get(0).createContext();
  const result = context.run(async () => {
    await sleep(1);
    const buffer = DeviceBuffer.from(Int32Array.of(7));
    return { buffer, data: await buffer.data() };
  });
  context.dispose();

  const { buffer, data } = await result;
  expect([data, buffer.disposed]).toEqual([Int32Array.of(7), true]);
});

test("stream.run makes the stream's context current", ({ context }) => {
  using stream = new Stream({ context });

  expect(stream.run(() => Context.current().id)).toBe(context.id);
});

test('ending a context in the middle of the stack takes it off, with one warning', async ({ cu, context }) => {
  const doomed = Device.get(0).createContext();
  doomed.push();
  doomed.push();
  context.push();

  const warnings = await warningsOf(() => doomed.dispose());

  expect(warnings.map(({ code }) => code)).toEqual(['CU_DISPOSED_ON_STACK']);
  expect(codeOf(() => doomed.pop())).toBe('CU_DISPOSED');
  context.pop();
  expect(cu.cuCtxGetCurrent()).toBeNull();
});

test("things work in their own context under foreign code's, and leave that current", async ({ cu, context }) => {
  const buffer = DeviceBuffer.from(Int32Array.of(1, 2), { context });
  const theirs = cu.cuCtxCreate(0, cu.cuDeviceGet(0));

  expect(await buffer.fill(5).data()).toEqual(Int32Array.of(5, 5));
  buffer.dispose();
  expect(cu.cuCtxGetCurrent()).toBe(theirs);
  cu.cuCtxDestroy(theirs);
});

test('attach borrows a foreign context, and wrap its memory', async ({ cu }) => {
  cu.cuInit(0);
  expect(codeOf(() => Context.attach())).toBe('CU_NO_CONTEXT');
  const theirs = cu.cuCtxCreate(0, cu.cuDeviceGet(0));
  const pointer = cu.cuMemAlloc(8);

  const attached = Context.attach();
  DeviceBuffer.wrap(BigInt(pointer), 2, 'int32').fill(9).dispose();
  using ours = DeviceBuffer.from(Int32Array.of(3));
  attached.dispose();

  const host = new Int32Array(2);
  cu.cuMemcpyDtoH(host, pointer, 8);
  expect([attached.handle, host, await ours.data()]).toEqual([theirs, Int32Array.of(9, 9), Int32Array.of(3)]);

  cu.cuCtxDestroy(theirs);
  using successor = Device.get(0).createContext();
  expect(codeOf(() => ours.dataSync())).toBe('CU_DISPOSED');
  ours.dispose();
  expect(successor.memory().liveBytes).toBe(0);
});

test("a wrapped stream carries both sides' work in order, and stays its owner's", async ({ cu, context }) => {
  const [theirs, pointer] = context.activate(() => [cu.cuStreamCreate(StreamFlag.NON_BLOCKING), cu.cuMemAlloc(8)]);
  const setFirst = (value) => context.activate(() => cu.cuMemsetD32Async(pointer, value, 1, theirs));
  const stream = Stream.wrap(BigInt(theirs), { context });
  const values = DeviceBuffer.wrap(pointer, 2, 'int32', { context });

  values.fill(9, { stream });
  setFirst(4);
  expect([stream.handle, await values.data({ stream })]).toEqual([theirs, Int32Array.of(4, 9)]);
  setFirst(5);
  await context.done();
  expect(context.activate(() => cu.cuStreamQuery(theirs))).toBe(true);

  values.dispose();
  stream.dispose();
  context.activate(() => {
    cu.cuStreamDestroy(theirs);
    cu.cuMemFree(pointer);
  });
  await context.done();
});

test('wrap refuses default streams, and those of other contexts', ({ context }) => {
  using other = Device.get(0).createContext();
  using stream = new Stream({ context: other });

  for (const handle of [null, 0, 1n, 2, 4.5, stream]) {
    expect(codeOf(() => Stream.wrap(handle, { context }))).toBe('CU_INVALID_ARGUMENT');
  }
  expect(codeOf(() => Stream.wrap(stream.handle, { context }))).toBe('CU_WRONG_CONTEXT');
});

test('objects keep their backend, and each backend has its own stack', simulated, ({ context }) => {
  using buffer = DeviceBuffer.from(Int32Array.of(4), { context });
  context.push();
  freshBackend();
  using newer = Device.get(0).createContext();

  expect(Context.current()).toBeUndefined();
  expect(buffer.dataSync()).toEqual(Int32Array.of(4));
  expect(codeOf(() => buffer.copyTo(newer))).toBe('CU_WRONG_BACKEND');
  expect(codeOf(() => DeviceBuffer.adopt(buffer.share()))).toBe('CU_WRONG_BACKEND');
  context.pop();
});
