// Terminates a Worker whose kernel waits for what never comes, and then has nothing more to do.

import { once } from 'node:events';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { Device, DeviceBuffer, PinnedBuffer } from '@cu/context';
import { addLater } from './doomed.mjs';

if (isMainThread) {
  const context = Device.get(0).primaryContext();
  const [values, gate] = [DeviceBuffer.zeros(1, 'int32', { context }), PinnedBuffer.alloc(1, 'int32', { context })];
  const worker = new Worker(new URL(import.meta.url), { workerData: { values: values.share(), gate: gate.share() } });
  await once(worker, 'message');
  await worker.terminate();
  console.log(context.memory().liveBytes);
} else {
  parentPort.postMessage(addLater(workerData));
}
