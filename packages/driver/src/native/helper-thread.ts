import { createRequire } from 'node:module';
import { Worker } from 'node:worker_threads';

/** Starts a Worker of this package's own, at one of its `imports`. It gets none of the program's options or preloads. */
export function startHelper(entry: `#${string}`, env: Record<string, string>, workerData?: unknown): Worker {
  return new Worker(createRequire(import.meta.url).resolve(entry), { execArgv: [], env, workerData });
}
