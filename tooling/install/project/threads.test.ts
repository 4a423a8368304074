import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import * as cu from '@cu/array';
import { Device, DeviceBuffer } from '@cu/context';
import { Module } from '@cu/module';
import { test } from '@cu/test/vitest';
import { expect, expectTypeOf } from 'vitest';

test('a Worker for each device', { machine: { devices: 2 } }, async () => {
  using module = Module.fromFile('add_six.ptx');
  const sums = Device.all().map(async (device) => {
    using context = device.primaryContext();
    using input = DeviceBuffer.from(Float32Array.of(1, 2, device.ordinal), { context });
    const workerData = { context: context.share(), module: module.share(), input: input.share() };
    const [sum] = await once(new Worker('./worker.mjs', { workerData }), 'message');
    return sum;
  });
  expect(await Promise.all(sums)).toEqual([21, 22]);
});

test('arrays have their types', async () => {
  const data = await cu.scope(() => cu.array([1, 2], 'int32').mul(2).data());
  expectTypeOf(data).toExtend<Int32Array>();
  expect(data).toEqual(Int32Array.of(2, 4));
});
