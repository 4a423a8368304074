// A kernel of the user's, arrays, products and transforms, on the same data from four Workers. It prints its figures as JSON.
//   node four-workers.mjs ROUNDS LENGTH
// The data has four parts, which go round the Workers. A round adds 1 to a part, and rotates its rows by two places.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import * as cu from '@cu/array';
import { Device, Stream } from '@cu/context';
import { globalIndex, kernel, when } from '@cu/kernel';
import { irfft, lastEngine, matmul, rfft } from '@cu/linalg';

const [workerCount, rowCount] = [4, 8];

/** What the element at `index` of all the data should be, after some rounds. */
function expected(index, length, rounds) {
  const column = index % length;
  const origin = index - column + ((column + (length - 2) * rounds) % length);
  return ((origin * origin) % 101) + rounds;
}

async function coordinate(rounds, length) {
  setFlagsFromString('--expose-gc');
  const context = Device.get(0).primaryContext();
  const shape = [workerCount, rowCount, length];
  const values = (done) =>
    Float32Array.from({ length: workerCount * rowCount * length }, (_, i) => expected(i, length, done));
  const data = cu.array(values(0), 'float32', { shape, context });
  const rotation = cu.scope(() =>
    context.run(() => cu.eye(length, 'float32', { offset: 1 }).add(cu.eye(length, 'float32', { offset: 1 - length }))),
  );
  // A young generation that is small from the start, or its growth would hide a leak in the size of the process.
  const options = { workerData: [data.share(), rotation.share()], resourceLimits: { maxYoungGenerationSizeMb: 3 } };
  const workers = Array.from({ length: workerCount }, () => new Worker(new URL(import.meta.url), options));
  const ask = (messageOf) =>
    Promise.all(
      workers.map(async (worker, index) => {
        worker.postMessage(messageOf(index));
        return (await once(worker, 'message'))[0];
      }),
    );
  async function measure() {
    const heapBytes = (await ask(() => 'measure')).reduce((sum, bytes) => sum + bytes, usedHeapBytes());
    context.synchronize();
    const { liveBytes, pooledBytes, stagingBytes, freeBytes } = context.memory();
    return { liveBytes, pooledBytes, stagingBytes, freeBytes, heapBytes, residentBytes: process.memoryUsage.rss() };
  }

  const figures = { checks: 0, worstError: 0, engines: [] };
  const startedAt = performance.now();
  for (let round = 0; round < rounds; round++) {
    if (round === Math.ceil(rounds / 4)) figures.early = await measure();
    for (const { error, engines } of await ask((index) => ({ round, part: (index + round) % workerCount }))) {
      figures.checks++;
      figures.worstError = Math.max(figures.worstError, error);
      figures.engines = [...new Set([...figures.engines, ...engines])];
    }
  }
  figures.seconds = (performance.now() - startedAt) / 1000;
  figures.late = await measure();

  for (const worker of workers) worker.postMessage('end');
  await Promise.all(workers.map((worker) => once(worker, 'exit')));
  assert.deepEqual(await data.data(), values(rounds));
  data.dispose();
  rotation.dispose();
  figures.leftBytes = context.memory().liveBytes;
  context.dispose();
  console.log(JSON.stringify(figures));
}

function work() {
  const [data, rotation] = workerData.map((token) => cu.NDArray.adopt(token));
  const stream = new Stream({ context: data.context, nonBlocking: true });
  const increment = kernel('increment', ['float32*', 'uint32'], (values, count) => {
    const i = globalIndex();
    when(i.lt(count), () => values.set(i, values.at(i).add(1)));
  });

  async function play({ round, part }) {
    const rows = data.slice(part);
    increment.launch({ threads: rows.size }, rows, rows.size);
    const rotated = matmul(rows, rotation);
    const productEngine = lastEngine();
    // The matrix's first row is the filter that rotates by one place.
    const filtered = irfft(rfft(rotated).mul(rfft(rotation.slice(0))));
    const engines = [productEngine, lastEngine()];
    filtered.round({ out: rows });

    // This also waits for the work, which the next Worker to have the part must come after.
    const actual = await filtered.data();
    const errorAt = (value, i) => Math.abs(value - expected(part * rows.size + i, rows.shape[1], round + 1));
    const error = actual.reduce((worst, value, i) => Math.max(worst, errorAt(value, i)), 0);
    assert(error < 0.01, `Part ${part} is off by ${error} in round ${round}.`);
    return { error, engines };
  }

  parentPort.on('message', async (message) => {
    if (message === 'end') parentPort.close();
    else if (message === 'measure') parentPort.postMessage(usedHeapBytes());
    else parentPort.postMessage(await stream.run(() => cu.scope(() => play(message))));
  });
}

/** What this thread can reach. */
function usedHeapBytes() {
  const collect = runInNewContext('gc');
  // The memory of ArrayBuffers is freed in the background, which the next collection waits for.
  collect();
  collect();
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

if (isMainThread) await coordinate(...process.argv.slice(2).map(Number));
else work();
