import { CudaEvent, DeviceBuffer, Stream } from '@cu/context';
import { test } from '@cu/test/vitest';
import { codeOf, errorOf, runProgram } from '@cu/testing';
import { expect } from 'vitest';
import { module, one, simulated } from '../../module/test/fixture.ts';

const onGpu = { machine: { backend: 'gpu' } } as const;

test("another process works on a part of a buffer, after the owner's event", onGpu, async () => {
  using buffer = DeviceBuffer.from(Int32Array.of(1, 2, 3, 4), { ipc: true });
  using written = new CudaEvent({ ipc: true });
  const handles = JSON.stringify({ buffer: buffer.subarray(1, 3).ipcHandle(), written: written.ipcHandle() });
  // For longer than the other process takes to start.
  module.kernel('slow_add').launch(one, buffer, buffer, 10, 4, 3000);
  written.record();
  const guest = await runProgram(new URL('programs/ipc-guest.mjs', import.meta.url), { args: [handles] });

  expect(guest).toMatchObject({ exitCode: 0, stderr: '' });
  expect(JSON.parse(guest.stdout)).toEqual({ seen: [112, 113], isDone: true, tooLong: 'CU_INVALID_ARGUMENT' });
  expect([...buffer.dataSync()]).toEqual([11, 112, 113, 14]);
});

test('a handle cannot be opened by its own process, and the error says what to use', onGpu, () => {
  using buffer = DeviceBuffer.alloc(4, 'int32', { ipc: true });
  using event = new CudaEvent({ ipc: true });

  expect(errorOf(() => DeviceBuffer.openIpc(buffer.ipcHandle())).message).toContain('use share()');
  expect(errorOf(() => CudaEvent.openIpc(event.ipcHandle())).message).toContain('use share()');
});

test('the simulator says that it has no IPC', simulated, () => {
  using buffer = DeviceBuffer.alloc(4, 'int32', { ipc: true });
  using event = new CudaEvent({ ipc: true });

  for (const thing of [buffer, event]) {
    expect(errorOf(() => thing.ipcHandle())).toMatchObject({
      code: 'CUDA_ERROR_NOT_SUPPORTED',
      message: expect.stringContaining('has no IPC'),
    });
  }
});

test('a buffer for IPC takes a block of its own outside the pool, until it is disposed', ({ context }) => {
  const buffer = DeviceBuffer.zeros(4, 'int32', { ipc: true });
  expect([...buffer.dataSync()]).toEqual([0, 0, 0, 0]);
  expect(context.memory()).toMatchObject({ liveBytes: 2 << 20, pooledBytes: 0 });
  buffer.dispose();
  expect(context.memory()).toMatchObject({ liveBytes: 0, pooledBytes: 0 });
});

test('a stream of another context may not wait for an event that was made for other processes', ({ context }) => {
  using event = new CudaEvent({ ipc: true }).record();
  using other = context.device.createContext();
  using own = new Stream();
  using foreign = new Stream({ context: other });

  own.waitFor(event);
  expect(codeOf(() => foreign.waitFor(event))).toBe('CU_WRONG_CONTEXT');
});

test('what was not made for IPC, and what is not a handle, are refused', () => {
  using buffer = DeviceBuffer.alloc(4, 'int32');
  using event = new CudaEvent();
  const damaged = { cuIpc: 'DeviceBuffer', bytes: 'ab', details: { first: 0, length: 1, dtype: 'int32' } };

  expect(errorOf(() => buffer.ipcHandle()).message).toContain('{ ipc: true }');
  expect(errorOf(() => event.ipcHandle()).message).toContain('{ ipc: true }');
  expect(errorOf(() => DeviceBuffer.openIpc(buffer.share())).message).toContain('DeviceBuffer.adopt');
  for (const bad of [
    () => new CudaEvent({ ipc: true, timing: true }),
    () => DeviceBuffer.alloc(1, 'int32', { ipc: 1 }),
    () => DeviceBuffer.openIpc(null),
    () => DeviceBuffer.openIpc(damaged),
    () => DeviceBuffer.openIpc({ ...damaged, details: null }),
    () => CudaEvent.openIpc(damaged),
  ]) {
    expect(codeOf(bad)).toBe('CU_INVALID_ARGUMENT');
  }
});
