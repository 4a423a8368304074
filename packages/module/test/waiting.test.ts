import { readFile } from 'node:fs/promises';
import { CudaEvent, DeviceBuffer, Stream } from '@cu/context';
import { Module } from '@cu/module';
import { warningsOf } from '@cu/testing';
import { expect } from 'vitest';
import { module, one, ptxUrl, test } from './fixture.ts';

const spin = module.kernel('spin');

const waits = {
  'stream.done': ({ stream }, options) => stream.done(options),
  'context.done': ({ context }, options) => context.done(options),
  'event.done': ({ context, stream }, options) => new CudaEvent({ context }).record(stream).done(options),
  'buffer.data': ({ stream, buffer }, options) => buffer.data({ stream, ...options }),
  'buffer.write': ({ stream, buffer }, options) => buffer.write(new Int32Array(buffer.length), { stream, ...options }),
  'module.load': ({ context }, options) => Module.fromFile(ptxUrl).load(context, options),
};

function busy(context, ms) {
  const stream = new Stream({ context, nonBlocking: true });
  const buffer = DeviceBuffer.zeros(1 << 20, 'int32', { stream });
  spin.launch({ ...one, stream }, ms);
  return { context, stream, buffer };
}

test.for(Object.keys(waits))('%s lets the event loop turn while the kernel runs', async (name, { context }) => {
  const work = busy(context, 300);
  const waiting = waits[name](work);

  await new Promise(setImmediate);
  expect(work.stream.isDone()).toBe(false);
  await waiting;
  work.stream.synchronize();
  expect(work.stream.isDone()).toBe(true);
});

test.for(Object.keys(waits))('a signal ends %s, and not the work', async (name, { context }) => {
  const work = busy(context, 300);
  const end = new CudaEvent({ context }).record(work.stream);
  const controller = new AbortController();
  const reason = new Error('enough');

  const waiting = waits[name](work, { signal: controller.signal });
  controller.abort(reason);

  await expect(waiting).rejects.toBe(reason);
  await expect(waits[name](work, { signal: controller.signal })).rejects.toBe(reason);
  expect(end.isDone()).toBe(false);
  await end.done();
});

test('stream.done does not wait for work that is given later', async ({ context }) => {
  const { stream } = busy(context, 1);
  const waiting = stream.done();
  spin.launch({ ...one, stream }, 1000);

  await waiting;
  expect(stream.isDone()).toBe(false);
});

test('5,000 waits on one signal all settle, and do not starve a file read', async ({ context }) => {
  const { signal } = new AbortController();
  const streams = Array.from({ length: 500 }, () => new Stream({ context }));
  const buffer = DeviceBuffer.from(Int32Array.of(7), { context });
  spin.launch({ ...one, context }, 2000);
  let settled = 0;

  const warnings = await warningsOf(async () => {
    const waiting = Array.from({ length: 5000 }, (_, i) =>
      (i % 50 ? streams[i % 500].done({ signal }) : buffer.data({ signal })).then(() => settled++),
    );
    await readFile(ptxUrl);
    expect(settled).toBeLessThan(5000);
    await Promise.all(waiting);
  });

  expect([settled, warnings]).toEqual([5000, []]);
});

test('a wait outlives its stream, and is rejected when its context is destroyed', async ({ context }) => {
  const { stream } = busy(context, 20);
  const outliving = stream.done();
  stream.dispose();
  await outliving;

  const doomed = busy(context, 20);
  const pending = [doomed.stream.done(), doomed.buffer.data()];
  context.destroy();
  const outcomes = await Promise.allSettled(pending);
  expect(outcomes.map(({ reason }) => reason?.code)).toEqual(['CU_DISPOSED', 'CU_DISPOSED']);
});
