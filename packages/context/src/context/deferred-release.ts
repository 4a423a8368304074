// Unregistering host memory and unloading a module wait for every running kernel, and hold up all threads' launches
// meanwhile. And the driver cannot destroy arrays, textures or surfaces in a stream's order. So the release of such
// resources is deferred: they stay in the ledger until some thread finds the context idle.

import { cleanUp } from '@cu/base';
import { destroyResource } from '../ownership/kind.ts';
import { EntryState, type LedgerEntry } from '../ownership/ledger-entry.ts';
import { isIdle, synchronizeAll } from './all-streams.ts';
import type { ContextState } from './context-state.ts';
import { awaitDraining, isAnyDraining } from './draining.ts';

// Past these, a context that is never idle is waited for, so that what is deferred stays bounded.
const maxDeferredBytes = 256 << 20;
const maxDeferredCount = 256;

/** One thread's access to the deferred releases of a context. */
export class DeferredReleases {
  /** Whether any was still waiting when this thread last looked. */
  areWaiting = false;
  readonly #context: ContextState;

  constructor(context: ContextState) {
    this.#context = context;
  }

  /** Defers the release of a resource whose last holder has gone. Call it within the context. */
  add(entry: LedgerEntry<string>): void {
    const fields = Object.fromEntries(entry.kind.fields.map((field) => [field, entry.get(field)]));
    this.#context.own(entry.kind, entry.handle, fields, EntryState.Deferred);
    this.releaseIfIdle();
  }

  /** Destroys the deferred resources, if the context is idle. */
  releaseIfIdle(): void {
    cleanUp([() => this.#context.within(() => this.#release({ mayWait: false }))]);
  }

  /** As `releaseIfIdle`, before more is made that may be deferred. It waits for the context if too much has piled up. */
  releaseBeforeGrowth(): void {
    this.#context.within(() => this.#release({ mayWait: true }));
  }

  /** If `isNeeded` accepts any deferred entry, waits for the context and destroys them all. */
  releaseNow(isNeeded: (entry: LedgerEntry) => boolean): void {
    if (!this.#entries().some(isNeeded)) return;
    synchronizeAll(this.#context);
    this.releaseIfIdle();
  }

  #entries(): LedgerEntry[] {
    return this.#context.ledger.deferred(this.#context.entry.identity);
  }

  #release({ mayWait }: { mayWait: boolean }): void {
    const context = this.#context;
    const entries = this.#entries();
    this.areWaiting = entries.length > 0;
    if (entries.length === 0) return;

    const bytes = entries.reduce((sum, { byteLength }) => sum + byteLength, 0);
    if (mayWait && (bytes > maxDeferredBytes || entries.length > maxDeferredCount)) {
      synchronizeAll(context);
      awaitDraining(context);
    } else if (!isIdle(context) || isAnyDraining(context)) {
      return;
    }

    this.areWaiting = false;
    for (const entry of entries) if (entry.remove()) destroyResource(context.cu, entry);
  }
}
