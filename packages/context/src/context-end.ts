import { cleanUp, now } from '@cu/base';
import type { DeviceHandle, StreamHandle } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import { synchronizeAll } from './all-streams.ts';
import { blockUntil, endCommunicator } from './communicators.ts';
import { join } from './context-start.ts';
import { type ContextState, slowCallWeight } from './context-state.ts';
import { awaitDraining, beginDraining, endDraining } from './draining.ts';
import { letGoOfAll } from './keeper.ts';
import { releaseInDriver, releaseRemains } from './releases.ts';
import type { Row } from './row.ts';
import { dropEnded } from './stack.ts';
import { thread } from './thread.ts';

/** A thread that is inside a driver call leaves it within microseconds, unless it was terminated there. */
const gracePeriodMs = 200;
const slowGracePeriodMs = 5000;
/** Threads note their calls without a memory barrier, so one that has just begun a call may not show at once. */
const settlingMs = 2;
/** How long collectives get to finish, since the ranks that they wait for may never come. */
export const collectivesGraceMs = 2000;

/** Stops holding a context, and ends it if no holder is left. */
export function releaseContext(context: ContextState): void {
  if (context.row.release()) endContext(context);
}

/** Waits for a context's work, gives back all that it owns, and lets the driver's context go. Its row has just ended. */
export function endContext(context: ContextState): void {
  thread.contexts.delete(context);
  const shares = [...thread.shares].filter((share) => share.context === context);
  for (const share of shares) share.forget();
  try {
    cleanUp([() => cleanUp(steps(context)), ...shares.map((share) => () => share.afterContextEnd())]);
  } finally {
    context.finalCounter = context.row.counter;
    context.row.recycle();
  }
}

function* steps(context: ContextState): Generator<() => void> {
  const { cu, handle, pool, row } = context;
  let draining: Row | undefined;
  yield () => {
    draining = beginDraining(context);
  };
  yield dropEnded;

  let isCurrent = false;
  if (context.existsInDriver()) {
    yield () => {
      cu.cuCtxPushCurrent(handle);
      isCurrent = true;
    };
  }

  const isSound = !isCurrent || (yield* abortCommunicators(context));

  // Threads that are blocked on the context's work come out when it is done, and may have added rows meanwhile.
  const rows = seizeRows(context.rows().filter(({ kind }) => kind !== 'presence' && kind !== 'memoryAccount'));
  if (isCurrent) yield* waitForWork(context, rows);
  waitForThreads(context);
  cu[internals].finishAsyncCalls?.(handle);
  for (const peer of peersOf(context)) {
    // A launch there may have found this context live, and not have reached the driver yet.
    waitForThreads(peer, gracePeriodMs);
    yield () => synchronizeAll(peer);
  }
  const lateRows = seizeRows(context.rows());
  if (isCurrent) {
    yield* waitForWork(context, lateRows);
    yield () => {
      // It throws after a kernel fault, and then pending waits must not resolve.
      cu.cuStreamSynchronize(null);
      context.isDrained = isSound;
    };
  }

  endDraining(draining);
  awaitDraining(context);

  for (const owned of [...rows, ...lateRows]) yield () => (isCurrent ? releaseInDriver : releaseRemains)(cu, owned);
  // A buffer that a terminated Worker was allocating or freeing has no row, and keeps the pool from being destroyed.
  if (pool && isCurrent) yield () => cu.cuMemPoolTrimTo(pool, 0);
  if (pool) yield () => cu.cuMemPoolDestroy(pool);
  if (!isCurrent) return;

  yield () => cu.cuCtxPopCurrent();
  if (row.kind === 'createdContext') yield () => cu.cuCtxDestroy(handle);
  if (row.kind === 'primaryContext') yield () => cu.cuDevicePrimaryCtxRelease(row.device as DeviceHandle);
  if (row.kind === 'createdContext' || !context.existsInDriver()) yield () => letGoOfAll(context);
}

/** Returns whether all their collectives had finished. */
function* abortCommunicators(context: ContextState): Generator<() => void, boolean> {
  const { cu } = context;
  const communicators = context.rows('communicator');
  if (communicators.length === 0) return true;
  waitForThreads(context);
  const streams = streamsOf(context.rows());
  let isIdle = false;
  yield () => {
    isIdle = blockUntil(() => streams.every((stream) => cu.cuStreamQuery(stream)), collectivesGraceMs);
  };
  // NCCL does not let go of a communicator while a graph has any of its work.
  for (const graph of seizeRows(context.rows('graph', 'graphExec'))) yield () => releaseInDriver(cu, graph);
  for (const communicator of communicators) yield () => endCommunicator(context, communicator, 'ncclCommAbort');
  return isIdle && communicators.every(({ link }) => link === 0);
}

function seizeRows(live: readonly Row[]): Row[] {
  const rows = live.filter((row) => row.seize());
  for (const row of rows) row.recycle();
  return rows;
}

/** The contexts whose kernels may be using this one's memory. */
function peersOf({ cu, id, ledger }: ContextState): ContextState[] {
  const hasGrant = ({ identity }: Row): boolean =>
    ledger.rows(identity, 'peerGrant', 'visit').some(({ key }) => key === id);
  return ledger
    .rows(0)
    .filter(hasGrant)
    .map((row) => join(cu, row));
}

function streamsOf(rows: readonly Row[]): (StreamHandle | null)[] {
  const streams = rows.filter(({ kind }) => kind === 'stream' || kind === 'wrappedStream');
  return [null, ...streams.map(({ handle }) => handle as StreamHandle)];
}

function waitForWork({ cu }: ContextState, rows: readonly Row[]): (() => void)[] {
  return streamsOf(rows).map((stream) => () => cu.cuStreamSynchronize(stream));
}

function waitForThreads(context: ContextState, slowMs = slowGracePeriodMs): void {
  const presences = context.rows('presence').filter(({ index }) => index !== context.presence.index);
  if (presences.length === 0) return;
  const startedAt = now();
  const isInside = ({ counter }: Row): boolean =>
    counter > 0 && now() - startedAt < (counter >= slowCallWeight ? slowMs : gracePeriodMs);
  const nothing = new Int32Array(new SharedArrayBuffer(4));
  do Atomics.wait(nothing, 0, 0, settlingMs);
  while (presences.some(isInside));
}
