// A Worker that joins as rank 1 of two behind the package's back, posts its communicator, and calls nothing.

import { parentPort, workerData } from 'node:worker_threads';
import { backend } from '@cu/driver';
import { ncclConfig } from '@cu/driver/internal';

const { id, context } = workerData;
const cu = backend();
cu.cuCtxPushCurrent(context);
const comm = cu.library('nccl').ncclCommInitRankConfig(2, id.slice(-256), 1, ncclConfig({ blocking: false }));
parentPort.on('message', () => {}).postMessage(comm);
