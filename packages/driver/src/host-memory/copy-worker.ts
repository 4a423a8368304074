import { workerData } from 'node:worker_threads';
import { CopyPool } from './copy-pool.ts';

new CopyPool(workerData).serve();
