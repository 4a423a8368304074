import { parentPort, workerData } from 'node:worker_threads';
import * as cu from '@cu/array';
import { Context, DeviceBuffer } from '@cu/context';
import { Module } from '@cu/module';

const context = Context.adopt(workerData.context);
const module = Module.adopt(workerData.module);
const input = DeviceBuffer.adopt(workerData.input);
const sum = await context.run(() =>
  cu.scope(() => {
    const output = cu.empty([input.length], 'float32');
    module.kernel('add_six').launch({ threads: input.length }, output, input, input.length);
    return output.sum().item();
  }),
);
for (const held of [input, module, context]) held.dispose();
parentPort.postMessage(sum);
