import { once } from 'node:events';
import { internals } from '@cu/driver/internal';
import { runProgram, thorough } from '@cu/testing';
import { describe, expect, test } from 'vitest';
import { machine } from './machine.ts';
import { answer, errorOf, sharedInts } from './rig.mjs';
import { onThread, startThread } from './thread.mjs';

test('Workers share one machine, and each waits for its own stream', async () => {
  const { a } = machine({ seed: 3 });
  const log = a.ints(201);
  const work = (cu, { Rig }, { context, log, value }) => {
    const rig = new Rig(cu, { context });
    const stream = rig.stream(1);
    for (let i = 0; i < 50; i++) rig.launch('append', { stream }, log, value);
    cu.cuStreamSynchronize(stream);
  };
  await Promise.all([1, 2, 3, 4].map((value) => onThread(work, { context: a.context, log, value })));
  expect(a.read(log + 4, 200).sort()).toEqual([1, 2, 3, 4].flatMap((value) => Array(50).fill(value)));
});

test('a nested Worker is answered while the main thread is blocked on a kernel that waits for it', async () => {
  const { cu, a } = machine();
  const flag = a.ints(1);
  a.launch('await_flag', {}, flag);
  const setFlag = `(cu, _, { flag, stream }) => cu.cuMemsetD32Async(flag, 1, 1, stream)`;
  const done = onThread((_, { load }, data) => load('./thread.mjs').onThread(data.setFlag, data), {
    setFlag,
    flag,
    stream: a.stream(1),
  });
  cu.cuCtxSynchronize();
  expect(a.read(flag)).toEqual([1]);
  await done;
});

test('memory that one thread pinned is pinned for another', async () => {
  const { cu, a } = machine();
  const [host, stream] = [a.pinned(2), a.stream()];
  const download = (cu, _, { host, pointer, stream }) => cu.cuMemcpyDtoHAsync(host.subarray(1), pointer, 4, stream);
  await onThread(download, { host, pointer: a.ints([8]), stream });
  expect([...host]).toEqual([0, 0]);
  cu.cuStreamSynchronize(stream);
  expect([...host]).toEqual([0, 8]);
});

test('errors say which thread did what', async () => {
  const { cu, a } = machine();
  const destroyer = await onThread((cu, { load }, context) => {
    cu.cuCtxDestroy(context);
    return load('node:worker_threads').threadId;
  }, a.context);
  expect(errorOf(() => cu.cuMemAlloc(4)).message).toContain(
    `context 1 (device 0, made on the main thread), which was destroyed on Worker ${destroyer}`,
  );
});

test('a second connection on one thread has the same stack', async () => {
  const { cu, a } = machine();
  const { entry, data } = cu[internals].locator;
  const { connect } = await import(entry);
  expect(connect(structuredClone(data)).cuCtxGetCurrent()).toBe(a.context);
});

test('callAsync refuses to write to memory that another thread could not reach', async () => {
  const { cu, a } = machine();
  const download = cu[internals].callAsync(a.context, 'cuMemcpyDtoH', new Int32Array(1), a.ints(1), 4);
  await expect(download).rejects.toThrow(/needs memory of a SharedArrayBuffer/);
});

describe('a Worker that is terminated harms nobody', () => {
  test('at the start of its first copy', async () => {
    const outcome = await runProgram(new URL('programs/terminate-early.mjs', import.meta.url), {
      args: [thorough ? '0.75' : '3'],
    });
    expect(outcome).toMatchObject({ exitCode: 0, signal: null, stderr: '' });
  });

  test.each(
    Object.entries({
      'in a wait': (cu) => cu.cuCtxSynchronize(),
      'in a copy': (cu) => {
        const [pointer, stream] = [cu.cuMemAlloc(8 << 20), cu.cuStreamCreate(1)];
        for (const host = new Uint8Array(8 << 20); ; ) cu.cuMemcpyHtoDAsync(pointer, host, host.length, stream);
      },
    }),
  )('%s', async (_, busy) => {
    const { cu, a } = machine();
    const [flag, pointer] = [a.pinned(1), a.ints([4])];
    a.launch('await_flag', {}, flag.pointer);
    const worker = startThread(
      `(cu, { load }, context) => {
        cu.cuCtxPushCurrent(context);
        load('node:worker_threads').parentPort.postMessage('busy');
        (${busy})(cu);
      }`,
      a.context,
    );
    await once(worker, 'message');
    await new Promise((resolve) => setTimeout(resolve, 20));
    await worker.terminate();
    Atomics.store(flag, 0, 1);
    cu.cuCtxSynchronize();
    expect(a.read(pointer)).toEqual([4]);
  });
});

test('a context can be destroyed while another thread keeps giving it work', async () => {
  const { cu, a } = machine();
  const started = sharedInts(1);
  const flood = onThread(
    (cu, { Rig, answer }, { context, started }) => {
      const rig = new Rig(cu, { context });
      const [stream, pointer] = [rig.stream(), rig.ints(256)];
      return answer(() => {
        for (cu.cuCtxPushCurrent(context); ; Atomics.notify(started, 0)) {
          rig.launch('store', { stream, block: 256 }, pointer, 1);
          Atomics.store(started, 0, 1);
        }
      });
    },
    { context: a.context, started },
  );
  Atomics.wait(started, 0, 0);
  cu.cuCtxDestroy(a.context);
  expect(await flood).toBe('CONTEXT_IS_DESTROYED');
});

test('disposing of a machine ends the wait of another thread', async () => {
  const { cu, a } = machine();
  const stream = a.stream();
  a.launch('await_flag', { stream }, a.ints(1));
  const worker = startThread((cu, { answer, load }, stream) => {
    cu.cuStreamQuery(stream);
    load('node:worker_threads').parentPort.postMessage('waiting');
    return answer(() => cu.cuStreamSynchronize(stream));
  }, stream);
  await once(worker, 'message');
  expect(answer(() => cu.dispose())).toBe('SUCCESS');
  expect(await once(worker, 'message')).toEqual(['CU_SIM_ENDED']);
});
