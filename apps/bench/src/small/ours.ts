// The rates of small launches through the public API. Argument: the PTX file. Prints each one's samples as JSON.
//
// Our times include making a view for each launch, and every element is checked afterwards. Eight Workers gain about as much
// over one as eight threads of C do, so the driver bounds that rate, and JavaScript does not.

import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { CudaEvent, Device, DeviceBuffer, Graph, Stream } from '@cu/context';
import { Module } from '@cu/module';
import { Batch } from '@cu/queue';
import { measure } from '../common/measure.ts';
import { type RateSamples, smallWorkload } from './figures.ts';
import type { Job } from './worker.ts';

type Ints = DeviceBuffer<'int32'>;

const { partLength, batchLaunches, mixedLaunches, loopLaunches, launchesPerThread, samples } = smallWorkload;
const runs = samples + 1;
const module = Module.fromFile(process.argv[2] as string);
const addTo = module.kernel('add_to');
const addFirst = module.kernel('add_first');

const partOf = (sums: Ints, i: number): Ints => sums.subarray(i * partLength, (i + 1) * partLength);

/** Gives `work` a zeroed buffer of `count` parts, and checks that every element of part `i` ends as `expected(i)`. */
async function checked(
  count: number,
  expected: (i: number) => number,
  work: (sums: Ints) => Promise<number[]>,
): Promise<number[]> {
  using sums = DeviceBuffer.zeros(count * partLength, 'int32');
  const times = await work(sums);
  const data = await sums.data();
  for (let i = 0; i < count; i++) {
    const sum = expected(i);
    for (let at = i * partLength; at < (i + 1) * partLength; at++) {
      if (data[at] !== sum) throw new Error(`Element ${at} is ${data[at]}, and should be ${sum}.`);
    }
  }
  return times;
}

/** Measures `run`, which adds `i` to part `i`, for `count` parts. */
function summing(count: number, run: (sums: Ints) => unknown): Promise<number[]> {
  return checked(
    count,
    (i) => runs * i,
    (sums) => measure(() => run(sums), count, samples),
  );
}

async function loop(): Promise<number[]> {
  using stream = new Stream({ nonBlocking: true });
  return await summing(loopLaunches, (sums) => {
    for (let i = 0; i < loopLaunches; i++) addTo.launch({ grid: 1, block: partLength, stream }, partOf(sums, i), i);
    return stream.done();
  });
}

/** Each sample has a new batch, and so includes building its graphs. */
function batched(): Promise<number[]> {
  return summing(batchLaunches, async (sums) => {
    using batch = new Batch();
    for (let i = 0; i < batchLaunches; i++) batch.add(addTo, { grid: 1, block: partLength }, partOf(sums, i), i);
    await batch.done();
  });
}

function batchedMixed(): Promise<number[]> {
  let random = 1;
  return summing(mixedLaunches, async (sums) => {
    using batch = new Batch();
    for (let i = 0; i < mixedLaunches; i++) {
      random = (Math.imul(random, 1664525) + 1013904223) | 0;
      const blockSize = partLength * (1 + (random >>> 30));
      if (blockSize === partLength) batch.add(addTo, { grid: 1, block: blockSize }, partOf(sums, i), i);
      else batch.add(addFirst, { grid: 1, block: blockSize }, partLength, i, partOf(sums, i));
    }
    await batch.done();
  });
}

function replayed(): Promise<number[]> {
  const { kernels, streams, replays } = smallWorkload.graph;
  const replayInto = async (sums: Ints): Promise<number[]> => {
    using stream = new Stream({ nonBlocking: true });
    using start = new CudaEvent();
    const forks = Array.from({ length: streams }, () => new Stream({ nonBlocking: true }));
    using graph = Graph.capture(() => {
      start.record();
      for (const fork of forks) fork.waitFor(start);
      for (let i = 0; i < kernels; i++) {
        addTo.launch({ grid: 1, block: partLength, stream: forks[i % streams] }, partOf(sums, i), i);
      }
    });
    for (const fork of forks) fork.dispose();
    const replay = (): Promise<void> => {
      for (let i = 0; i < replays; i++) graph.launch({ stream });
      return stream.done();
    };
    return await measure(replay, kernels * replays, samples);
  };
  return checked(kernels, (i) => runs * replays * i, replayInto);
}

function onWorkers(count: number): Promise<number[]> {
  const sumOfValues = (launchesPerThread * (launchesPerThread - 1)) / 2;
  const launchInto = async (sums: Ints): Promise<number[]> => {
    const workers = Array.from({ length: count }, (_, i) => {
      const workerData: Job = { module: module.share(), part: partOf(sums, i).share() };
      return new Worker(new URL('small-worker.js', import.meta.url), { workerData });
    });
    const tellAll = (message: 'run' | 'end', reply: string): Promise<unknown> => {
      for (const worker of workers) worker.postMessage(message);
      return Promise.all(workers.map((worker) => once(worker, reply)));
    };
    const times = await measure(() => tellAll('run', 'message'), count * launchesPerThread, samples);
    await tellAll('end', 'exit');
    return times;
  };
  return checked(count, () => runs * sumOfValues, launchInto);
}

using context = Device.get(0).primaryContext();
const all: RateSamples = await context.run(async () => ({
  loop: await loop(),
  oneThread: await onWorkers(1),
  manyThreads: await onWorkers(smallWorkload.threads),
  batch: await batched(),
  batchMixed: await batchedMixed(),
  replay: await replayed(),
}));
console.log(JSON.stringify(all));
