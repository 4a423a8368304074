// Terminates Workers ever later in their first use of CUDA, or in their first product, and then multiplies by itself.
//   node terminated.mjs STEP COUNT

import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { ones } from '@cu/array';
import { Device } from '@cu/context';
import { matmul } from '@cu/linalg';

const announce = (step) => step === workerData && parentPort.postMessage(step);

function square() {
  announce('first call');
  const context = Device.get(0).primaryContext();
  const x = ones([1, 256], 'float32', { context });
  announce('first product');
  return matmul(x, x.T).itemSync();
}

if (isMainThread) {
  const [step, count] = process.argv.slice(2);
  const context = Device.get(0).primaryContext();
  for (let i = 0; i < Number(count); i++) {
    const worker = new Worker(new URL(import.meta.url), { workerData: step });
    await once(worker, 'message');
    if (i % 8 > 0) await setTimeout(i % 8);
    await worker.terminate();
  }
  console.log(square());
  context.dispose();
} else {
  square();
}
