// A context that is ending counts as gone at once, and no other thread may ask about its work. But that work may still
// be using other contexts' memory. So such a context has a row of this kind until its work is done.

import { blockUntil } from './communicators.ts';
import type { ContextState } from './context-state.ts';
import type { Row } from './row.ts';

/** A context that takes longer is taken for one whose thread was terminated as it ended it. */
const maxDrainMs = 10_000;

/** Notes that a context is ending, if it has used another's memory. */
export function beginDraining(context: ContextState): Row | undefined {
  return context.rows('visit', 'peerGrant').length > 0 ? context.ledger.add({ kind: 'draining' }) : undefined;
}

/** Undoes `beginDraining`. */
export function endDraining(row: Row | undefined): void {
  if (row?.seize()) row.recycle();
}

/** Whether a context that is ending may be using the memory of this one. */
export function isAnyDraining({ ledger }: ContextState): boolean {
  return ledger.rows(0, 'draining').length > 0;
}

/** Blocks until the contexts that are ending now have no work left. */
export function awaitDraining({ ledger }: ContextState): void {
  for (const row of ledger.rows(0, 'draining')) if (!blockUntil(() => !row.isLive, maxDrainMs)) endDraining(row);
}
