// Each thread has its own heap, so only that thread can find its garbage. One that has run out of memory therefore marks the
// others' rows of presence, and rings a bell in the ledger. An idle thread hears that in its event loop, and a busy one when
// it next makes something.

import { cleanUp, now, singleton, warn } from '@cu/base';
import { blockUntil } from './communicators.ts';
import { knownContexts } from './context-start.ts';
import type { ContextState } from './context-state.ts';
import { releaseWhenIdle } from './idle.ts';
import type { Ledger } from './ledger.ts';
import { collectAll } from './pacing.ts';
import { trim } from './pool.ts';
import { header, MemoryRequest, type Row } from './row.ts';
import { inBackground } from './thread.ts';

/** A thread that has not begun by then is busy, blocked or terminated. */
const maxSilenceMs = 1000;
const maxAnswerMs = 10_000;

const listening = singleton('memoryRequests', () => new WeakSet<Ledger>());

/** Has the other threads give back what they can in these contexts, and blocks until they have. False if there are none. */
export function askOtherThreads(contexts: readonly ContextState[]): boolean {
  const others = contexts.flatMap((context) =>
    context.rows('presence').filter(({ index }) => index !== context.presence.index),
  );
  const [first] = others;
  if (!first) return false;
  // One that has not answered an earlier request is not waited for again.
  const asked = others.filter((row) => row.moveRequest(MemoryRequest.None, MemoryRequest.Asked));
  ringBell(first.ledger);

  const startedAt = now();
  const isAwaited = ({ request }: Row): boolean =>
    request === MemoryRequest.Answering || (request === MemoryRequest.Asked && now() - startedAt < maxSilenceMs);
  const areAllDone = (): boolean => {
    // Another thread may be waiting here for this one.
    answerRequests();
    return !others.some((row) => (asked.includes(row) ? isAwaited(row) : row.request === MemoryRequest.Answering));
  };
  // One that was terminated as it answered must not hold up the next request too.
  if (!blockUntil(areAllDone, maxAnswerMs)) {
    for (const row of others) row.moveRequest(MemoryRequest.Answering, MemoryRequest.Asked);
  }
  return true;
}

/** Wakes the threads that use a ledger. Each answers its requests, and trims its pools once it is quiet. */
export function ringBell({ ints }: Ledger): void {
  Atomics.add(ints, header.bell, 1);
  Atomics.notify(ints, header.bell);
}

/** Collects garbage, and trims the pools for which another thread has asked. It never throws. */
export function answerRequests(): void {
  const wanted = knownContexts().filter(({ presence }) =>
    presence.moveRequest(MemoryRequest.Asked, MemoryRequest.Answering),
  );
  if (wanted.length === 0) return;
  try {
    cleanUp([collectAll, ...wanted.map((context) => () => trim(context))]);
  } catch (error) {
    warn('CU_RECLAIM_FAILED', 'Memory could not be given back for another thread.', (error as Error).message);
  }
  for (const { presence } of wanted) presence.moveRequest(MemoryRequest.Answering, MemoryRequest.None);
}

/** Has this thread's event loop listen for the bell. That keeps neither the thread nor the ledger alive. */
export function listenForRequests(ledger: Ledger): void {
  if (listening.has(ledger)) return;
  listening.add(ledger);
  const weak = new WeakRef(ledger);
  const rings = Atomics.load(ledger.ints, header.bell);
  inBackground(listen, weak, rings);
}

function listen(weak: WeakRef<Ledger>, rings: number): void {
  const ints = weak.deref()?.ints;
  if (ints) Promise.resolve(Atomics.waitAsync(ints, header.bell, rings).value).then(hear.bind(undefined, weak));
}

function hear(weak: WeakRef<Ledger>): void {
  const ints = weak.deref()?.ints;
  if (!ints) return;
  listen(weak, Atomics.load(ints, header.bell));
  answerRequests();
  releaseWhenIdle();
}
