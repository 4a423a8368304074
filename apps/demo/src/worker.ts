import { parentPort, threadId, workerData } from 'node:worker_threads';
import { Context, CudaEvent, DeviceBuffer, Stream, type Token } from '@cu/context';
import { Module } from '@cu/module';

/** What a Worker is given: where to run, the code, and its part of the numbers. */
export interface Job {
  readonly context: Token<Context>;
  readonly module: Token<Module>;
  readonly first: number;
  readonly count: number;
}

/** What it sends back. */
export interface Report {
  readonly steps: Uint32Array;
  readonly where: string;
  readonly kernelMs: number;
  readonly totalMs: number;
}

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
