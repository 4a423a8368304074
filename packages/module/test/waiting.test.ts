import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { CudaEvent, DeviceBuffer, Stream } from '@cu/context';
import { Module } from '@cu/module';
import { warningsOf } from '@cu/testing';
import { expect, vi } from 'vitest';
import { holdUp, module, one, ptxUrl, test } from './fixture.ts';

const spin = module.kernel('spin');

const waits = {
  'stream.done': ({ stream }, options) => stream.done(options),
  'context.done': ({ context }, options) => context.done(options),
  'event.done': ({ context, stream }, options) => new CudaEvent({ context }).record(stream).done(options),
  'buffer.data': ({ stream, buffer }, options) => buffer.data({ stream, ...options }),
  'buffer.write': ({ stream, buffer }, options) => buffer.write(new Int32Array(buffer.length), { stream, ...options }),
  'module.load': ({ context }, options) => Module.fromFile(ptxUrl).load(context, options),
};

function busy(context) {
  const stream = new Stream({ context, nonBlocking: true });
  const buffer = DeviceBuffer.zeros(1 << 20, 'int32', { stream });
  return { context, stream, buffer, release: holdUp(stream) };
}

test.for(Object.keys(waits))('%s lets timers fire while the kernel runs', async (name, { context }) => {
  const work = busy(context);
  const settled = vi.fn();
  const waiting = waits[name](work).finally(settled);

  await sleep(30);
  expect([settled.mock.calls.length, work.stream.isDone()]).toEqual([0, false]);
  work.release();
  await waiting;
});

test.for(Object.keys(waits))('a signal ends %s, and not the work', async (name, { context }) => {
  const work = busy(context);
  const end = new CudaEvent({ context }).record(work.stream);
  const controller = new AbortController();
  const reason = new Error('enough');

  const waiting = waits[name](work, { signal: controller.signal });
  controller.abort(reason);

  await expect(waiting).rejects.toBe(reason);
  await expect(waits[name](work, { signal: controller.signal })).rejects.toBe(reason);
  expect(end.isDone()).toBe(false);
  work.release();
  await end.done();
});

test('stream.done does not wait for work that is given later', async ({ context }) => {
  const stream = new Stream({ context });
  spin.launch({ ...one, stream }, 1);
  const waiting = stream.done();
  const release = holdUp(stream);

  await waiting;
  expect(stream.isDone()).toBe(false);
  release();
});

test('5,000 waits on one signal all settle, and do not starve a file read', async ({ context }) => {
  const { signal } = new AbortController();
  const streams = Array.from({ length: 500 }, () => new Stream({ context }));
  const buffer = DeviceBuffer.from(Int32Array.of(7), { context });
  const release = holdUp(streams[0]);
  // Work on the default stream makes every other stream wait for the first.
  buffer.fill(8);
  let settled = 0;

  const warnings = await warningsOf(async () => {
    const waiting = Array.from({ length: 5000 }, (_, i) => {
      if (i < 500) spin.launch({ ...one, stream: streams[i] }, 0);
      return (i < 4900 ? streams[i % 500].done({ signal }) : buffer.data({ signal })).then(() => settled++);
    });
    await readFile(ptxUrl);
    expect(settled).toBe(0);
    release();
    await Promise.all(waiting);
  });

  expect([settled, warnings]).toEqual([5000, []]);
});

test('a wait outlives its stream, and is rejected when its context is destroyed', async ({ context }) => {
  const { stream, release } = busy(context);
  const outliving = stream.done();
  stream.dispose();
  release();
  await outliving;

  const doomed = busy(context);
  const pending = [doomed.stream.done(), doomed.buffer.data()];
  doomed.release();
  context.destroy();
  const outcomes = await Promise.allSettled(pending);
  expect(outcomes.map(({ reason }) => reason?.code)).toEqual(['CU_DISPOSED', 'CU_DISPOSED']);
});
