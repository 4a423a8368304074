import { blockUntil, cleanUp, now } from '@cu/base';
import type { StreamHandle } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import { destroyResource } from '../ownership/kind.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { thread } from '../ownership/thread.ts';
import { Abortable } from './abortable.ts';
import { synchronizeAll } from './all-streams.ts';
import { type ContextState, knownContexts, slowCallWeight } from './context-state.ts';
import { awaitDraining, beginDraining } from './draining.ts';
import { streamKind, wrappedStreamKind } from './kinds.ts';
import { stack } from './stack.ts';

/** A thread that is inside a driver call leaves it within microseconds, unless it was terminated there. */
const gracePeriodMs = 200;
const slowGracePeriodMs = 5000;
/** Threads note their calls without a memory barrier, so one that has just begun a call may not show at once. */
const settlingMs = 2;

type FindUsers = (context: ContextState) => ContextState[];

/** Each is called after the driver has destroyed a context. */
export const destructionListeners: ((context: ContextState) => void)[] = [];

/**
 * Waits for a context's work, gives back all that it owns, and lets the driver's context go. Its entry has just ended.
 * `usersOf` finds the contexts whose kernels may be using its memory.
 */
export function endContext(context: ContextState, usersOf: FindUsers): void {
  knownContexts.delete(context);
  const shares = [...thread.shares].filter((share) => share.context === context);
  for (const share of shares) share.forget();
  const outcome = { isDrained: false, aborts: 0 };
  context.outcome = outcome;
  try {
    cleanUp([() => cleanUp(steps(context, outcome, usersOf)), ...shares.map((share) => () => share.afterContextEnd())]);
  } finally {
    context.inFlight.endBefore(++context.clock);
    outcome.aborts = context.entry.load('aborts');
    context.entry.recycle();
  }
}

function* steps(context: ContextState, outcome: { isDrained: boolean }, usersOf: FindUsers): Generator<() => void> {
  const { cu, handle, pool, origin, ledger, entry } = context;
  const remaining = (): LedgerEntry[] => [...context.entries(), ...ledger.deferred(entry.identity)];
  let draining: LedgerEntry | undefined;
  yield () => {
    draining = beginDraining(context);
  };
  yield () => stack.dropEnded();

  let isCurrent = false;
  if (context.existsInDriver()) {
    yield () => {
      cu.cuCtxPushCurrent(handle);
      isCurrent = true;
    };
  }

  const isSound = !isCurrent || (yield* abortStuckWork(context));

  // Threads that are blocked on the context's work come out when it is done, and may have added entries meanwhile.
  const entries = remaining().filter((each) => !each.kind.isBookkeeping && each.remove());
  if (isCurrent) yield* waitForWork(context, entries);
  waitForThreads(context);
  cu[internals].finishAsyncCalls?.(handle);
  for (const peer of usersOf(context)) {
    // A launch there may have found this context live, and not have reached the driver yet.
    waitForThreads(peer, gracePeriodMs);
    yield () => synchronizeAll(peer);
  }
  const lateEntries = remaining().filter((each) => each.remove());
  if (isCurrent) {
    yield* waitForWork(context, lateEntries);
    yield () => {
      // It throws after a kernel fault, and then pending waits must not resolve.
      cu.cuStreamSynchronize(null);
      outcome.isDrained = isSound;
      context.askParts('onDrained');
    };
  }

  draining?.remove();
  awaitDraining(context);

  for (const owned of [...entries, ...lateEntries])
    yield () => (isCurrent ? destroyResource : owned.kind.afterContextLoss)?.(cu, owned);
  // A buffer that a terminated Worker was allocating or freeing has no entry, and keeps the pool from being destroyed.
  if (pool && isCurrent) yield () => cu.cuMemPoolTrimTo(pool, 0);
  if (pool) yield () => cu.cuMemPoolDestroy(pool);
  if (!isCurrent) return;

  yield () => cu.cuCtxPopCurrent();
  if (origin === 'created') yield () => cu.cuCtxDestroy(handle);
  if (origin === 'primary') yield () => cu.cuDevicePrimaryCtxRelease(context.ordinal);
  if (origin === 'created' || !context.existsInDriver())
    for (const tell of destructionListeners) yield () => tell(context);
}

/** Aborts the resources whose work might never finish. Returns whether all of that work had finished. */
function* abortStuckWork(context: ContextState): Generator<() => void, boolean> {
  const { cu } = context;
  const abortables = context.entries().flatMap((entry) => (entry.kind.abort ? [new Abortable(context, entry)] : []));
  if (abortables.length === 0) return true;
  waitForThreads(context);
  const streams = streamsOf(context.entries());
  const graceMs = Math.max(...abortables.map(({ description }) => description.graceMs));
  let isIdle = false;
  yield () => {
    isIdle = blockUntil(() => streams.every((stream) => cu.cuStreamQuery(stream)), graceMs);
  };
  const graphs = context.entries().filter((entry) => entry.kind.holdsRecordedWork && entry.remove());
  for (const graph of graphs) yield () => destroyResource(cu, graph);
  for (const abortable of abortables) yield () => abortable.end();
  return isIdle && abortables.every(({ cause }) => cause === 0);
}

function streamsOf(entries: readonly LedgerEntry[]): (StreamHandle | null)[] {
  const streams = entries.filter((entry) => entry.is(streamKind) || entry.is(wrappedStreamKind));
  return [null, ...streams.map(({ handle }) => handle as StreamHandle)];
}

function waitForWork({ cu }: ContextState, entries: readonly LedgerEntry[]): (() => void)[] {
  return streamsOf(entries).map((stream) => () => cu.cuStreamSynchronize(stream));
}

function waitForThreads(context: ContextState, slowMs = slowGracePeriodMs): void {
  const presences = context.otherPresences();
  if (presences.length === 0) return;
  const startedAt = now();
  const isInside = (calls: number): boolean =>
    calls > 0 && now() - startedAt < (calls >= slowCallWeight ? slowMs : gracePeriodMs);
  const nothing = new Int32Array(new SharedArrayBuffer(4));
  do Atomics.wait(nothing, 0, 0, settlingMs);
  while (presences.some((presence) => isInside(presence.load('calls'))));
}
