// This file is also its own Worker.

const assert = require('node:assert/strict');
const { once } = require('node:events');
const { isMainThread, parentPort, Worker, workerData } = require('node:worker_threads');
const cu = require('@cu/array');
const { Context, Device } = require('@cu/context');
const { setBackend } = require('@cu/driver');
const { matmul } = require('@cu/linalg');
const { Module } = require('@cu/module');
const { simulator } = require('@cu/sim');

async function main() {
  setBackend(simulator({ devices: 2 }));
  const sums = Device.all().map(async (device) => {
    const context = device.primaryContext();
    const [sum] = await once(new Worker(__filename, { workerData: context.share() }), 'message');
    context.dispose();
    return sum;
  });
  assert.deepEqual(await Promise.all(sums), [21, 22]);
}

async function work() {
  const context = Context.adopt(workerData);
  const sum = await context.run(() => {
    const x = cu.array([1, 2, context.device.ordinal], 'float32');
    Module.fromFile('add_six.ptx').kernel('add_six').launch({ threads: 3 }, x, x, 3);
    return matmul(x, cu.onesLike(x)).item();
  });
  context.dispose();
  parentPort.postMessage(sum);
}

if (isMainThread) main();
else work();
