// Ends, with live things, a pushed context and work in flight. Arguments: where (main or worker), and how.

import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { Device, DeviceBuffer, PinnedBuffer, Stream } from '@cu/context';
import { Module } from '@cu/module';

const [where, how] = process.argv.slice(2);

function leaveAMess() {
  const context = Device.get(0).primaryContext();
  context.push();
  const stream = new Stream();
  Module.fromFile(new URL('../../../module/test/kernels/kernels.ptx', import.meta.url))
    .kernel('spin')
    .launch({ threads: 1, block: 1, stream }, 100);
  globalThis.kept = DeviceBuffer.from(PinnedBuffer.alloc(1 << 16, 'int32'), { stream });

  if (how === 'pop') process.on('exit', () => context.pop());
  if (how === 'exit') process.exit(3);
  if (how === 'throw') throw new Error('on purpose');
  if (how === 'terminate') parentPort.on('message', () => {}).postMessage('ready');
}

if (where === 'main' || !isMainThread) {
  leaveAMess();
} else {
  const context = Device.get(0).primaryContext();
  const worker = new Worker(new URL(import.meta.url), { argv: [where, how] });
  worker.on('error', () => {}).on('message', () => worker.terminate());
  worker.on('exit', async (code) => {
    const [value] = await DeviceBuffer.from(new Int32Array(1 << 16).fill(7), { context }).data();
    console.log(`worker ended with ${code}, then ${value}`);
  });
}
