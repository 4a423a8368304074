// Fills the device with garbage, and then does one thing that needs memory from outside the pool.

import { once } from 'node:events';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import * as cu from '@cu/array';
import { Context, Device, DeviceBuffer, Graph, Stream } from '@cu/context';
import { fft, matmul } from '@cu/linalg';
import { Module } from '@cu/module';

const context = isMainThread ? Device.get(0).primaryContext() : Context.adopt(workerData);

/** All of it is reachable until the device is full, so no collection comes before the call that runs out. */
function fillAndDrop() {
  const kept = [];
  for (let size = 2 ** 33; size >= 2 ** 20; size /= 2) {
    try {
      for (;;) kept.push(DeviceBuffer.alloc(size, 'uint8', { context }));
    } catch {}
  }
  // What is too little for the pool to take.
  try {
    for (;;) kept.push(DeviceBuffer.alloc(1, 'uint8', { context, ipc: true }));
  } catch {}
}

const withLocalMemory = `.version 7.0
.target sm_70
.address_size 64
.visible .entry spill(.param .u64 out, .param .u32 at) {
  .local .align 4 .b8 scratch[16384];
  .reg .b64 %rd<4>;
  .reg .b32 %r;
  ld.param.u64 %rd0, [out];
  ld.param.u32 %r, [at];
  mov.u64 %rd1, scratch;
  mad.wide.u32 %rd2, %r, 4, %rd1;
  st.local.u32 [%rd1], 0;
  st.local.u32 [%rd2], 7;
  ld.local.u32 %r, [%rd1];
  st.global.u32 [%rd0], %r;
  ret;
}`;

/** Each makes its operands and its output, and returns what is to run on the full device. */
const cases = {
  matmul() {
    const [x, out] = [cu.ones([256, 256], 'float32'), cu.empty([256, 256], 'float32')];
    return () => matmul(x, x, { out }).dataSync()[0];
  },
  fft() {
    const [x, out] = [cu.ones(1009, 'complex64'), cu.empty(1009, 'complex64')];
    return () => Math.round(fft(x, { out }).dataSync()[0]);
  },
  streams: () => () => Array.from({ length: 200 }, () => new Stream()).length,
  context: () => () => Device.get(0).createContext().disposed,
  localMemory() {
    const out = DeviceBuffer.zeros(1, 'uint32');
    return () => {
      Module.fromPtx(withLocalMemory).kernel('spill').launch({ threads: 1 }, out, 0);
      return out.dataSync()[0];
    };
  },
  graph() {
    const x = cu.zeros(1, 'int32');
    return () => {
      Graph.capture(() => Array.from({ length: 500 }, () => x.add(1, { out: x }))).launch();
      return x.itemSync();
    };
  },
  allocation: () => () => DeviceBuffer.alloc(2 ** 30, 'uint8').length,
};

if (isMainThread) {
  const [name, whose] = process.argv.slice(2);
  await context.run(async () => {
    const run = cases[name]();
    const worker = whose === 'worker' && new Worker(new URL(import.meta.url), { workerData: context.share() });
    if (worker) await once(worker, 'message');
    else fillAndDrop();
    console.log(JSON.stringify([context.memory().freeBytes < 2 ** 23, run()]));
    if (worker) worker.postMessage('end');
  });
} else {
  fillAndDrop();
  parentPort.postMessage('full');
  await once(parentPort, 'message');
}
