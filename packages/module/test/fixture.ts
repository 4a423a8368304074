import { type Context, Device, PinnedBuffer } from '@cu/context';
import { backend } from '@cu/driver';
import { Module } from '@cu/module';
import { freshBackend, onGpu } from '@cu/testing';
import { test as base, beforeAll } from 'vitest';

export const ptxUrl = new URL('kernels/kernels.ptx', import.meta.url);
export const module = Module.fromFile(ptxUrl);

/** Options for a launch of one thread. */
export const one = { grid: 1, block: 1 };
/** Long enough for a missing wait to show on a GPU. */
export const slowMs = 50;

/** Gives each test a fresh machine, and a context on each of two devices; on a GPU, both on the one device. */
export const test = base.extend({
  cu: [
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's needs from this pattern
    async ({}, use) => use(freshBackend({ devices: 2 })),
    { auto: true },
  ],
  context: ({ cu: _ }, use) => withContext(0, use),
  other: ({ cu: _ }, use) => withContext(onGpu ? 0 : 1, use),
});

async function withContext(ordinal, use) {
  const context = Device.get(ordinal).createContext();
  // Loading waits for running kernels, which would hide a missing wait.
  await module.load(context);
  await use(context);
  context.destroy();
}

/** Holds up a stream with a running kernel, until the function that it returns is called. */
export function holdUp(stream, from = module) {
  const { array: gate } = PinnedBuffer.alloc(1, 'int32', { context: stream.context });
  const pointer = stream.context.activate(() => backend().cuMemHostGetDevicePointer(gate, 0));
  from.kernel('wait_at').launch({ ...one, stream }, pointer);
  return () => Atomics.store(gate, 0, 1);
}

/** One context for all the tests of a file, since making one on a GPU is slow. Call the result to get it. */
export function sharedContext() {
  let context: Context;
  beforeAll(() => {
    freshBackend();
    context = Device.get(0).createContext();
    return () => context.destroy();
  });
  return () => context;
}
