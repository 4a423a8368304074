// Each thread has its own heap, so only that thread can find its garbage. One that has run out of memory therefore leaves a
// request in the other threads' presence entries, and wakes them through the ledger's header. An idle thread answers from its
// event loop, and a busy one when it next makes something.

import { blockUntil, cleanUp, inBackground, now, singleton, warn } from '@cu/base';
import type { Ledger } from '../ownership/ledger.ts';
import { header } from '../ownership/ledger-entry.ts';
import { collectAll } from '../ownership/pacing.ts';
import { ContextState } from './context-state.ts';
import { releaseWhenIdle } from './idle.ts';
import { trim } from './trim.ts';

/** How far a thread has got with another thread's request. */
enum Request {
  None,
  Asked,
  Answering,
}

type Presence = ContextState['presence'];

/** A thread that has not begun by then is busy, blocked or terminated. */
const maxSilenceMs = 1000;
const maxAnswerMs = 10_000;

const listening = singleton('memoryRequests', () => new WeakSet<Ledger>());

const requestOf = (presence: Presence): Request => (presence.isLive ? presence.load('memoryRequest') : Request.None);
const advance = (presence: Presence, from: Request, to: Request): boolean =>
  presence.isLive && presence.replace('memoryRequest', from, to);

/** Whether another thread wants this one's unused memory in a context. */
export function isAsked({ presence }: ContextState): boolean {
  return requestOf(presence) === Request.Asked;
}

/** Has the other threads give back what they can in these contexts, and blocks until they have. False if there are none. */
export function askOtherThreads(contexts: readonly ContextState[]): boolean {
  const others = contexts.flatMap((context) => context.otherPresences());
  const [first] = others;
  if (!first) return false;
  // One that has not answered an earlier request is not waited for again.
  const asked = others.filter((presence) => advance(presence, Request.None, Request.Asked));
  wakeThreads(first.ledger);

  const startedAt = now();
  const isAwaited = (presence: Presence): boolean => {
    const request = requestOf(presence);
    if (request === Request.Asked) return asked.includes(presence) && now() - startedAt < maxSilenceMs;
    return request === Request.Answering;
  };
  const areAllDone = (): boolean => {
    // Another thread may be waiting here for this one.
    answerRequests();
    return !others.some(isAwaited);
  };
  // One that was terminated as it answered must not hold up the next request too.
  if (!blockUntil(areAllDone, maxAnswerMs))
    for (const presence of others) advance(presence, Request.Answering, Request.Asked);
  return true;
}

/** Wakes the threads that use a ledger. Each answers its requests, and trims its pools once it is quiet. */
export function wakeThreads({ ints }: Ledger): void {
  Atomics.add(ints, header.memoryRequests, 1);
  Atomics.notify(ints, header.memoryRequests);
}

/** Collects garbage, and trims the pools for which another thread has asked. It never throws. */
export function answerRequests(): void {
  const wanted = ContextState.live().filter(({ presence }) => advance(presence, Request.Asked, Request.Answering));
  if (wanted.length === 0) return;
  try {
    cleanUp([collectAll, ...wanted.map((context) => () => trim(context))]);
  } catch (error) {
    warn('CU_RECLAIM_FAILED', 'Memory could not be given back for another thread.', (error as Error).message);
  }
  for (const { presence } of wanted) advance(presence, Request.Answering, Request.None);
}

/** Has this thread's event loop notice `wakeThreads`. That keeps neither the thread nor the ledger alive. */
export function listenForRequests(ledger: Ledger): void {
  if (listening.has(ledger)) return;
  listening.add(ledger);
  inBackground(listen, new WeakRef(ledger), Atomics.load(ledger.ints, header.memoryRequests));
}

function listen(weak: WeakRef<Ledger>, count: number): void {
  const ints = weak.deref()?.ints;
  if (ints)
    Promise.resolve(Atomics.waitAsync(ints, header.memoryRequests, count).value).then(onWake.bind(undefined, weak));
}

function onWake(weak: WeakRef<Ledger>): void {
  const ints = weak.deref()?.ints;
  if (!ints) return;
  listen(weak, Atomics.load(ints, header.memoryRequests));
  answerRequests();
  releaseWhenIdle();
}
