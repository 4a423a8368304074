// The service thread's entry. It loads the rest only once it can tell a waiting thread that loading failed.

import { workerData } from 'node:worker_threads';
import { Lifeline, type ServiceAddress } from './transport/lifeline.ts';

const lifeline = new Lifeline(workerData as ServiceAddress);
lifeline.claim();
process.on('uncaughtException', (error) => {
  lifeline.end(`Its service thread crashed: ${error?.stack ?? error}`);
  process.exit(1);
});
import('./transport/host.ts').then(
  ({ Host }) => new Host(lifeline).serve(),
  (error) => lifeline.end(`Its service thread failed to start: ${error}`),
);
