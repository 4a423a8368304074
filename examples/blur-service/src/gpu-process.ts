// The process of one GPU. A kernel fault ends CUDA for a whole process, so this one holds nothing that would be missed.

import { once } from 'node:events';
import { inspect } from 'node:util';
import { Worker } from 'node:worker_threads';
import { Device } from '@cu/context';
import { Module } from '@cu/module';
import type { Order, Outcome, Report } from './messages.ts';
import { settings } from './settings.ts';

function report(message: Report): void {
  process.send?.(message);
}

// The server ends this process. Ctrl-C reaches both, and must not cut short the requests that it lets finish.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
process.on('uncaughtException', (error) => report({ kind: 'broken', reason: inspect(error) }));
// If the server is gone, `process.exit` will not do: it waits for threads that are inside the driver.
for (const event of ['disconnect', 'error']) process.on(event, () => process.kill(process.pid, 'SIGKILL'));

const context = Device.get(Number(process.argv[2])).primaryContext();
const module = Module.fromFile(settings.kernels);
await module.load(context);

const workerData = { context: context.share(), module: module.share() };
// A lane's garbage is nearly all in buffers, so a young generation that grows only puts off freeing them.
const resourceLimits = { maxYoungGenerationSizeMb: 6 };
const lanes = Array.from(
  { length: settings.lanes },
  () => new Worker(new URL('lane.js', import.meta.url), { workerData, resourceLimits }),
);
await Promise.all(
  lanes.map(async (worker, lane) => {
    await once(worker, 'message');
    worker.on('message', (outcome: Outcome) => report({ kind: 'done', lane, outcome }));
  }),
);
process.on('message', ({ lane, job }: Order) => lanes[lane]?.postMessage(job));

function reportAlive(): void {
  const { totalBytes, freeBytes } = context.memory();
  report({ kind: 'alive', memory: { hostBytes: process.memoryUsage.rss(), deviceBytes: totalBytes - freeBytes } });
}
reportAlive();
setInterval(reportAlive, 500);
