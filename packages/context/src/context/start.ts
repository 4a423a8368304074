// How a context gets its entry in the ledger: we create it, retain a primary one, or come upon one of foreign code's.

import { threadId } from 'node:worker_threads';
import { cleanUp, hasCode } from '@cu/base';
import {
  type Backend,
  type ContextHandle,
  DeviceAttribute,
  type DeviceHandle,
  MemoryConstant,
  PoolAttribute,
  type PoolHandle,
} from '@cu/driver';
import { internals } from '@cu/driver/internal';
import { ContextState } from './context-state.ts';
import { contextEntries, join, joinAsHolder, ledgerOf } from './contexts.ts';
import { type ContextEntry, type ContextOrigin, contextKinds } from './kinds.ts';
import { withReclaim } from './out-of-memory.ts';
import { stack } from './stack.ts';

/** Makes a pool that keeps what is freed, and returns its handle; or 0, if the device has no pools. */
function createPool(cu: Backend, device: DeviceHandle): number {
  if (!cu.cuDeviceGetAttribute(DeviceAttribute.MEMORY_POOLS_SUPPORTED, device)) return 0;
  const pool = cu.cuMemPoolCreate({
    allocType: MemoryConstant.ALLOCATION_TYPE_PINNED,
    handleTypes: MemoryConstant.HANDLE_TYPE_NONE,
    location: { type: MemoryConstant.LOCATION_TYPE_DEVICE, id: device },
  });
  cu.cuMemPoolSetAttribute(pool, PoolAttribute.RELEASE_THRESHOLD, Number.MAX_SAFE_INTEGER);
  return pool;
}

/** Enters a context in the ledger, with its pool. The caller is the entry's one holder. */
function register(cu: Backend, origin: ContextOrigin, handle: ContextHandle, device: DeviceHandle): ContextEntry {
  const fields = { id: cu.cuCtxGetId(handle), pool: createPool(cu, device), ordinal: device };
  const entry = ledgerOf(cu).add(contextKinds[origin], 0, handle, fields);
  entry.add('madeBy', threadId);
  return entry;
}

/** Makes a context, of which the caller is the one holder. */
export function createContext(cu: Backend, device: DeviceHandle, flags: number): ContextState {
  const handle = withReclaim({ cu, ordinal: device }, () => cu.cuCtxCreate(flags, device));
  try {
    cu.cuCtxPopCurrent();
    return joinAsHolder(cu, register(cu, 'created', handle, device));
  } catch (error) {
    cleanUp([() => cu.cuCtxDestroy(handle)]);
    throw error;
  }
}

/**
 * Becomes a holder of the one entry for a context that several threads may come upon at once. `isNew` says whether this
 * call added it.
 */
function holdOnlyEntry(
  cu: Backend,
  origin: ContextOrigin,
  handle: ContextHandle,
  device: DeviceHandle,
): { entry: ContextEntry; isNew: boolean } {
  const ledger = ledgerOf(cu);
  const id = cu.cuCtxGetId(handle);
  for (;;) {
    const found = ledger.find(0, contextKinds[origin], { id });
    if (found?.acquire()) return { entry: found, isNew: false };
    const mine = register(cu, origin, handle, device);
    // Another thread may have acquired our entry before a rival appeared. If so, ours stays.
    if (ledger.find(0, contextKinds[origin], { id })?.identity === mine.identity || !mine.release())
      return { entry: mine, isNew: true };
    mine.recycle();
    if (mine.get('pool') !== 0) cu.cuMemPoolDestroy(mine.get('pool') as PoolHandle);
  }
}

/** Makes the caller one more holder of a device's primary context. The entry has one retain, whatever its holders. */
export function holdPrimaryContext(cu: Backend, device: DeviceHandle): ContextState {
  const handle = withReclaim({ cu, ordinal: device }, () => cu.cuDevicePrimaryCtxRetain(device));
  let keepsRetain = false;
  try {
    const { entry, isNew } = holdOnlyEntry(cu, 'primary', handle, device);
    keepsRetain = isNew;
    if (isNew) endVanished();
    return joinAsHolder(cu, entry);
  } finally {
    if (!keepsRetain) cu.cuDevicePrimaryCtxRelease(device);
  }
}

/** The context on top of the driver's stack, whoever made it. The caller does not become a holder. */
export function topContext(cu: Backend): ContextState | undefined {
  stack.dropEnded();
  try {
    const handle = cu.cuCtxGetCurrent();
    if (handle === null) return undefined;
    const ours = stack.pushes.at(-1)?.context;
    const isOurs = ours?.handle === handle && ours.machine === cu[internals].shared.machine && ours.isLive;
    return isOurs ? ours : contextWithHandle(cu, handle);
  } catch (error) {
    if (hasCode(error, 'CUDA_ERROR_NOT_INITIALIZED', 'CUDA_ERROR_CONTEXT_IS_DESTROYED')) return undefined;
    throw error;
  }
}

function contextWithHandle(cu: Backend, handle: ContextHandle): ContextState {
  const id = cu.cuCtxGetId(handle);
  const { machine } = cu[internals].shared;
  const known = ContextState.live().find((context) => context.id === id && context.machine === machine);
  if (known) return known;

  endVanished();
  const ours = contextEntries(ledgerOf(cu)).find((entry) => entry.get('id') === id);
  // The hold that is taken here stands for the foreign owner's, and is never given up.
  return join(cu, ours ?? holdOnlyEntry(cu, 'foreign', handle, cu.cuCtxGetDevice()).entry);
}

/** Ends our side of contexts that foreign code has destroyed or reset, which frees their pool memory. */
function endVanished(): void {
  for (const context of ContextState.live()) {
    if (!context.existsInDriver()) context.destroy();
  }
}
