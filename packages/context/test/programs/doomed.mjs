// What Workers do before they are terminated. Each reports, and then stays.

import { once } from 'node:events';
import { parentPort, Worker } from 'node:worker_threads';
import {
  Context,
  CudaArray,
  CudaEvent,
  Device,
  DeviceBuffer,
  Graph,
  ManagedBuffer,
  PinnedBuffer,
  Stream,
  Texture,
} from '@cu/context';
import { Module } from '@cu/module';

const module = Module.fromFile(new URL('../../../module/test/kernels/kernels.ptx', import.meta.url));
const one = { grid: 1, block: 1 };

function stay(...things) {
  globalThis.kept = things;
  parentPort.on('message', () => {});
}

/** Holds one of each kind of thing, inside a `run` that never ends. */
export async function holdEverything(token) {
  const context = Context.adopt(token);
  void context.run(() => new Promise(stay));
  await context.run(async () => {
    const buffer = DeviceBuffer.alloc(1 << 18, 'int32');
    await buffer.write(new Int32Array(1 << 18));
    const graph = Graph.capture(() => module.kernel('count_up').launch(one, buffer));
    graph.update(() => buffer.fill(1));
    const texture = new Texture(CudaArray.alloc({ width: 4 }, 'float32'));
    const [pinned, managed] = [PinnedBuffer.alloc(8, 'int32'), ManagedBuffer.alloc(8, 'int32')];
    stay(graph, texture, pinned, managed, new Stream(), new CudaEvent(), module.global('counter', 'int32'));
    await context.done();
  });
}

/** Has a stream add 5 to a shared buffer, by way of one of its own, once `gate` is set. */
export function addLater({ values, gate }) {
  const [target, flag] = [DeviceBuffer.adopt(values), PinnedBuffer.adopt(gate)];
  const stream = new Stream({ context: target.context, nonBlocking: true });
  const own = DeviceBuffer.alloc(1000, 'int32', { stream });
  const add = module.kernel('add');
  add.launch({ ...one, stream }, own, target, 2, 1);
  module.kernel('wait_at').launch({ ...one, stream }, flag);
  add.launch({ ...one, stream }, target, own, 3, 1);
  stay(stream, own);
}

/** Shares a context and a module of its own making, whose counter it has moved on. */
export function shareOwn() {
  const context = Device.get(0).createContext();
  const seen = DeviceBuffer.alloc(1, 'int32', { context });
  module.kernel('count_up').launch(one, seen);
  stay(seen);
  return { context: context.share(), module: module.share() };
}

/** Has a Worker of its own hold a buffer, with another between them that knows nothing of CUDA. */
export async function delegate(token) {
  const relay = (source) => `
    const { Worker, workerData, parentPort } = require('node:worker_threads');
    new Worker(${JSON.stringify(source)}, { eval: true, workerData }).on('message', (m) => parentPort.postMessage(m));`;
  const last = `
    const { workerData, parentPort } = require('node:worker_threads');
    import('${import.meta.url}').then((tasks) => tasks.holdEverything(workerData)).then(() => parentPort.postMessage(1));`;
  await once(new Worker(relay(last), { eval: true, workerData: token }), 'message');
}
