// Leaves one failure that nothing awaits, and ends in the way that its argument names.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { isMainThread, Worker } from 'node:worker_threads';
import { Device, DeviceBuffer } from '@cu/context';
import { setBackend } from '@cu/driver';
import { Module } from '@cu/module';
import { Batch, Queue } from '@cu/queue';
import { simulator } from '@cu/sim';

const [how] = process.argv.slice(2);

function failQueue() {
  globalThis.queue = new Queue({ context: Device.get(0).primaryContext() });
  queue.submit(() => {
    throw new Error('the lost item');
  });
  queue.submit(() => {});
}

async function failBatch() {
  const machine = simulator();
  setBackend(machine);
  const context = Device.get(0).primaryContext();
  const append = Module.fromFile(new URL('../kernels/queue.ptx', import.meta.url)).kernel('append');
  globalThis.batch = new Batch({ context });
  globalThis.log = DeviceBuffer.zeros(4, 'int32', { context });
  machine.fail('cuGraphInstantiateWithFlags', { code: 'CUDA_ERROR_OUT_OF_MEMORY', times: 2 });
  batch.add(append, { grid: 1, block: 1 }, log, 1);
  await nextTurn();
}

if (how === 'worker' && isMainThread) {
  new Worker(new URL(import.meta.url), { argv: [how] }).on('error', ({ message }) => console.log(message));
} else if (how === 'batch') await failBatch();
else failQueue();
if (how === 'exit') process.exit(0);
