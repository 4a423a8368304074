// Ends a machine's service in the way that the argument names, and prints what calls then answer.

import { once } from 'node:events';
import { cpSync, mkdtempSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { simulator } from '@cu/sim';
import { connect } from '#connect';
import { errorOf, Rig } from '../rig.mjs';

const home = fileURLToPath(new URL('../..', import.meta.url));

/** A machine that a Worker made, and that Worker, which stays until it is sent a message. */
async function madeByWorker() {
  const source = `
    const { parentPort } = require('node:worker_threads');
    const load = require('node:module').createRequire(${JSON.stringify(import.meta.url)});
    const cu = load('@cu/sim').simulator();
    parentPort.postMessage(cu[load('@cu/driver/internal').internals].locator.data);
    parentPort.once('message', () => {});`;
  const creator = new Worker(source, { eval: true });
  const [address] = await once(creator, 'message');
  return { creator, cu: connect(address) };
}

/** Waits for a kernel that never ends, with the event loop blocked, so that no event can bring the news. */
function block(rig) {
  rig.launch('await_flag', {}, rig.ints(1));
  rig.cu.cuCtxSynchronize();
}

const ways = {
  async creatorEnds() {
    const { creator, cu } = await madeByWorker();
    cu.cuInit(0);
    creator.postMessage('end');
    await once(creator, 'exit');
    return () => cu.cuInit(0);
  },
  async creatorTerminated() {
    const { creator, cu } = await madeByWorker();
    const rig = new Rig(cu);
    creator.terminate();
    return () => block(rig);
  },
  async serviceTerminated() {
    const started = once(process, 'worker');
    const rig = new Rig(simulator());
    (await started)[0].terminate();
    return () => block(rig);
  },
  async brokenInstall() {
    const copy = mkdtempSync(join(tmpdir(), 'cu-sim-'));
    process.on('exit', () => rmSync(copy, { recursive: true }));
    for (const name of ['dist', 'package.json']) cpSync(join(home, name), join(copy, name), { recursive: true });
    symlinkSync(join(home, 'node_modules'), join(copy, 'node_modules'), 'junction');
    for (const name of readdirSync(join(copy, 'dist'))) if (name.startsWith('host-')) rmSync(join(copy, 'dist', name));
    const cu = (await import(pathToFileURL(join(copy, 'dist/index.js')))).simulator();
    return () => cu.cuInit(0);
  },
};

const call = await ways[process.argv[2]]();
const [first, second] = [errorOf(call), errorOf(call)];
const next = new Rig(simulator());
console.log(
  JSON.stringify({ codes: [first.code, second.code], message: first.message, next: next.read(next.ints([7])) }),
);
