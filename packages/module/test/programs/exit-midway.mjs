// A Worker that exits while a run, a copy and a load each hold its context.

import { parentPort } from 'node:worker_threads';
import { Context, DeviceBuffer } from '@cu/context';
import { Module } from '@cu/module';

export function exitMidway(tokens) {
  const context = Context.adopt(tokens.context);
  return context.run(async () => {
    const pending = [DeviceBuffer.zeros(4, 'int32').data(), Module.adopt(tokens.module).load()];
    parentPort.postMessage(pending.length);
    process.exit();
  });
}
