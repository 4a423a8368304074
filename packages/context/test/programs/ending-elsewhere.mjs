// The main thread imports only autoinit, and ends a context in which a Worker has made what that thread has no classes for.

import { once } from 'node:events';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';

if (isMainThread) {
  const { backend } = await import('@cu/driver');
  const { device } = await import('@cu/context/autoinit');
  const context = device.createContext();
  const worker = new Worker(new URL(import.meta.url), { workerData: context.share() });
  await once(worker, 'message');
  const { liveBytes, managedBytes, pinnedBytes } = context.memory();
  context.destroy();
  worker.postMessage('end');
  await once(worker, 'exit');
  console.log(JSON.stringify({ liveBytes, managedBytes, pinnedBytes, left: backend().allocations?.() ?? [] }));
} else {
  const { Context, CudaArray, ManagedBuffer, PinnedBuffer } = await import('@cu/context');
  const made = Context.adopt(workerData).run(() => [
    CudaArray.alloc({ width: 256 }, 'float32'),
    ManagedBuffer.alloc(1024, 'float32'),
    PinnedBuffer.alloc(2048, 'float32'),
  ]);
  parentPort.postMessage('made');
  await once(parentPort, 'message');
  for (const each of made) each.dispose();
}
