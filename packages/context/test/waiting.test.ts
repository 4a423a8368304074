import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { CudaEvent, DeviceBuffer, Stream } from '@cu/context';
import { Module } from '@cu/module';
import { thorough, warningsOf } from '@cu/testing';
import { expect, vi } from 'vitest';
import { holdUp, module, one, ptxUrl, twoContexts } from '../../module/test/fixture.ts';

/** Node's warnings of too many listeners. Others may come from the garbage of an earlier file. */
const listenerWarningsOf = async (fn) =>
  (await warningsOf(fn)).filter(({ name }) => name === 'MaxListenersExceededWarning');

// Disposing of a thing orders work too, so these tests leave that to the end of their contexts.
const test = twoContexts({ leakCheck: false });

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

  const warnings = await listenerWarningsOf(async () => {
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

test('a wait outlives its stream, and its context', async ({ context }) => {
  const { stream, buffer, release } = busy(context);
  const waits = [stream.done(), context.done(), buffer.subarray(0, 1).data({ stream })];
  stream.dispose();
  release();
  context.destroy();

  expect(await Promise.all(waits)).toEqual([undefined, undefined, Int32Array.of(0)]);
});

test('many waits for a whole context settle', async ({ context }) => {
  const stream = new Stream({ context, nonBlocking: true });
  const release = holdUp(stream);
  const waits = Array.from({ length: thorough ? 2000 : 300 }, () => context.done());
  release();
  await Promise.all(waits);

  expect(stream.isDone()).toBe(true);
});

const finishes = {
  'stream.done': (stream) => stream.done(),
  'stream.synchronize': (stream) => stream.synchronize(),
  'context.done': (stream) => stream.context.done(),
  'context.synchronize': (stream) => stream.context.synchronize(),
};

test.for(Object.keys(finishes))('after %s, copies that were not awaited are over', async (name, { context }) => {
  const stream = new Stream({ context, nonBlocking: true });
  const buffer = DeviceBuffer.zeros(1 << 19, 'int32', { stream });
  const host = new Int32Array(buffer.length).fill(5);

  buffer.write(host, { stream });
  await finishes[name](stream);
  host.fill(9);
  buffer.data({ into: host, stream });
  await finishes[name](stream);

  expect([host[0], host.at(-1), stream.isDone()]).toEqual([5, 5, true]);
});

test('many large writes can share a signal', async ({ context }) => {
  const { signal } = new AbortController();
  const host = new Int32Array(1 << 17);
  const write = () => DeviceBuffer.alloc(host.length, 'int32', { context }).write(host, { signal });

  expect(await listenerWarningsOf(() => Promise.all(Array.from({ length: 20 }, write)))).toEqual([]);
});
