// Gives up what a Worker held when it was terminated. Its work may still be running, or may never end, so this thread
// takes the holds over, and neither blocks for that work nor stays alive for it.

import { cleanUp, inBackground, pause, runtime, singleton, unlessRefused, warn } from '@cu/base';
import { type Backend, backend, libcuda } from '@cu/driver';
import { chosenLocator, libcudaState } from '@cu/driver/internal';
import { Abortable } from './context/abortable.ts';
import { isIdle } from './context/all-streams.ts';
import type { ContextState } from './context/context-state.ts';
import { contextEntries, join, ledgerOf } from './context/contexts.ts';
import { hasLeftLog, numberWorkers, takeLogs } from './context/hold-log.ts';
import { releaseWhenIdle } from './context/idle.ts';
import { Allocation } from './memory/allocation.ts';
import { isMemory, poolMemoryKind } from './memory/kinds.ts';
import { isManagedBytes, releaseManagedBytes } from './memory/managed-bytes.ts';
import { Ledger } from './ownership/ledger.ts';
import type { LedgerEntry } from './ownership/ledger-entry.ts';
import { Access } from './stream/access.ts';
import { streamsOf } from './stream/context-streams.ts';
import type { Marker } from './stream/marker.ts';
import { isView, ViewShare } from './texture/texel-view.ts';
import { awaitEnd, ThreadEnds } from './thread-end.ts';

const pollMs = 20;

singleton('reaper', () => {
  const ends = runtime === 'Deno' ? new ThreadEnds() : undefined;
  numberWorkers((worker, number) => {
    const word = ends?.takeWord();
    const chosen = chosenLocator() && backend();
    worker.once('exit', () =>
      inBackground(reap, number, chosen, word).catch((error: Error) =>
        warn('CU_RECLAIM_FAILED', 'Cleaning up after a terminated Worker failed.', error.message),
      ),
    );
  });
  return true;
});

/** `chosen` is the backend that the Worker inherited, unless that was libcuda. */
async function reap(worker: number, chosen: Backend | undefined, word?: Int32Array): Promise<void> {
  if (word && !(await awaitEnd(word))) return;
  const ledger = chosen ? ledgerOf(chosen) : new Ledger(libcudaState);
  const entries = contextEntries(ledger).filter((entry) => hasLeftLog(ledger, entry, worker));
  if (entries.length === 0) return;
  const cu = chosen ?? libcuda();
  cleanUp([() => cu.cuInit(0)]);
  const contexts = entries.map((entry) => join(cu, entry)).filter((context) => context.retain());
  const holds = new Map(contexts.map((context) => [context, takeHolds(context, worker)]));
  if ([...holds.values()].some(({ size }) => size > 0)) {
    // Work in one context may use the memory of another, so all of them are waited for.
    let markers: Marker[] | undefined;
    const freePools = (): void => {
      markers = contexts.flatMap((context) => streamsOf(context).markAll());
      for (const marker of markers) if (!marker.isReached) marker.recordedEvent();
      for (const [context, held] of holds) freePoolMemory(context, held, markers);
    };
    cleanUp([() => unlessRefused(freePools, () => {})]);
    const checks = markers?.map((marker) => () => marker.query()) ?? contexts.map((context) => () => isIdle(context));
    while (!checks.every(isOver)) await pause(pollMs, { ref: false });
    releaseWhenIdle();
  }
  cleanUp(lastSteps(holds));
}

/** Returns the Worker's holds of resources. Those of the context are dropped, so the caller must have one of its own. */
function takeHolds(context: ContextState, worker: number): Set<LedgerEntry> {
  const { entries, contextHolds } = takeLogs(context, worker);
  for (let left = contextHolds; left > 0; left--) context.entry.release();
  // An abort blocks while a graph has any of the aborted work, so aborts come last.
  return new Set([...entries.filter(({ kind }) => !kind.abort), ...entries]);
}

/** A pool frees in a stream's order, so its memory need not wait. Other holders' work on it then follows the Worker's too. */
function freePoolMemory(context: ContextState, held: Set<LedgerEntry>, markers: readonly Marker[]): void {
  context.within(() => {
    const { entry: own, stream } = streamsOf(context).create({ blocking: false });
    try {
      for (const marker of markers) stream.waitFor(marker);
      for (const entry of [...held].filter((each) => each.is(poolMemoryKind))) {
        const allocation = allocationOf(context, entry);
        allocation.beforeKernel(stream, Access.Write, 0, allocation.byteLength);
        held.delete(entry);
        allocation.track().giveUp();
      }
    } finally {
      cleanUp([() => stream.close(), () => context.disown(own)]);
    }
  });
}

/** Work is over too if its context has ended or faulted. If the driver refuses to say, it is asked again later. */
function isOver(check: () => boolean): boolean {
  let answer = true;
  const ask = (): void => {
    answer = unlessRefused(check, () => false);
  };
  cleanUp([ask]);
  return answer;
}

function* lastSteps(holds: ReadonlyMap<ContextState, Set<LedgerEntry>>): Generator<() => void> {
  for (const [context, held] of holds) for (const entry of held) yield () => giveUp(context, entry);
  for (const context of holds.keys()) yield () => context.release();
}

function giveUp(context: ContextState, entry: LedgerEntry): void {
  const { abort, destroy, isDestroyedWhenIdle } = entry.kind;
  if (!entry.isLive) return;
  if (isManagedBytes(entry)) releaseManagedBytes(context.cu, entry);
  else if (isMemory(entry)) allocationOf(context, entry).track().giveUp();
  else {
    if (abort) context.withinSlow(() => new Abortable(context, entry).end());
    // A library may wait for the whole context to destroy its handle.
    context.enterAndDisown(entry, isDestroyedWhenIdle || typeof destroy === 'object');
  }
}

function allocationOf(context: ContextState, entry: LedgerEntry): Allocation {
  if (isView(entry)) return ViewShare.of(entry, context, 0, 0);
  return Object.assign(new Allocation(entry, context), { isShared: true });
}
