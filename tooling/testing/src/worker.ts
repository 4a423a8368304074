import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

/** Calls an export of a JavaScript file in a new Worker, and returns its result once that Worker has ended. */
export async function inWorker(file: URL, name: string, data?: unknown): Promise<unknown> {
  const worker = startWorker(file, name, data);
  const [[result]] = await Promise.all([once(worker, 'message'), once(worker, 'exit')]);
  return result;
}

/** Starts a Worker that calls an export of a JavaScript file with `data`, and posts what it returns. */
export function startWorker(file: URL, name: string, data?: unknown): Worker {
  const source = `
    const { parentPort, workerData: { href, name, data } } = require('node:worker_threads');
    import(href).then(async (exports) => parentPort.postMessage(await exports[name](data)));`;
  return new Worker(source, { eval: true, execArgv: [], workerData: { href: file.href, name, data } });
}
