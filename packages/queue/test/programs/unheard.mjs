// Fails queues in ways that the program does and does not hear of, and prints each unhandled rejection as it comes.

import '@cu/context/autoinit';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Queue } from '@cu/queue';

setFlagsFromString('--expose-gc');
const collect = runInNewContext('gc');
const raised = [];
process.on('unhandledRejection', ({ code, message }) => {
  raised.push(message);
  console.log(code ?? message);
});

const ignore = () => {};
const failWith = (name) => () => {
  throw new Error(name);
};
globalThis.kept = [];
const keptQueue = (options) => kept[kept.push(new Queue(options)) - 1];
async function turns() {
  for (let i = 0; i < 20; i++) await nextTurn();
}

// These are heard of, however late, or were asked for.
await keptQueue().host(failWith('awaited')).catch(ignore);
const [ready, late, first, second] = Array.from({ length: 4 }, () => keptQueue());
ready.submit(failWith('ready'));
await ready.ready().catch(ignore);
late.submit(failWith('late'));
const controller = new AbortController();
keptQueue({ signal: controller.signal }).host(ignore);
keptQueue().host(ignore, { signal: controller.signal });
controller.abort();
first.submit(failWith('heard at its source'));
keptQueue().waitFor(first.mark());
const source = new Queue();
source.submit(failWith('heard through a waiter'));
second.host(turns);
second.waitFor(source.mark());
source.dispose();
await turns();
await Promise.allSettled([late.done(), first.done(), second.done()]);

// These are raised while the program runs.
const disposed = new Queue();
disposed.submit(failWith('disposed'));
disposed.submit(ignore);
disposed.done();
disposed.dispose();
await turns();
const disposedEarly = new Queue();
disposedEarly.host(failWith('after disposal'));
disposedEarly.dispose();
while (!raised.includes('after disposal')) await nextTurn();
(() => void new Queue().submit(failWith('collected')))();
for (let i = 0; i < 100 && !raised.includes('collected'); i++) {
  await nextTurn();
  collect();
}

// These could be awaited until the program ends.
const [waitedFor, shared, step, aborted, impatient] = Array.from({ length: 5 }, () => keptQueue({ highWaterMark: 1 }));
waitedFor.submit(failWith('two waiters'));
for (const waiter of [keptQueue(), keptQueue()]) waiter.waitFor(waitedFor.mark());
shared.submit(failWith('shared point'));
shared.mark().share();
step.submit(() => nextTurn().then(failWith('done not awaited')));
step.done();
await turns();
aborted.submit(() => nextTurn().then(failWith('ahead of an abort')));
aborted.submit(ignore, { signal: AbortSignal.abort() });
await turns();
const patience = new AbortController();
impatient.host(() => turns().then(failWith('ready given up')));
const givenUp = impatient.ready({ signal: patience.signal }).catch(ignore);
patience.abort();
await givenUp;
const deadlocked = keptQueue();
deadlocked.host(() => deadlocked.done());
console.log('end');
