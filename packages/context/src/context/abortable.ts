// Some work can wait on the device for ever, as a collective does for other ranks. A context cannot end until such work
// has been aborted. And after an abort its stream goes on as if the work had succeeded, so the host's waits must be told.

import { blockUntil, type CudaError, cudaError } from '@cu/base';
import { destroyLibraryHandle, type ReleaseSpec } from '@cu/driver/internal';
import { type AbortDescription, defineKind, type Kind } from '../ownership/kind.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { thread } from '../ownership/thread.ts';
import type { ContextState } from './context-state.ts';

/** The cell `calls` counts the threads that are inside the resource's library with it, plus this once it is being ended. */
const endingWeight = 1 << 16;
/** A thread that is still inside by then is stuck behind the very work that the abort will end, or was terminated. */
const leavingMs = 1000;

type AbortableEntry = LedgerEntry<never, 'calls' | 'abortCause'>;

/** Lets any thread abort a resource. If the resource's share has a method `failure()`, waits throw the error that it gives. */
export class Abortable {
  readonly context: ContextState;
  readonly entry: AbortableEntry;

  constructor(context: ContextState, entry: LedgerEntry) {
    this.context = context;
    this.entry = entry;
  }

  /** Defines a kind of resource that can be aborted. */
  static defineKind(name: string, abort: AbortDescription): Kind {
    return defineKind({ name, cells: ['calls', 'abortCause'], abort });
  }

  get description(): AbortDescription {
    return this.entry.kind.abort as AbortDescription;
  }

  /** What `markAborted` was first given, or 0. */
  get cause(): number {
    return this.entry.load('abortCause');
  }

  /** Keeps other threads from ending it until `leave`. False if one has begun to. */
  enter(): boolean {
    if (!this.entry.isLive) return false;
    if (this.entry.add('calls', 1) < endingWeight) return true;
    this.leave();
    return false;
  }

  leave(): void {
    this.entry.add('calls', -1);
  }

  /** Has its library end it, unless another thread was first. That blocks while a graph has any of its work. */
  end(call: ReleaseSpec = this.description.call): void {
    const { entry } = this;
    if (!entry.isLive || entry.add('calls', endingWeight) >= endingWeight) return;
    blockUntil(() => entry.load('calls') % endingWeight === 0, leavingMs);
    destroyLibraryHandle(this.context.cu, call, entry.handle);
  }

  /** Makes the waits of all threads in the context fail, for as long as the resource lives. */
  markAborted(cause: number): void {
    if (this.entry.isLive && this.entry.replace('abortCause', 0, cause)) this.context.entry.add('aborts', 1);
  }
}

/** Throws if a live resource is marked as aborted, or if `wasAbortedMeanwhile` says that one was aborted during the wait. */
export function checkNotAborted(context: ContextState, wasAbortedMeanwhile: boolean): void {
  const kinds = context.ledger.kinds.published().filter(({ abort }) => abort);
  const entry = context.entries(...kinds).find((each: AbortableEntry) => each.load('abortCause') !== 0);
  if (!entry && !wasAbortedMeanwhile) return;

  const share = [...thread.shares].find((each) => each.context === context && each.entry.identity === entry?.identity);
  const { code, work, remedy } = (entry?.kind ?? (kinds[0] as Kind)).abort as AbortDescription;
  throw (
    (share as { failure?(): CudaError } | undefined)?.failure?.() ??
    cudaError(
      code,
      `${work} in ${context.describe()} was aborted, so the work that this call waited for may be unfinished.`,
      remedy,
    )
  );
}
