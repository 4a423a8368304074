// One rank of a job, as a Worker or as a process. It joins by the launcher's variables, or by ID, plays the part that PART
// names, and reports in a line of JSON.

import assert from 'node:assert/strict';
import { isMainThread, parentPort } from 'node:worker_threads';
import * as cu from '@cu/array';
import { Device, Graph } from '@cu/context';
import { Communicator } from '@cu/nccl';
import { exercise, exerciseOrder } from './exercise.mjs';

const { ID, PART, RANK, WORLD_SIZE, LOCAL_RANK, JOIN_MS = 60_000, STALL_MS = 1000 } = process.env;
const report = (message) => (isMainThread ? console.log(JSON.stringify(message)) : parentPort.postMessage(message));
// NCCL takes two ranks on one GPU only if they seem to be on two machines.
process.env.NCCL_HOSTID = `rank-${RANK}`;

/** Sums until that fails, checking each result. */
async function sumForEver(comm, read, captures = false) {
  const x = cu.empty(16, 'int32', { context: comm.context });
  const step = () => comm.allReduce(x.fill(1));
  const graph = captures && Graph.capture(step, { context: comm.context });
  for (let round = 0; ; round++) {
    if (graph) graph.launch();
    else step();
    if ((await read(x)).some((sum) => sum !== comm.size)) throw new Error(`A wrong sum was read in round ${round}.`);
    if (round !== 2) continue;
    comm.timeoutMs = Number(STALL_MS);
    report({ running: true });
  }
}

const parts = {
  async exercise(comm) {
    await exercise([comm]);
    await exerciseOrder(comm);
  },
  async 'exercise hard'(comm) {
    const dtypes = ['int8', 'uint8', 'int32', 'uint32', 'int64', 'uint64', 'float16', 'bfloat16', 'float32', 'float64'];
    await exercise([comm], { dtypes });
    await exercise([comm], { length: 1 << 17 });
    await exerciseOrder(comm);
  },
  await: (comm) => sumForEver(comm, (x) => x.data()),
  block: (comm) => sumForEver(comm, (x) => x.dataSync()),
  replay: (comm) => sumForEver(comm, (x) => x.dataSync(), true),
  /** Stays, and calls nothing. */
  stall: () => new Promise(() => setInterval(() => {}, 1000)),
  /** Ends its context under a graph whose collective no other rank will answer. */
  destroy(comm) {
    const x = cu.ones(4, 'float32', { context: comm.context });
    Graph.capture(() => comm.allReduce(x), { context: comm.context }).launch();
    const reading = x.data();
    comm.context.destroy();
    return reading;
  },
  /** Aborts such a collective, and goes on alone in the same context. */
  async recover(comm) {
    const { context } = comm;
    // A holder of its own, or the context would end with the communicator.
    context.device.primaryContext();
    const reading = comm.allReduce(cu.ones(4, 'float32', { context })).data();
    comm.abort();
    await assert.rejects(reading, { code: 'CU_NCCL_ABORTED' });
    comm.dispose();
    const [alone] = await Communicator.forDevices([context.device]);
    await exerciseOrder(alone);
  },
  /** Ends with a collective that no other rank will answer. */
  leave(comm) {
    comm.allReduce(cu.ones(4, 'float32', { context: comm.context }));
    process.exit();
  },
};

let comm;
try {
  const timeoutMs = Number(JOIN_MS);
  const [rank, size] = [Number(RANK), Number(WORLD_SIZE)];
  comm = await (ID
    ? Communicator.join(ID, { rank, size, timeoutMs, context: Device.get(Number(LOCAL_RANK)).primaryContext() })
    : Communicator.fromEnvironment({ timeoutMs }));
  const outcome = { rank: comm.rank, size: comm.size, device: comm.context.device.ordinal };
  await parts[PART](comm);
  comm.dispose();
  report(outcome);
} catch (error) {
  comm?.dispose();
  report({ code: error.code, message: error.message });
}
