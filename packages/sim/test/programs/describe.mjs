// Prints what machine it runs on, and whether a Worker runs on the same.

import { once } from 'node:events';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { backend } from '@cu/driver';

const cu = backend();
cu.cuInit(0);
if (isMainThread) {
  const context = cu.cuCtxCreate(0, 0);
  const [id] = await once(new Worker(new URL(import.meta.url), { workerData: context }), 'message');
  const workerSeesContext = id === cu.cuCtxGetId(context);
  console.log(
    JSON.stringify({ devices: cu.cuDeviceGetCount(), totalBytes: cu.cuDeviceTotalMem(0), workerSeesContext }),
  );
} else {
  parentPort.postMessage(cu.cuCtxGetId(workerData));
}
