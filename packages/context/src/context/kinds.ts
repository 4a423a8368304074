// The kinds of entry that a context's own life needs.

import { defineKind } from '../ownership/kind.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';

/** `aborts` counts the aborts of work in the context, and `madeBy` is a thread's id. */
const contextRecord = { fields: ['id', 'pool', 'ordinal'], cells: ['aborts', 'madeBy'] } as const;

/** By where the context comes from. */
export const contextKinds = {
  created: defineKind({ name: 'created context', ...contextRecord }),
  primary: defineKind({ name: 'primary context', ...contextRecord }),
  foreign: defineKind({ name: 'foreign context', ...contextRecord }),
};

/** Where a context comes from. */
export type ContextOrigin = keyof typeof contextKinds;
/** A context's own entry. */
export type ContextEntry = LedgerEntry<'id' | 'pool' | 'ordinal', 'aborts' | 'madeBy'>;

/** One thread's use of a context: the driver calls that it is inside, and another thread's request for its unused memory. */
export const presenceKind = defineKind({ name: 'presence', cells: ['calls', 'memoryRequest'], isBookkeeping: true });

/** A stream that we created. The context's drain is one of them. */
export const streamKind = defineKind({
  name: 'stream',
  fields: ['isDrain'],
  destroy: 'cuStreamDestroy',
  weightBytes: 512 << 10,
});

/** A stream of foreign code's. */
export const wrappedStreamKind = defineKind({ name: 'wrapped stream' });

/** `isIpc` says that it was made for other processes. */
export const eventKind = defineKind({ name: 'event', fields: ['isIpc'], destroy: 'cuEventDestroy' });

/** Access to the device memory of the context `peerId`. `wasForeign` says that the driver had already granted it. */
export const peerGrantKind = defineKind({ name: 'peer grant', fields: ['peerId', 'wasForeign'] });

/** Says that work in the context has been given pinned or managed memory of the context `peerId`. */
export const peerUseKind = defineKind({ name: 'peer use', fields: ['peerId'] });
