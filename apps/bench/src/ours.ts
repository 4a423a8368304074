// The benchmarks through the public API. Argument: the PTX file. Prints each figure's samples as JSON.
//
// A sample of launches has one wait, at its end, and their sum is verified. "Launch and await" waits after each, which in the
// peers blocks. The 2-D launch includes making the two lists in its options. A download with no `into` includes making the
// array, and its page faults. The cached compile is of a source with two kernels.

import { deepStrictEqual } from 'node:assert';
import { readFileSync } from 'node:fs';
import { Device, DeviceBuffer, PinnedBuffer, Stream } from '@cu/context';
import { CudaError } from '@cu/driver';
import { Module } from '@cu/module';
import { type Samples, workload } from './common/figures.ts';
import { measure } from './common/measure.ts';

const { launches, copyBytes, samples } = workload;
const threads = 256;
const module = Module.fromFile(process.argv[2] as string);
const saxpy = module.kernel('saxpy');

/** The most that a 1 ms timer is late while `work` goes on. */
async function worstTimerDelayMs(work: () => Promise<unknown>): Promise<number> {
  let last = performance.now();
  let worst = 0;
  const tick = (): void => {
    const now = performance.now();
    worst = Math.max(worst, now - last - 1);
    last = now;
  };
  const timer = setInterval(tick, 1);
  await work();
  tick();
  clearInterval(timer);
  return worst;
}

async function launchFigures(): Promise<Samples> {
  using stream = new Stream();
  using x = DeviceBuffer.alloc(threads, 'float32').fill(1);
  using y = DeviceBuffer.zeros(threads, 'float32');
  const { context } = stream;
  const onDefaultStream = (): void => {
    for (let i = 0; i < launches; i++) saxpy.launch({ grid: 1, block: threads }, 1, x, y, threads);
    context.synchronize();
  };
  const result = {
    launch: await measure(() => context.activate(onDefaultStream), launches),
    launchInRun: await measure(onDefaultStream, launches),
    launchOnStream: await measure(() => {
      for (let i = 0; i < launches; i++) saxpy.launch({ grid: 1, block: threads, stream }, 1, x, y, threads);
      stream.synchronize();
    }, launches),
    launchVarying: await measure(() => {
      for (let i = 0; i < launches; i++) saxpy.launch({ grid: 1 + (i % 8), block: threads, stream }, 1, x, y, threads);
      stream.synchronize();
    }, launches),
    // Its rows of threads would race on y, so it is given no elements.
    launch2d: await measure(() => {
      for (let i = 0; i < launches; i++) saxpy.launch({ grid: [2, 2], block: [16, 16], stream }, 1, x, y, 0);
      stream.synchronize();
    }, launches),
    launchAndWait: await measure(async () => {
      for (let i = 0; i < launches; i++) {
        saxpy.launch({ grid: 1, block: threads, stream }, 1, x, y, threads);
        await stream.done();
      }
    }, launches),
  };
  deepStrictEqual(await y.data(), new Float32Array(threads).fill(5 * (samples + 1) * launches));
  return result;
}

async function copyFigures(): Promise<Samples> {
  using device = DeviceBuffer.alloc(copyBytes / 4, 'uint32');
  using pinned = PinnedBuffer.alloc(device.length, 'uint32');
  const host = new Uint32Array(device.length);
  for (let i = 0; i < host.length; i++) host[i] = i;
  const result = {
    // The download comes first, as in C, so that neither upload starts from memory that is in the processor's cache.
    pinnedDownload: await measure(() => device.data({ into: pinned })),
    pinnedUpload: await measure(() => device.write(pinned)),
    upload: await measure(() => device.write(host)),
    uploadSync: await measure(() => device.writeSync(host)),
    downloadInto: await measure(() => device.data({ into: host })),
    downloadIntoSync: await measure(() => device.dataSync({ into: host })),
    download: await measure(() => device.data()),
    downloadSync: await measure(() => device.dataSync()),
  };
  deepStrictEqual(
    (await device.data()).findIndex((value, i) => value !== i),
    -1,
  );
  return result;
}

async function waitFigures(): Promise<Samples> {
  using stream = new Stream();
  using large = DeviceBuffer.zeros(2 ** 28, 'float32');
  const waitFor = (ms: number): Promise<void> => {
    module.kernel('spin').launch({ grid: 1, block: 1, stream }, ms);
    return stream.done();
  };
  const waitASecond = (): Promise<void> => waitFor(1000);
  // Loads the module, which is not part of waiting.
  await waitFor(0);

  const [cpuBefore, start] = [process.cpuUsage(), performance.now()];
  await waitASecond();
  const { user, system } = process.cpuUsage(cpuBefore);
  return {
    waitCpu: [(user + system) / 10 / (performance.now() - start)],
    waitTimerDelay: [await worstTimerDelayMs(waitASecond)],
    downloadTimerDelay: [await worstTimerDelayMs(() => large.data())],
  };
}

/** Each compile reads and checks the cache's file. The first one fills the cache. */
async function compileFigures(): Promise<Samples> {
  const source = readFileSync(new URL('../kernels/bench.cu', import.meta.url), 'utf8');
  try {
    const times = await measure(async () => (await Module.compile(source)).dispose());
    return { cachedCompile: times.map((microseconds) => microseconds / 1000) };
  } catch (error) {
    if (!(error instanceof CudaError && error.code === 'CU_NO_COMPILER')) throw error;
    console.error('Going on without the cached compile: there is no compiler.');
    return {};
  }
}

using context = Device.get(0).primaryContext();
// The waits come first, so that they include the first use of staging memory.
const all = await context.run(async () => ({
  ...(await waitFigures()),
  ...(await launchFigures()),
  ...(await copyFigures()),
  ...(await compileFigures()),
}));
console.log(JSON.stringify(all));
