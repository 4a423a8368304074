import { workerData } from 'node:worker_threads';
import { CopyBoard } from './copy-crew.ts';

new CopyBoard(workerData).serve();
