import { parentPort, threadId, workerData } from 'node:worker_threads';
import { Context, CudaEvent, DeviceBuffer, Stream } from '@cu/context';
import { Module } from '@cu/module';
import type { Job, Report } from './job.ts';

const { first, count, ...tokens }: Job = workerData;
const startedAt = performance.now();

using context = Context.adopt(tokens.context);
using module = Module.adopt(tokens.module);
using stream = new Stream({ context });
await module.load(context);

const report: Report = await stream.run(async () => {
  using steps = DeviceBuffer.alloc(count, 'uint32');
  using start = new CudaEvent().record();
  module.kernel('collatz_steps').launch({ threads: count }, steps, first, count);
  using end = new CudaEvent().record();

  return {
    steps: await steps.data(),
    where: `Worker ${threadId}, context ${context.id}, device ${context.device.ordinal} (${context.device.name})`,
    kernelMs: start.elapsedMs(end),
    totalMs: performance.now() - startedAt,
  };
});
parentPort?.postMessage(report);
