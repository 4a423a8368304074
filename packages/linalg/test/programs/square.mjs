// A Worker that posts the sum of the square of the matrix that it is given.

import { parentPort, workerData } from 'node:worker_threads';
import { NDArray, scope } from '@cu/array';
import { matmul } from '@cu/linalg';

scope(() => {
  const x = NDArray.adopt(workerData);
  parentPort.postMessage(matmul(x, x, { engine: 'library' }).sum().itemSync());
});
