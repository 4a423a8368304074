// What Workers do in the tests of graphs.

import { parentPort } from 'node:worker_threads';
import { Context, CudaEvent, DeviceBuffer, Graph, PinnedBuffer, Stream } from '@cu/context';
import { Module } from '@cu/module';

/** Once `step` is 1, does all that would break a capture on a program's stream; then sets it to 2. */
export async function disturb({ step, ...tokens }) {
  const context = Context.adopt(tokens.context);
  const stream = Stream.adopt(tokens.stream);
  parentPort.postMessage('ready');
  Atomics.wait(step, 0, 0);
  try {
    const values = DeviceBuffer.zeros(1, 'int32', { context }).fill(7, { stream });
    const module = Module.fromFile(new URL(tokens.ptx));
    module.kernel('add').launch({ threads: 1 }, values, values, 1, 1);
    context.synchronize();
    await context.done();
    stream.synchronize();
    module.dispose();
    PinnedBuffer.alloc(1, 'int32', { context }).dispose();
    context.trim();
    step[1] = values.dataSync()[0];
  } finally {
    Atomics.store(step, 0, 2);
    Atomics.notify(step, 0);
  }
}

/** Stays inside a capture that has forked until `step` is 1, and returns the code of the capture's error. */
export function stopInside({ context, step }) {
  const fn = () => {
    const stream = new Stream();
    stream.waitFor(new CudaEvent().record());
    DeviceBuffer.zeros(1, 'int32', { stream });
    parentPort.postMessage('inside');
    Atomics.wait(step, 0, 0);
  };
  try {
    Graph.capture(fn, { context: Context.adopt(context) });
  } catch ({ code }) {
    return code;
  }
}

/** Launches a graph twice, and leaves everything to the end of the thread. */
export function replay(tokens) {
  const values = DeviceBuffer.adopt(tokens.values);
  const add = Module.adopt(tokens.module).kernel('add');
  const graph = Graph.capture(
    () => {
      add.launch({ threads: 1 }, values, values.copyTo(values.context), 1, 1);
    },
    { context: values.context },
  );
  graph.launch();
  graph.launch();
}
