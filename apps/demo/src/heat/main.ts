// The heat equation on a square plate, which is cut into a strip of rows for each Worker.

import { on } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { MessageChannel, Worker } from 'node:worker_threads';
import type { Context } from '@cu/context';
import { Module } from '@cu/module';
import { findDevices } from '../devices.ts';
import { pngOf } from '../png.ts';
import type { Job, Report, Times } from './job.ts';
import { hotPlate, largestError } from './plate.ts';
import { readSettings } from './settings.ts';

const devices = findDevices();
const { workers, size, steps, out } = readSettings(devices);
console.log(`${size} × ${size} cells, ${steps} steps, ${workers} Worker${workers > 1 ? 's' : ''}.`);

const progress = new Array<number>(workers).fill(0);
let shownPercent = 0;

/** Shows how far the slowest Worker is: in place on a terminal, and by quarters elsewhere. */
function showProgress(worker: number, stepsDone: number): void {
  progress[worker] = stepsDone;
  const percent = Math.floor((100 * Math.min(...progress)) / steps);
  const grain = process.stdout.isTTY ? 1 : 25;
  if (Math.floor(percent / grain) === Math.floor(shownPercent / grain)) return;
  shownPercent = percent;
  const bar = '#'.repeat(percent / 2.5).padEnd(40);
  process.stdout.write(`[${bar}] ${percent}%${process.stdout.isTTY && percent < 100 ? '\r' : '\n'}`);
}

async function runInWorker(job: Job, index: number): Promise<Times> {
  const transferList = job.ports.filter((port) => port !== undefined);
  const worker = new Worker(new URL('heat-worker.js', import.meta.url), { workerData: job, transferList });
  for await (const [report] of on(worker, 'message', { close: ['exit'] }) as AsyncIterable<[Report]>) {
    if ('times' in report) return report.times;
    showProgress(index, report.stepsDone);
  }
  throw new Error(`The Worker of strip ${index} ended early.`);
}

const plate = hotPlate(size);
const contexts = devices.slice(0, workers).map((device) => device.primaryContext());
const module = Module.fromFile(new URL('../kernels/heat.ptx', import.meta.url));
const borders = Array.from({ length: workers - 1 }, () => new MessageChannel());
const firstRow = (strip: number): number => Math.floor((strip * size) / workers);

const jobs = Array.from(
  { length: workers },
  (_, i): Job => ({
    context: (contexts[i % contexts.length] as Context).share(),
    module: module.share(),
    strip: plate.subarray(firstRow(i) * size, firstRow(i + 1) * size),
    width: size,
    steps,
    ports: [borders[i - 1]?.port2, borders[i]?.port1],
  }),
);
const times = await Promise.all(jobs.map(runInWorker));
for (const context of contexts) context.dispose();

const perStep = (ms: number): string => `${((1000 * ms) / steps).toFixed(0)} µs`;
for (const [i, { computeMs, exchangeMs, overlapMs }] of times.entries()) {
  const where = `Rows ${firstRow(i)} to ${firstRow(i + 1) - 1}, device ${i % contexts.length}`;
  const overlap = `${((100 * overlapMs) / exchangeMs).toFixed(0)}% of it during the compute`;
  console.log(
    `${where}: a step's compute takes ${perStep(computeMs)}, its exchange ${perStep(exchangeMs)}, ${overlap}.`,
  );
}

// A step's four roundings to float32 add less than this, and diffusion never makes an error larger.
const tolerance = 1e-7 * (steps + 1);
const error = largestError(plate, size, steps);
if (!(error <= tolerance)) throw new Error(`A cell is ${error} away from the host's solution.`);
console.log(`All ${plate.length} cells match the host, to within ${error.toExponential(1)}.`);

await writeFile(out, pngOf(plate, size));
console.log(`Wrote ${out}.`);
