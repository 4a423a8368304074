// How a thread comes to hold what another thread made.

import { cudaError, describeThread, hasCode } from '@cu/base';
import { type Backend, backend } from '@cu/driver';
import { internals, type SharedState } from '@cu/driver/internal';
import { Ledger } from '../ownership/ledger.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { acquireByToken, readToken, tokenIsGone } from '../ownership/token.ts';
import type { ContextState } from './context-state.ts';
import { join, joinAsHolder } from './contexts.ts';

/** What an adopter gets. It has become a holder of the entry, and of the context if the entry belongs to one. */
export interface Redeemed<Details, Context> {
  readonly entry: LedgerEntry;
  readonly context: Context;
  readonly details: Details;
}

/** Becomes a holder through a token. `Context` is `undefined` for a class whose objects belong to no context. */
export function redeem<Details, Context extends ContextState | undefined = ContextState>(
  type: string,
  token: unknown,
): Redeemed<Details, Context> {
  const data = readToken(type, token);
  const cu = data.context === undefined ? undefined : backendFor(type, data.shared);
  const outermost = new Ledger(data.shared).identified(data.context ?? data.entry);
  if (!acquireByToken(type, data, outermost)) throw tokenIsGone(type);

  const context = cu && joinAsHolder(cu, outermost);
  let entry = context?.entry ?? outermost;
  if (context && data.entry !== data.context) {
    entry = context.ledger.identified(data.entry);
    if (!(data.taken ? entry.isLive : entry.acquire())) {
      context.dropHolder();
      throw tokenIsGone(type);
    }
  }
  return { entry, context: context as Context, details: data.details as Details };
}

/** Names a resource to a helper thread of the library's. Unlike a token, it makes nobody a holder. */
export interface Reference {
  readonly shared: SharedState;
  /** The identities of the ledger entries of its context and of the resource. */
  readonly context: number;
  readonly entry: number;
}

/** This thread's view of what a reference names, which may have ended. */
export function dereference(cu: Backend, reference: Reference): { context: ContextState; entry: LedgerEntry } {
  const ledger = new Ledger(reference.shared);
  return { context: join(cu, ledger.identified(reference.context)), entry: ledger.identified(reference.entry) };
}

function backendFor(type: string, { machine }: SharedState): Backend {
  let ours = 'no backend';
  try {
    const cu = backend();
    if (cu[internals].shared.machine === machine) {
      // It is what makes this thread pass over a stale libcuda, as the token's thread did.
      cu.cuInit(0);
      return cu;
    }
    ours =
      machine === 'libcuda' || cu[internals].shared.machine === 'libcuda' ? cu[internals].description : 'another one';
  } catch (error) {
    if (!hasCode(error, 'CU_NO_DRIVER')) throw error;
  }
  const theirs = machine === 'libcuda' ? 'libcuda' : 'one simulated machine';
  throw cudaError(
    'CU_WRONG_BACKEND',
    `This ${type} token is from ${theirs}, and ${describeThread()} is on ${ours}.`,
    'Call setBackend(simulator()) once, before starting Workers: they inherit it, and need no simulator of their own.',
  );
}
