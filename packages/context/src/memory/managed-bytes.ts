// No thread can empty another's arrays, and any thread can destroy a context. So the bytes of managed memory are not
// the context's: they are allocated in the device's primary context, which they retain, and have an entry of their own.
// Its holders are the context and each array, and the last one frees them.

import { cleanUp } from '@cu/base';
import { AttachFlag, type Backend, type ContextHandle, type DeviceHandle } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { type Destroyable, defineKind } from '../ownership/kind.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { defineMemoryKind } from './kinds.ts';

/** The owner of entries that no context owns, and that are not contexts. */
const nobody = -1;

/** Its handle is the device address. */
const bytesKind = defineKind({ name: 'managed bytes', fields: ['byteLength', 'primaryContext', 'ordinal'] });

/** The entry of the bytes. */
export type ManagedBytes = LedgerEntry<'primaryContext' | 'ordinal'>;

/** Whether it is the entry of the bytes, and not a context's hold on them. */
export function isManagedBytes(entry: LedgerEntry): boolean {
  return entry.is(bytesKind);
}

function releaseBytesOf(cu: Backend, entry: Destroyable<'bytes'>): void {
  releaseManagedBytes(cu, entry.ledger.identified(entry.get('bytes')));
}

/** A context's hold on the bytes, whose `identity` is the field `bytes`. */
const managedMemoryKind = defineMemoryKind({
  name: 'managed memory',
  fields: ['bytes'],
  memory: 'managed',
  isDestroyedWhenIdle: true,
  destroy: releaseBytesOf,
  afterContextLoss: releaseBytesOf,
});

function inside<T>(cu: Backend, context: ContextHandle, calls: () => T): T {
  cu.cuCtxPushCurrent(context);
  try {
    return calls();
  } finally {
    cu.cuCtxPopCurrent();
  }
}

/** Allocates managed memory, and returns the context's entry for it. Call it within the context. */
export function allocateManaged(context: ContextState, byteLength: number): LedgerEntry {
  const { cu, ledger, ordinal } = context;
  const primaryContext = cu.cuDevicePrimaryCtxRetain(ordinal);
  let pointer = 0;
  let bytes: ManagedBytes;
  try {
    const size = Math.max(1, byteLength);
    pointer = inside(cu, primaryContext, () => cu.cuMemAllocManaged(size, AttachFlag.GLOBAL));
    bytes = ledger.add(bytesKind, nobody, pointer, { byteLength: size, primaryContext, ordinal });
  } catch (error) {
    free(cu, pointer, primaryContext, ordinal);
    throw error;
  }
  return context.own(managedMemoryKind, pointer, { byteLength, bytes: bytes.identity });
}

/** Stops holding the bytes, and frees them if no holder is left. */
export function releaseManagedBytes(cu: Backend, bytes: ManagedBytes): void {
  if (!bytes.release()) return;
  bytes.recycle();
  free(cu, bytes.handle, bytes.get('primaryContext') as ContextHandle, bytes.get('ordinal') as DeviceHandle);
}

function free(cu: Backend, pointer: number, primaryContext: ContextHandle, ordinal: DeviceHandle): void {
  cleanUp([() => inside(cu, primaryContext, () => cu.cuMemFree(pointer)), () => cu.cuDevicePrimaryCtxRelease(ordinal)]);
}
