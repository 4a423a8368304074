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
const { fromDense } = require('@cu/sparse');

async function main() {
  setBackend(simulator({ devices: 2 }));
  const sums = Device.all().map(async (device) => {
    const context = device.primaryContext();
    const [sum] = await once(new Worker(__filename, { workerData: context.share() }), 'message');
    context.dispose();
    return sum;
  });
  assert.deepEqual(await Promise.all(sums), [21, 22]);

  // The zip libraries are loaded at their first use.
  const context = Device.get(0).primaryContext();
  await context.run(async () => {
    await cu.saveAll('eye.npz', { eye: cu.eye(3) });
    assert.equal((await fromDense((await cu.loadAll('eye.npz')).eye)).nnz, 3);
  });
  context.dispose();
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
