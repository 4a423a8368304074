import { cudaError, hasCode } from '@cu/base';
import { MemoryConstant } from '@cu/driver';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { synchronizeAll } from './all-streams.ts';
import type { ContextState } from './context-state.ts';
import { allContexts } from './contexts.ts';
import { peerGrantKind, peerUseKind } from './kinds.ts';
import { withReclaim } from './out-of-memory.ts';
import { contextPart } from './parts.ts';

/** What this thread has seen of a context's peers, by their ids. */
const peersOf = contextPart('peers', () => ({ grants: new Map<number, LedgerEntry>(), used: new Set<number>() }));

/** Whether kernels in `context` may use the memory of `owner`. The grant may have been made on any thread. */
export function canAccess(context: ContextState, owner: ContextState): boolean {
  if (context.is(owner)) return true;
  if (context.machine !== owner.machine) return false;
  const { grants } = peersOf(context);
  if (grants.get(owner.id)?.isLive) return true;
  const [found] = grantsOf(context, owner);
  if (found) grants.set(owner.id, found);
  return found !== undefined;
}

function grantsOf(context: ContextState, owner: ContextState): LedgerEntry<'wasForeign'>[] {
  return context.entries(peerGrantKind).filter((entry) => entry.get('peerId') === owner.id);
}

/** Notes that work in `context` uses pinned or managed memory of `owner`, whose end must then wait for that work. */
export function notePeerUse(context: ContextState, owner: ContextState): void {
  const { used } = peersOf(context);
  if (used.has(owner.id)) return;
  context.whileOpen(() => context.own(peerUseKind, owner.handle, { peerId: owner.id }));
  used.add(owner.id);
}

/** Lets kernels in `context` use the memory of `owner`, which is on the same backend. */
export function enablePeerAccess(context: ContextState, owner: ContextState): void {
  if (canAccess(context, owner)) return;
  const [device, peer] = [context.ordinal, owner.ordinal];
  if (!context.cu.cuDeviceCanAccessPeer(device, peer)) {
    throw cudaError(
      'CUDA_ERROR_PEER_ACCESS_UNSUPPORTED',
      `The ${context.describe()} cannot be given access to the memory of ${owner.describe()}.`,
      device === peer
        ? 'Peer access is between devices. On one device, use one context, such as the primary one, or buffer.copyTo().'
        : 'These devices have no direct path to each other. Copy with buffer.copyTo().',
    );
  }
  withReclaim(context, () => owner.whileOpen(() => grant(context, owner)));
}

function grant(context: ContextState, owner: ContextState): void {
  context.within((cu) => {
    // Pool memory is not covered by the context's grant.
    setPoolAccess(context, owner, MemoryConstant.ACCESS_FLAGS_PROT_READWRITE);
    let wasForeign = 0;
    try {
      cu.cuCtxEnablePeerAccess(owner.handle, 0);
    } catch (error) {
      if (!hasCode(error, 'CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED')) throw error;
      wasForeign = 1;
    }
    context.own(peerGrantKind, owner.handle, { peerId: owner.id, wasForeign });
  });
}

/**
 * Undoes `enablePeerAccess`, after the work that `context` has been given, which may be using the memory. The driver does not
 * count grants, and another library may rely on the same one, whether it asked first or later. So in a context that other
 * libraries can be in, only the access to our own pool is withdrawn.
 */
export function disablePeerAccess(context: ContextState, owner: ContextState): void {
  const grants = grantsOf(context, owner).filter((entry) => entry.remove());
  if (grants.length === 0) return;
  synchronizeAll(context);
  owner.whileOpen(() =>
    context.within((cu) => {
      if (context.origin === 'created' && !grants.some((entry) => entry.get('wasForeign'))) {
        cu.cuCtxDisablePeerAccess(owner.handle);
      }
      // A pool grants access to a device, and so to all the contexts on it.
      const isNeeded = allContexts(cu, context.ordinal).some((other) => canAccess(other, owner));
      if (!isNeeded) setPoolAccess(context, owner, MemoryConstant.ACCESS_FLAGS_PROT_NONE);
    }),
  );
}

function setPoolAccess({ cu, ordinal }: ContextState, { pool }: ContextState, flags: number): void {
  const location = { type: MemoryConstant.LOCATION_TYPE_DEVICE, id: ordinal };
  if (pool) cu.cuMemPoolSetAccess(pool, [{ location, flags }], 1);
}
