// How a thread comes by its view of a context: by making the context, or by joining one that exists.

import { threadId } from 'node:worker_threads';
import { cleanUp, singleton } from '@cu/base';
import type { Backend, ContextHandle, DeviceHandle, PoolHandle } from '@cu/driver';
import { internals } from '@cu/driver/internal';
import { endContext } from './context-end.ts';
import { ContextState } from './context-state.ts';
import { watchExit } from './exit.ts';
import { Ledger } from './ledger.ts';
import { listenForRequests } from './memory-requests.ts';
import { withReclaim } from './out-of-memory.ts';
import { createPool } from './pool.ts';
import type { Row, RowKind } from './row.ts';
import { thread } from './thread.ts';

const ledgers = singleton('ledgers', () => new WeakMap<object, Ledger>());

const contextKinds = ['createdContext', 'primaryContext', 'foreignContext'] as const satisfies RowKind[];

function ledgerOf(cu: Backend): Ledger {
  const { shared } = cu[internals];
  if (!ledgers.has(shared)) ledgers.set(shared, new Ledger(shared));
  return ledgers.get(shared) as Ledger;
}

/** The contexts that this thread knows and that have not ended. */
export function knownContexts(): ContextState[] {
  for (const context of thread.contexts) if (!context.row.isLive) thread.contexts.delete(context);
  return [...thread.contexts];
}

/** This thread's view of the context in `row`. */
export function join(cu: Backend, row: Row): ContextState {
  const isIt = ({ row: known }: ContextState): boolean =>
    known.identity === row.identity && known.ledger.shared.id === row.ledger.shared.id;
  const context = knownContexts().find(isIt) ?? new ContextState(cu, row);
  thread.contexts.add(context);
  listenForRequests(context.ledger);
  watchExit();
  return context;
}

/** Every context that the library has a row for, whichever thread made it. */
export function allContexts(cu: Backend): ContextState[] {
  const rows = ledgerOf(cu).rows(0, ...contextKinds);
  return rows.map((row) => join(cu, row));
}

/** Every context on a device that the library has a row for, whichever thread made it. */
export function contextsOn(cu: Backend, ordinal: number): ContextState[] {
  const rows = ledgerOf(cu).rows(0, ...contextKinds);
  return rows.filter(({ device }) => device === ordinal).map((row) => join(cu, row));
}

/** Enters a context in the ledger, with its pool. The caller is the row's one holder. */
function enrol(cu: Backend, kind: RowKind, handle: ContextHandle, device: DeviceHandle): Row {
  const key = cu.cuCtxGetId(handle);
  const row = ledgerOf(cu).add({ kind, handle, key, device, size: createPool(cu, device) });
  row.setLink(threadId);
  return row;
}

/** Makes a context, of which the caller is the one holder. */
export function createContext(cu: Backend, device: DeviceHandle, flags: number): ContextState {
  const handle = withReclaim({ cu, row: { device } }, () => cu.cuCtxCreate(flags, device));
  try {
    cu.cuCtxPopCurrent();
    return join(cu, enrol(cu, 'createdContext', handle, device));
  } catch (error) {
    cleanUp([() => cu.cuCtxDestroy(handle)]);
    throw error;
  }
}

/**
 * Becomes a holder of the one row for a context that several threads may come upon at once. `isNew` says whether this
 * call added it.
 */
function holdOnlyRow(
  cu: Backend,
  kind: RowKind,
  handle: ContextHandle,
  device: DeviceHandle,
): { row: Row; isNew: boolean } {
  const ledger = ledgerOf(cu);
  const id = cu.cuCtxGetId(handle);
  for (;;) {
    const found = ledger.find(0, kind, id);
    if (found?.acquire()) return { row: found, isNew: false };
    const mine = enrol(cu, kind, handle, device);
    // It can have gained holders, if it stood alone for a moment.
    if (ledger.find(0, kind, id)?.identity === mine.identity || !mine.release()) return { row: mine, isNew: true };
    mine.recycle();
    if (mine.size !== 0) cu.cuMemPoolDestroy(mine.size as PoolHandle);
  }
}

/** Makes the caller one more holder of a device's primary context. The row has one retain, whatever its holders. */
export function holdPrimaryContext(cu: Backend, device: DeviceHandle): ContextState {
  const handle = withReclaim({ cu, row: { device } }, () => cu.cuDevicePrimaryCtxRetain(device));
  let keepsRetain = false;
  try {
    const { row, isNew } = holdOnlyRow(cu, 'primaryContext', handle, device);
    keepsRetain = isNew;
    if (isNew) endVanished();
    return join(cu, row);
  } finally {
    if (!keepsRetain) cu.cuDevicePrimaryCtxRelease(device);
  }
}

/** The context that is current in the driver, whoever made it. The caller does not become a holder. */
export function contextOnTop(cu: Backend, handle: ContextHandle): ContextState {
  const id = cu.cuCtxGetId(handle);
  const { machine } = cu[internals].shared;
  const known = knownContexts().find((context) => context.id === id && context.machine === machine);
  if (known) return known;

  endVanished();
  const ours = ledgerOf(cu)
    .rows(0, ...contextKinds)
    .find(({ key }) => key === id);
  // The hold that is taken here stands for the foreign owner's, and is never given up.
  return join(cu, ours ?? holdOnlyRow(cu, 'foreignContext', handle, cu.cuCtxGetDevice()).row);
}

/** Ends our side of contexts that foreign code has destroyed or reset, which frees their pool memory. */
function endVanished(): void {
  for (const context of knownContexts()) {
    if (!context.existsInDriver() && context.row.seize()) endContext(context);
  }
}
