// Programs that drop what they make. Each runs in a process of its own, since it looks at the heap or at the whole pool.

import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { Context, CudaEvent, Device, DeviceBuffer, Graph, ManagedBuffer, PinnedBuffer, Stream } from '@cu/context';
import { allContexts } from '@cu/context/internal';
import { backend } from '@cu/driver';

const MiB = 2 ** 20;
const context = isMainThread ? Device.get(0).primaryContext() : Context.adopt(workerData.context);
const heldMiB = () => (context.memory().liveBytes + context.memory().pooledBytes) / MiB;
const buffer = (sizeMiB) => DeviceBuffer.alloc(sizeMiB * MiB, 'uint8');
const startWorker = (name) =>
  new Worker(new URL(import.meta.url), { workerData: { context: context.share(), name }, execArgv: [] });

/** The most that `measure` gave while `make` was called in a synchronous loop, and then in one that awaits. */
async function peaks(count, make, measure) {
  const result = [0, 0];
  for (const awaits of [0, 1]) {
    for (let i = 0; i < count; i++) {
      make();
      if (awaits) await undefined;
      if (count < 1000 || i % 500 === 0) result[awaits] = Math.max(result[awaits], measure());
    }
  }
  return result;
}

async function untilTrimmed() {
  for (let waits = 0; waits < 200 && heldMiB() > 0; waits++) await sleep(100);
  return heldMiB();
}

const entryCount = () => allContexts(backend())[0].entries().length;

const programs = {
  buffers: () => peaks(100, () => buffer(64), heldMiB),
  /** Each buffer lives through several collections before it is dropped. */
  ring() {
    const ring = [];
    return peaks(150, () => ring.push(buffer(16)) > 40 && ring.shift(), heldMiB);
  },
  graphs: () => peaks(60, () => Graph.capture(() => void buffer(64).dispose()), heldMiB),
  pinned: () =>
    peaks(
      20,
      () => PinnedBuffer.alloc(64 * MiB, 'uint8').array.fill(1),
      () => process.memoryUsage.rss() / MiB,
    ),
  unpinned: () =>
    peaks(
      20,
      () => PinnedBuffer.alloc(64 * MiB, 'uint8').dispose(),
      () => process.memoryUsage().arrayBuffers / MiB,
    ),
  managed: () =>
    peaks(
      40,
      () => ManagedBuffer.alloc(64 * MiB, 'uint8').array,
      () => context.memory().managedBytes / MiB,
    ),
  events: () => peaks(3500, () => new CudaEvent(), entryCount),
  streams: () => peaks(3000, () => new Stream(), entryCount),

  async idle() {
    for (let i = 0; i < 30; i++) buffer(64);
    return [heldMiB() > 64, await untilTrimmed()];
  },
  async idleCalls() {
    buffer(256).dispose();
    const { cuStreamQuery } = backend();
    let count = 0;
    backend().cuStreamQuery = (stream) => ++count && cuStreamQuery(stream);
    await sleep(2500);
    return count;
  },
  async afterWorker() {
    await once(startWorker('dispose'), 'exit');
    return untilTrimmed();
  },
  dispose: () => buffer(256).dispose(),

  async idleWorker() {
    context.setMemoryLimit(48 * MiB);
    const worker = startWorker('dropAndIdle');
    await once(worker, 'message');
    const { byteLength } = buffer(40);
    worker.postMessage('end');
    return byteLength / MiB;
  },
  async dropAndIdle() {
    (() => void buffer(40))();
    parentPort.postMessage('dropped');
    await once(parentPort, 'message');
  },

  async noTrace() {
    await programs.buffers();
    const [kind] = await once(
      new Worker(`require('node:worker_threads').parentPort.postMessage(typeof gc)`, { eval: true }),
      'message',
    );
    return [typeof globalThis.gc, kind];
  },
};

const result = await context.run(programs[isMainThread ? process.argv[2] : workerData.name]);
if (isMainThread) console.log(JSON.stringify(result));
