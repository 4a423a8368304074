// Stops Workers that do nothing but the calls in which koffi cannot be stopped, and prints their exit codes.
//   node stop-threads.mjs WAY COUNT

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { inherited } from '@cu/base';
import { koffi, libc } from '@cu/driver/internal';

const self = new URL(import.meta.url);
const start = (role) => new Worker(self, { workerData: role, execArgv: [] });
const started = async (worker) => (await once(worker, 'message')) && worker;
const ready = () => parentPort.postMessage('ready');

function repeat(call) {
  ready();
  for (;;) call();
}

const roles = {
  binds: () => repeat(() => koffi().load(null).func('int abs(int)')),
  makesTypes: () => repeat(() => koffi().struct({ bytes: koffi().array('uint8_t', 8) })),
  passesStructs() {
    const pair = koffi().struct({ low: 'int', high: 'int' });
    const labs = koffi().load(null).func('labs', 'long', [pair]);
    repeat(() => labs({ low: 1, high: 0 }));
  },
  async hasBusyWorker() {
    await started(start('binds'));
    ready();
  },
  async terminatesItsWorker() {
    await (await started(start('binds'))).terminate();
  },
  async leavesItsWorker() {
    (await started(start('binds'))).unref();
  },
  async exitsOverItsWorker() {
    await started(start('binds'));
    process.exit();
  },
  bindsWhenAsked() {
    const cell = new Int32Array(new SharedArrayBuffer(4));
    parentPort.postMessage(cell);
    Atomics.wait(cell, 0, 0);
    libc();
    Atomics.store(cell, 0, 2);
    Atomics.notify(cell, 0);
  },
};

/** Blocks until the Worker with this cell has bound the C library. */
function askToBind(cell) {
  Atomics.store(cell, 0, 1);
  Atomics.notify(cell, 0);
  Atomics.wait(cell, 0, 1);
}

const terminate = (worker) => started(worker).then(() => worker.terminate());
const withoutImport = `
  const { Worker, parentPort } = require('node:worker_threads');
  new Worker(new URL('${self}'), { workerData: 'binds' }).on('message', () => parentPort.postMessage('ready'));`;

/** Each resolves to an exit code, unless it ends the process. */
const ways = {
  'while it binds functions': () => terminate(start('binds')),
  'while it makes types': () => terminate(start('makesTypes')),
  'while it passes structs': () => terminate(start('passesStructs')),
  'while its own Worker binds': () => terminate(start('hasBusyWorker')),
  'while its own Worker binds, though it has not imported the package': () =>
    terminate(new Worker(withoutImport, { eval: true })),
  'terminates its Worker': () => once(start('terminatesItsWorker'), 'exit').then(([code]) => code),
  'runs out of work': () => once(start('leavesItsWorker'), 'exit').then(([code]) => code),
  'calls exit': () => once(start('exitsOverItsWorker'), 'exit').then(([code]) => code),
  async 'main thread exits'() {
    await Promise.all(['binds', 'passesStructs', 'hasBusyWorker'].map(start).map(started));
    process.exit();
  },
  async 'another binds meanwhile'() {
    const [[cell], busy] = await Promise.all([once(start('bindsWhenAsked'), 'message'), started(start('binds'))]);
    const terminated = busy.terminate();
    askToBind(cell);
    return terminated;
  },
  async 'an exit listener needs a Worker'() {
    const [cell] = await once(start('bindsWhenAsked'), 'message');
    process.on('exit', () => {
      askToBind(cell);
      console.log('bound');
    });
    process.exit();
  },
};

if (isMainThread) {
  const [way, count] = process.argv.slice(2);
  const codes = new Set();
  for (let i = 0; i < Number(count); i++) codes.add(await ways[way]());
  console.log([...codes].join());
  // A thread that was stopped while it was counted in this gate would hold up the exit.
  const exitGate = inherited('gates').added.at(-1);
  assert.equal(exitGate[0], 0);
} else {
  await roles[workerData]();
}
