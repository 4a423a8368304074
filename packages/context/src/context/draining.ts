// A context that is ending counts as gone at once, and no other thread may ask about its work. But that work may still
// be using other contexts' memory. So such a context has a `drainingKind` entry until its work is done.

import { blockUntil } from '@cu/base';
import { defineKind } from '../ownership/kind.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import type { ContextState } from './context-state.ts';
import { peerGrantKind, peerUseKind } from './kinds.ts';

const drainingKind = defineKind({ name: 'draining context' });

/** After this long, the thread that was ending the context is assumed to have been terminated. */
const maxDrainMs = 10_000;

/** Notes that a context is ending, if it has used another's memory. Remove the result once its work is done. */
export function beginDraining(context: ContextState): LedgerEntry | undefined {
  return context.entries(peerUseKind, peerGrantKind).length > 0 ? context.ledger.add(drainingKind) : undefined;
}

/** Whether a context that is ending may be using the memory of this one. */
export function isAnyDraining({ ledger }: ContextState): boolean {
  return ledger.entries(0, drainingKind).length > 0;
}

/** Blocks until the contexts that are ending now have no work left. */
export function awaitDraining({ ledger }: ContextState): void {
  for (const entry of ledger.entries(0, drainingKind)) if (!blockUntil(() => !entry.isLive, maxDrainMs)) entry.remove();
}
