// What a program's other parts do to a copy, a wait or a grant.

import { mock } from 'node:test';
import { Device, DeviceBuffer, Stream } from '@cu/context';
import { codeOf } from '@cu/testing';
import { expect, vi } from 'vitest';
import { simulated, test } from './fixture.ts';

const length = 64 << 20;
const transfer = ({ buffer }) => void structuredClone(buffer, { transfer: [buffer] });
const turn = () => new Promise((resolve) => setImmediate(resolve));

for (const [name, copy] of Object.entries({
  upload: (buffer, host) => buffer.write(host),
  download: (buffer, into) => buffer.data({ into }),
})) {
  test(`an awaited ${name} whose host array is transferred, at any turn, ends well or says so`, async ({ context }) => {
    using buffer = DeviceBuffer.zeros(length, 'uint8', { context });
    const outcomes = new Set();
    for (const turns of [0, 1, 2, 4, 8]) {
      const host = new Uint8Array(length);
      const outcome = copy(buffer, host).then(
        () => 'done',
        ({ message }) => message.split('\n')[0],
      );
      for (let i = 0; i < turns; i++) await turn();
      transfer(host);
      outcomes.add(await outcome);
    }
    outcomes.delete('done');
    expect([...outcomes]).toEqual(['The host array was transferred or resized in the middle of a copy.']);
  });
}

test('later work that must finish a download into a transferred array is told so', async ({ context }) => {
  using buffer = DeviceBuffer.zeros(length, 'uint8', { context });
  const into = new Uint8Array(length);
  const copy = buffer.data({ into });
  transfer(into);

  expect(codeOf(() => buffer.fill(1))).toBe('CU_INVALID_ARGUMENT');
  await expect(copy).rejects.toMatchObject({ code: 'CU_INVALID_ARGUMENT' });
});

for (const [name, [fake, restore]] of Object.entries({
  vitest: [() => vi.useFakeTimers(), () => vi.useRealTimers()],
  'node:test': [() => mock.timers.enable(), () => mock.timers.reset()],
})) {
  test(`waits and copies settle under the fake timers of ${name}`, async ({ context }) => {
    using stream = new Stream({ context });
    using buffer = DeviceBuffer.alloc(20 << 20, 'uint8', { stream });
    fake();
    try {
      await buffer.write(new Uint8Array(buffer.length).fill(3), { stream });
      await Promise.all([stream.done(), context.done()]);
      expect((await buffer.data()).at(-1)).toBe(3);
    } finally {
      restore();
    }
  });
}

test(
  'a write after many readers waits for each once, and later writes for none',
  simulated,
  ({ context, simulator }) => {
    using buffer = DeviceBuffer.zeros(2, 'int32', { context });
    using sink = DeviceBuffer.alloc(100, 'int32', { context });
    using writer = new Stream({ context, nonBlocking: true });
    const readers = Array.from({ length: 50 }, () => new Stream({ context, nonBlocking: true }));
    for (const [i, stream] of readers.entries()) buffer.copyTo(sink.subarray(2 * i, 2 * i + 2), { stream });
    buffer.subarray(1).fill(1, { stream: writer });

    simulator.fail('cuStreamWaitEvent', { code: 'CUDA_ERROR_INVALID_VALUE' });
    buffer.subarray(1).fill(2, { stream: writer });
    buffer.fill(3, { stream: writer });
    simulator.restore();

    expect([buffer.dataSync(), sink.dataSync()]).toEqual([Int32Array.of(3, 3), new Int32Array(100)]);
    for (const stream of readers) stream.dispose();
  },
);

for (const [where, make, order] of [
  ['a primary context', 'primaryContext', 'before'],
  ['a primary context', 'primaryContext', 'after'],
  ['a context of our own', 'createContext', 'before'],
]) {
  test(
    `disablePeerAccess leaves the grant that another library made in ${where} ${order} ours`,
    simulated,
    ({ cu }) => {
      using here = Device.get(0)[make]();
      using there = Device.get(1)[make]();
      const grant = () => here.activate(() => cu.cuCtxEnablePeerAccess(there.handle, 0));
      if (order === 'before') grant();
      here.enablePeerAccess(there);
      if (order === 'after') codeOf(grant);

      here.disablePeerAccess(there);

      expect(codeOf(grant)).toBe('CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED');
    },
  );
}
