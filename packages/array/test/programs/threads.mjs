// What the tests' Workers do.

import { parentPort } from 'node:worker_threads';
import * as cu from '@cu/array';
import { Context, Stream } from '@cu/context';

/** Doubles a view in place, on a stream of its own, and waits for nothing. */
export function double(token) {
  const x = cu.NDArray.adopt(token);
  x.add(x, { out: x, stream: new Stream({ context: x.context, nonBlocking: true }) });
  return x.shape;
}

export function produce(token) {
  return cu
    .array([1, 2, 3], 'int16', { context: Context.adopt(token) })
    .flip()
    .transfer();
}

/** Stays alive with memory that it keeps for reuse. */
export function linger(token) {
  cu.empty(100, 'int8', { context: Context.adopt(token) }).dispose();
  parentPort.once('message', () => {});
}
