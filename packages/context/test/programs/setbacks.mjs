// Workers that end things at awkward moments.

import { parentPort } from 'node:worker_threads';
import { Context, DeviceBuffer } from '@cu/context';
import { Module } from '@cu/module';

/** Exits while a run, a copy and a load each hold its context. */
export function exitMidway(tokens) {
  const context = Context.adopt(tokens.context);
  return context.run(async () => {
    const pending = [DeviceBuffer.zeros(4, 'int32').data(), Module.adopt(tokens.module).load()];
    parentPort.postMessage(pending.length);
    process.exit();
  });
}

export function destroy(token) {
  Context.adopt(token).destroy();
}
