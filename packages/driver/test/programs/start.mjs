// Starts the driver and prints, as JSON, how many devices it has or why it failed. With "new", it goes on to a function
// of CUDA 12.4; with "worker", it has a Worker do the counting.

import { isMainThread, Worker } from 'node:worker_threads';
import { backend } from '@cu/driver';

const [mode] = process.argv.slice(2);
try {
  const cu = backend();
  cu.cuInit(0);
  if (mode === 'new') cu.cuFuncGetParamInfo(1, 0);
  if (mode === 'worker' && isMainThread) new Worker(new URL(import.meta.url));
  else console.log(JSON.stringify({ devices: cu.cuDeviceGetCount() }));
} catch ({ code, message }) {
  console.log(JSON.stringify({ code, message }));
}
