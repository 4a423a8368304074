// Terminates Workers at moments spread over their first copy. Its argument is the step, in milliseconds.

import { once } from 'node:events';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { backend } from '@cu/driver';

const cu = backend();
cu.cuInit(0);
cu.cuCtxPushCurrent(cu.cuDevicePrimaryCtxRetain(0));
const pointer = cu.cuMemAlloc(64);

if (isMainThread) {
  for (let ms = 0; ms < 12; ms += Number(process.argv[2])) {
    const worker = new Worker(new URL(import.meta.url));
    await once(worker, 'message');
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    await worker.terminate();
  }
} else {
  parentPort.postMessage('copying');
  for (;;) cu.cuMemcpyHtoD(pointer, new Uint8Array(64), 64);
}
