import { once } from 'node:events';
import { Context, DeviceBuffer, PinnedBuffer } from '@cu/context';
import { Module } from '@cu/module';
import { onGpu, runProgram, startWorker } from '@cu/testing';
import { expect } from 'vitest';
import { one, test } from '../../module/test/fixture.ts';

const tasks = new URL('programs/doomed.mjs', import.meta.url);

async function doomed(task, data) {
  const worker = startWorker(tasks, task, data);
  const [result] = await once(worker, 'message');
  return { worker, result };
}

function heldIn(context) {
  const { liveBytes, pinnedBytes, managedBytes, stagingBytes } = context.memory();
  return [liveBytes, pinnedBytes, managedBytes, stagingBytes];
}

test.for(['holdEverything', 'delegate'])('a terminated Worker leaves nothing: %s', async (task, { other, cu }) => {
  const before = cu.allocations?.();
  const { worker } = await doomed(task, other.share());
  expect(heldIn(other)).not.toContain(0);

  await worker.terminate();
  await expect.poll(() => heldIn(other)).toEqual([0, 0, 0, 0]);
  other.synchronize();
  expect(cu.allocations?.()).toEqual(before);
  const { borrowed } = other.run(() => ({ borrowed: Context.current() }));
  other.dispose();
  expect(borrowed.disposed).toBe(true);
});

test("a terminated Worker's work still runs, and what follows on its buffers waits for it", async ({ context }) => {
  using values = DeviceBuffer.from(Int32Array.of(10), { context });
  using gate = PinnedBuffer.alloc(1, 'int32', { context });
  const { worker } = await doomed('addLater', { values: values.share(), gate: gate.share() });

  await worker.terminate();
  expect(context.memory().liveBytes).toBe(4);
  using next = DeviceBuffer.alloc(1000, 'int32', { context }).fill(-1);
  const reading = values.data();
  Atomics.store(gate.array, 0, 1);
  expect([(await reading)[0], (await next.data())[0]]).toEqual([15, -1]);

  gate.dispose();
  await expect.poll(() => context.memory().pinnedBytes).toBe(0);
});

test('what a terminated Worker has shared lasts as long as its other holders', async () => {
  const { worker, result } = await doomed('shareOwn');
  const context = Context.adopt(result.context);
  using module = Module.adopt(result.module);
  await worker.terminate();

  const seen = DeviceBuffer.alloc(1, 'int32', { context });
  module.kernel('count_up').launch(one, seen);
  expect([(await seen.data())[0], context.memory().liveBytes]).toEqual([42, 4]);
  context.dispose();
  await expect.poll(() => seen.disposed).toBe(true);
});

test('a context ends with the terminated Worker that was its last holder', async () => {
  const { worker, result } = await doomed('shareOwn');
  const holder = Context.adopt(result.context);
  const borrowed = holder.run(() => Context.current());
  holder.dispose();

  await worker.terminate();
  await expect.poll(() => borrowed.disposed).toBe(true);
});

test.skipIf(onGpu)("a terminated Worker's endless kernel does not keep the process alive", async () => {
  const result = await runProgram(new URL('programs/abandoned-kernel.mjs', import.meta.url));
  expect(result).toMatchObject({ stdout: '4\n', stderr: '', exitCode: 0 });
});
