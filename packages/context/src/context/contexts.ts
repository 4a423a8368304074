// How a thread comes by its view of a context that is in the ledger, whichever thread made it.

import { singleton } from '@cu/base';
import type { Backend } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import { Ledger } from '../ownership/ledger.ts';
import { countHostGarbage } from '../ownership/pacing.ts';
import { ContextState, knownContexts } from './context-state.ts';
import { endContext } from './end.ts';
import { watchExit } from './exit.ts';
import { type ContextEntry, contextKinds, peerGrantKind, peerUseKind } from './kinds.ts';
import { listenForRequests } from './memory-requests.ts';

const ledgers = singleton('ledgers', () => new WeakMap<object, Ledger>());

/** The ledger of a backend. */
export function ledgerOf(cu: Backend): Ledger {
  const { shared } = cu[internals];
  if (!ledgers.has(shared)) {
    ledgers.set(shared, new Ledger(shared));
    // Each simulated machine has a ledger, whose pages are mostly untouched. Still, with too many of them `fork` fails.
    countHostGarbage(shared.memory.byteLength / 8);
  }
  return ledgers.get(shared) as Ledger;
}

/** The entries of all the contexts in a ledger. */
export function contextEntries(ledger: Ledger): ContextEntry[] {
  return ledger.entries(0, ...Object.values(contextKinds));
}

/** This thread's view of the context in `entry`. */
export function join(cu: Backend, entry: ContextEntry): ContextState {
  const isIt = ({ entry: known }: ContextState): boolean =>
    known.identity === entry.identity && known.ledger.shared.id === entry.ledger.shared.id;
  const context = ContextState.live().find(isIt) ?? new ContextState(cu, entry, (ended) => endContext(ended, usersOf));
  knownContexts.add(context);
  listenForRequests(context.ledger);
  watchExit();
  return context;
}

/** As `join`, for a thread that has just become one more holder of the entry. */
export function joinAsHolder(cu: Backend, entry: ContextEntry): ContextState {
  const context = join(cu, entry);
  context.holdLog?.count(1);
  return context;
}

/** Every context of a backend, or those on one of its devices. */
export function allContexts(cu: Backend, ordinal?: number): ContextState[] {
  return contextEntries(ledgerOf(cu))
    .filter((entry) => ordinal === undefined || entry.get('ordinal') === ordinal)
    .map((entry) => join(cu, entry));
}

/** The contexts whose kernels may be using this one's memory. */
function usersOf({ cu, id, ledger }: ContextState): ContextState[] {
  const isUser = ({ identity }: ContextEntry): boolean =>
    ledger.entries(identity, peerGrantKind, peerUseKind).some((entry) => entry.get('peerId') === id);
  return contextEntries(ledger)
    .filter(isUser)
    .map((entry) => join(cu, entry));
}
