// Gives up what a Worker held when it was terminated. Its work may still be running, or may never end, so this thread
// takes the holds over, and neither blocks for that work nor stays alive for it.

import { cleanUp, inBackground, pause, singleton, warn } from '@cu/base';
import { type Backend, backend, libcuda } from '@cu/driver';
import { chosenLocator, libcudaState } from '@cu/driver/internal';
import { Abortable } from './context/abortable.ts';
import type { ContextState } from './context/context-state.ts';
import { contextEntries, join, ledgerOf } from './context/contexts.ts';
import { hasLeftLog, numberWorkers, takeLogs } from './context/hold-log.ts';
import { releaseWhenIdle } from './context/idle.ts';
import { Resource } from './context/resource.ts';
import { Allocation } from './memory/allocation.ts';
import { isMemory, poolMemoryKind } from './memory/kinds.ts';
import { isManagedBytes, releaseManagedBytes } from './memory/managed-bytes.ts';
import { Ledger } from './ownership/ledger.ts';
import type { LedgerEntry } from './ownership/ledger-entry.ts';
import { Access } from './stream/access.ts';
import { streamsOf } from './stream/context-streams.ts';
import type { StreamState } from './stream/stream-state.ts';
import { isView, ViewShare } from './texture/texel-view.ts';

const pollMs = 20;

singleton('reaper', () => {
  numberWorkers((worker, number) => {
    const chosen = chosenLocator() && backend();
    worker.once('exit', () => reap(number, chosen));
  });
  return true;
});

/** `chosen` is the backend that the Worker inherited, unless that was libcuda. */
function reap(worker: number, chosen: Backend | undefined): void {
  const ledger = chosen ? ledgerOf(chosen) : new Ledger(libcudaState);
  for (const entry of contextEntries(ledger).filter((each) => hasLeftLog(ledger, each, worker))) {
    inBackground(async () => {
      const cu = chosen ?? libcuda();
      cleanUp([() => cu.cuInit(0)]);
      await reapIn(join(cu, entry), worker);
    }).catch((error: Error) =>
      warn('CU_RECLAIM_FAILED', 'Cleaning up after a terminated Worker failed.', error.message),
    );
  }
}

async function reapIn(context: ContextState, worker: number): Promise<void> {
  if (!context.retain()) return;
  const { entries, contextHolds } = takeLogs(context, worker);
  for (let left = contextHolds; left > 0; left--) context.entry.release();
  const shares = entries.map((entry) => takeOver(context, entry).track());
  // An abort blocks while a graph has any of the aborted work, so aborts come last.
  shares.sort((a, b) => Number(Boolean(a.entry.kind.abort)) - Number(Boolean(b.entry.kind.abort)));
  let waiter: Waiter | undefined;
  const begin = (): void => {
    waiter = context.within(() => new Waiter(context));
    // The pool frees in a stream's order, and the other holders' work then comes after the Worker's too.
    for (const share of shares) if (share.entry.is(poolMemoryKind)) freeBehind(waiter.stream, share as Allocation);
  };
  try {
    if (shares.length > 0) cleanUp([begin]);
    while (waiter?.isWaiting) await pause(pollMs, { ref: false });
  } finally {
    cleanUp([...shares.map((share) => () => share.giveUp()), () => waiter?.giveUp(), () => context.release()]);
    if (shares.length > 0) releaseWhenIdle();
  }
}

function takeOver(context: ContextState, entry: LedgerEntry): Resource {
  if (isManagedBytes(entry)) return new LeftoverView(entry, context);
  if (isView(entry)) return ViewShare.of(entry, context, 0, 0);
  return isMemory(entry)
    ? Object.assign(new Allocation(entry, context), { isShared: true })
    : new Leftover(entry, context);
}

function freeBehind(stream: StreamState, allocation: Allocation): void {
  allocation.beforeKernel(stream, Access.Write, 0, allocation.byteLength);
  allocation.giveUp();
}

/** A stream that waits for all the work that a context has been given so far. */
class Waiter extends Resource {
  readonly stream: StreamState;

  constructor(context: ContextState) {
    const streams = streamsOf(context);
    const markers = streams.markAll();
    const { entry, stream } = streams.create({ blocking: false });
    super(entry, context);
    this.stream = stream;
    this.track();
    for (const marker of markers) stream.waitFor(marker);
  }

  describe(): string {
    return 'The stream';
  }

  /** False too once the context has ended or faulted. */
  get isWaiting(): boolean {
    let isWaiting = false;
    cleanUp([
      () => {
        isWaiting = !this.stream.isIdle();
      },
    ]);
    return isWaiting;
  }

  protected override free(): void {
    cleanUp([() => this.stream.close(), () => super.free()]);
  }
}

/** A hold of anything but memory that streams work on. */
class Leftover extends Resource {
  describe(): string {
    return `The ${this.entry.kind.name}`;
  }

  protected override free(): void {
    const { context, entry } = this;
    const { abort, destroy, isDestroyedWhenIdle } = entry.kind;
    if (abort) context.withinSlow(() => new Abortable(context, entry).end());
    // A library may wait for the whole context to destroy its handle.
    context.within(() => context.disown(entry, isDestroyedWhenIdle || typeof destroy === 'object'));
  }
}

/** The hold that a Worker's typed array had of managed memory. It does not end with the context. */
class LeftoverView extends Leftover {
  override afterContextEnd(): void {
    this.free();
  }

  protected override free(): void {
    releaseManagedBytes(this.context.cu, this.entry);
  }
}
