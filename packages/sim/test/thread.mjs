import { once } from 'node:events';
import { Worker } from 'node:worker_threads';

const urlOf = (path) => JSON.stringify(new URL(path, import.meta.url).href);

/**
 * Starts a Worker that calls `fn(cu, rig, data)` with the backend that it inherits and the exports of rig.mjs, and
 * posts the result. `fn` travels as text, so it can use only its arguments.
 */
export function startThread(fn, data) {
  const source = `
    const { parentPort, workerData } = require('node:worker_threads');
    const load = require('node:module').createRequire(${urlOf('./thread.mjs')});
    const result = (${fn})(load('@cu/driver').backend(), { ...load('./rig.mjs'), load }, workerData);
    Promise.resolve(result).then((value) => parentPort.postMessage(value));`;
  return new Worker(source, { eval: true, workerData: data });
}

/** The result of `startThread`, once the thread has ended. */
export async function onThread(fn, data) {
  const worker = startThread(fn, data);
  const [[result]] = await Promise.all([once(worker, 'message'), once(worker, 'exit')]);
  return result;
}
