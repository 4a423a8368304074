// Letting go of things when that is hard: in the middle of work, or while the driver refuses streams and events.

import { Context, Device, DeviceBuffer, Graph, PinnedBuffer, Stream } from '@cu/context';
import { codeOf, inWorker } from '@cu/testing';
import { expect, vi } from 'vitest';
import { holdUp, module, one, twoContexts } from '../../module/test/fixture.ts';

const test = twoContexts({ backend: 'sim' });
const program = new URL('programs/setbacks.mjs', import.meta.url);
const add = module.kernel('add');
const always = { code: 'CUDA_ERROR_OUT_OF_MEMORY', times: Number.POSITIVE_INFINITY } as const;
const refusable = ['cuStreamCreate', 'cuEventRecord', 'cuStreamWaitEvent'] as const;

/** A buffer of one 1, to which a non-blocking stream has yet to add 6. */
function busyBuffer(context) {
  const buffer = DeviceBuffer.from(Int32Array.of(1), { context });
  const stream = new Stream({ context, nonBlocking: true });
  add.launch({ ...one, stream }, buffer, buffer, 6, 1);
  return { buffer, stream };
}

test('a Worker that exits in the middle of a run, a copy and a load gives up its context', async () => {
  const context = Device.get(0).createContext();
  const token = context.share();
  await inWorker(program, 'exitMidway', { context: token, module: module.share() });

  context.dispose();
  expect(codeOf(() => Context.adopt(token))).toBe('CU_DISPOSED');
});

for (const name of refusable) {
  test(`a disposed stream's work stays in order while ${name} fails`, async ({ context, simulator }) => {
    const { buffer, stream } = busyBuffer(context);
    simulator.fail(name, always);
    stream.dispose();
    simulator.restore();

    expect(await buffer.data()).toEqual(Int32Array.of(7));
    buffer.dispose();
  });

  test(`a buffer is handed over in order, and freed, while ${name} fails`, async ({ context, simulator }) => {
    const { buffer, stream } = busyBuffer(context);
    simulator.fail(name, always);
    const adopted = DeviceBuffer.adopt(buffer.transfer());
    simulator.restore();
    expect(await adopted.data()).toEqual(Int32Array.of(7));

    add.launch({ ...one, stream }, adopted, adopted, 1, 1);
    simulator.fail(name, always);
    adopted.dispose();
    stream.dispose();
    expect(context.memory().liveBytes).toBe(0);
  });
}

test("pinned memory outlasts another context's copy to it with no stream to spare", ({ context, other, simulator }) => {
  using buffer = DeviceBuffer.from(Int32Array.of(5), { context });
  const into = PinnedBuffer.alloc(1, 'int32', { context: other });
  simulator.fail('cuStreamCreate', always);
  buffer.dataSync({ into });
  into.dispose();

  context.synchronize();
  expect(into.array[0]).toBe(5);
});

test('a capture can dispose of a temporary with no event to spare', async ({ context, simulator }) => {
  using buffer = DeviceBuffer.from(Int32Array.of(1), { context });
  const work = () => {
    using temporary = DeviceBuffer.alloc(1, 'int32');
    add.launch(one, temporary, buffer, 2, 1);
    add.launch(one, buffer, temporary, 4, 1);
    simulator.fail('cuEventCreate', always);
  };
  using graph = Graph.capture(work, { context });
  simulator.restore();
  graph.launch();

  expect(await buffer.data()).toEqual(Int32Array.of(7));
});

test('pinned memory outlasts the work of a context that another thread is ending', async ({ context, other }) => {
  const pinned = PinnedBuffer.alloc(1, 'int32', { context });
  const stream = new Stream({ context: other });
  const open = holdUp(stream);
  add.launch({ ...one, stream }, pinned, pinned, 6, 1);
  const ended = inWorker(program, 'destroy', other.share());
  await vi.waitUntil(() => other.disposed, { timeout: 30_000 });

  pinned.dispose();
  open();
  await ended;
  expect(pinned.array[0]).toBe(6);
});
