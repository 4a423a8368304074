// Run with `--import @cu/sim/register`.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { Device, DeviceBuffer } from '@cu/context';
import { Module } from '@cu/module';

const module = Module.fromFile('add_six.ptx');
const sums = Device.all().map(async (device) => {
  const context = device.primaryContext();
  const input = DeviceBuffer.from(Float32Array.of(1, 2, device.ordinal), { context });
  const workerData = { context: context.share(), module: module.share(), input: input.share() };
  const [sum] = await once(new Worker('./worker.mjs', { workerData }), 'message');
  context.dispose();
  return sum;
});
assert.deepEqual(await Promise.all(sums), [21, 22]);
