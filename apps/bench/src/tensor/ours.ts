// Our server. peers/tensor.py is the peers'.

import { createInterface } from 'node:readline';
import type * as cu from '@cu/array';
import { CudaEvent, Device, Graph } from '@cu/context';
import { lastEngine } from '@cu/linalg';
import { checksums, sampleElements } from '../cases/checksum.ts';
import { type TensorCase, tensorCases } from './cases.ts';
import type { Reply, Request, TensorJob } from './protocol.ts';

/** Enqueues some calls, and returns the last one's result, which lasts until the batch runs again. */
type Batch = () => cu.NDArray;

const job: TensorJob = JSON.parse(process.argv.at(-1) as string);
const context = Device.get(0).primaryContext();
const kept = new Map<string, unknown>();

function once<T>(key: string, make: () => T): T {
  if (!kept.has(key)) kept.set(key, make());
  return kept.get(key) as T;
}

function batchOf(call: () => cu.NDArray, calls: number): Batch {
  let last: cu.NDArray | undefined;
  const callAll = (): cu.NDArray => {
    for (let i = 0; i < calls; i++) {
      last?.dispose();
      last = call();
    }
    return last as cu.NDArray;
  };
  if (job.eager) return callAll;
  const graph = Graph.capture(callAll);
  return () => {
    graph.launch();
    return graph.result;
  };
}

function microsecondsOf(batch: Batch, batches: number): number {
  using start = new CudaEvent();
  using end = new CudaEvent();
  batch();
  start.record();
  for (let i = 0; i < batches; i++) batch();
  end.record();
  context.synchronize();
  return 1000 * start.elapsedMs(end);
}

function answer(request: Request): Omit<Reply, 'name'> {
  const { name, who } = request;
  const each = tensorCases.find((each) => each.name === name) as TensorCase;
  const inputs = once(name, () => each.makeInputs(job.scale));
  const call = () => each.runOn(who === 'cu' ? 'kernels' : 'library', inputs);
  once(`${name}, ${who}`, () => call().dispose());
  if (request.action === 'prepare') {
    if (who === 'cu') return {};
    each.runOn(undefined, inputs).dispose();
    return { note: `by default on \`'${lastEngine()}'\`` };
  }

  const { calls } = request;
  const batch = once(`${name}, ${who}, ${calls}`, () => batchOf(call, calls));
  if (request.action === 'time') {
    return { samples: { time: [microsecondsOf(batch, request.batches) / (request.batches * calls)] } };
  }
  // An element that the kernel fails to write would otherwise keep the right value of another contender or call.
  batch().fill(-9999);
  const result = batch();
  return { samples: { checksums: checksums([result]), elements: sampleElements(result, job.elements) } };
}

function isBroken(): boolean {
  try {
    context.synchronize();
    return false;
  } catch {
    return true;
  }
}

const print = (reply: Reply): void => console.log(JSON.stringify(reply));

await context.run(async () => {
  print({ name: 'cu' });
  for await (const line of createInterface(process.stdin)) {
    const request: Request = JSON.parse(line);
    try {
      const reply = answer(request);
      context.synchronize();
      print({ name: request.name, ...reply });
    } catch (error) {
      print({ name: request.name, error: String(error), isFatal: isBroken() });
    }
  }
});
context.destroy();
