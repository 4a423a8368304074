// Which item waits for which, among the queues of one thread. A point exists before any wait for it, so only a host
// function can close a cycle.

import { AsyncLocalStorage } from 'node:async_hooks';
import { type CudaError, cudaError } from '@cu/base';
import type { Item } from './item.ts';
import type { Scheduler } from './scheduler.ts';

/** The item whose function started the current task. */
const tasks = new AsyncLocalStorage<Item>();

/** Calls the host function of `item`. Its tasks count as that item's until its result settles. */
export async function callAsHost<T>(item: Item, fn: () => T): Promise<Awaited<T>> {
  item.isHosting = true;
  try {
    const result = tasks.run(item, fn);
    if (typeof (result as Partial<PromiseLike<T>> | undefined)?.then !== 'function') return result as Awaited<T>;
    return await tasks.run(item, async () => await result);
  } finally {
    item.isHosting = false;
  }
}

/** Calls the function of a `submit`. The tasks that it starts count as that item's. */
export function callAsStep<T>(item: Item, fn: () => T): T {
  return tasks.run(item, fn);
}

/** Whether the current task belongs to a `submit` of `scheduler` whose promise has not settled. */
export function isInStepOf(scheduler: Scheduler): boolean {
  const item = tasks.getStore();
  return item?.scheduler === scheduler && item.kind === 'step' && !item.outcome;
}

/** The host function that the current task belongs to, unless that has ended. */
export function currentHost(): Item | undefined {
  const item = tasks.getStore();
  return item?.isHosting && !item.outcome ? item : undefined;
}

/** Notes that `waiter` cannot end before `awaited` has. */
export function noteWait(waiter: Item, awaited: Item): void {
  const { waits } = waiter.scheduler;
  const all = waits.get(waiter) ?? new Set();
  // A host function that lasts may wait for any number of items, one after another.
  for (const earlier of all) {
    if (!earlier.outcome) break;
    all.delete(earlier);
  }
  waits.set(waiter, all.add(awaited));
}

/** Notes that the current task waits for `awaited`, or returns the error if that wait could never end. */
export function beginWait(awaited: Item): CudaError | undefined {
  const host = currentHost();
  if (!host || awaited.outcome) return undefined;
  if (!isHeldUpBy(awaited, host)) {
    noteWait(host, awaited);
    return undefined;
  }
  const what = awaited.scheduler === host.scheduler ? 'its own queue' : 'another queue, which waits for this one';
  return cudaError(
    'CU_DEADLOCK',
    `A host function waits for ${what}, and so for its own end.`,
    'Work that came before it is already done, and what it launches itself is covered by `await queue.stream.done()`.',
    'Put what must follow a later item into another queue.host(fn).',
  );
}

function isHeldUpBy(awaited: Item, host: Item): boolean {
  const needed = new Set([awaited]);
  for (const { scheduler, position, outcome } of needed) {
    if (outcome) continue;
    if (scheduler === host.scheduler && position >= host.position) return true;
    for (const [waiter, others] of scheduler.waits) {
      if (waiter.position <= position) for (const other of others) needed.add(other);
    }
  }
  return false;
}
