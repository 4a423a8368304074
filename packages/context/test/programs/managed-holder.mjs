// Writes to managed memory, and reads it again after the main thread has destroyed its context.

import { once } from 'node:events';
import { parentPort, workerData } from 'node:worker_threads';
import { ManagedBuffer } from '@cu/context';

const managed = ManagedBuffer.adopt(workerData);
managed.array[0]++;
parentPort.postMessage('written');

await once(parentPort, 'message');
const seen = { last: managed.array.at(-1), disposed: managed.disposed };
managed.dispose();
parentPort.postMessage({ ...seen, lengthAfter: managed.array.length });
