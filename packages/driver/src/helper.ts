// The Workers that this package starts for itself. A thread's end terminates its Workers, and koffi aborts the process
// if one of them is loading it just then. So a thread that exits first lets its helpers finish starting.

import { createRequire } from 'node:module';
import { Worker, workerData } from 'node:worker_threads';

interface HelperData {
  readonly isStarting: Int32Array;
  readonly data: unknown;
}

/** A helper that takes longer is taken for one that has died. */
const maxStartMs = 5000;

const helpers = new Set<Int32Array>();

function awaitHelpers(): void {
  for (const isStarting of helpers) Atomics.wait(isStarting, 0, 1, maxStartMs);
}

/** Starts the Worker at one of the package's `imports`, which must call `setUpHelper`. */
export function startHelper(entry: `#${string}`, env: Record<string, string>, data?: unknown): Worker {
  const isStarting = new Int32Array(new SharedArrayBuffer(4)).fill(1);
  const path = createRequire(import.meta.url).resolve(entry);
  const worker = new Worker(path, { execArgv: [], env, workerData: { isStarting, data } satisfies HelperData });
  if (helpers.size === 0) process.on('exit', awaitHelpers);
  helpers.add(isStarting);
  return worker.on('exit', () => {
    helpers.delete(isStarting);
    if (helpers.size === 0) process.off('exit', awaitHelpers);
  });
}

/** In a helper: calls `setUp`, which binds all the C functions that it needs, with the `data` of `startHelper`. */
export function setUpHelper<T>(setUp: (data: never) => T): T {
  const { isStarting, data } = workerData as HelperData;
  try {
    return setUp(data as never);
  } finally {
    Atomics.store(isStarting, 0, 0);
    Atomics.notify(isStarting, 0);
  }
}
