// No thread can empty another's arrays, and any thread can destroy a context. So the bytes of managed memory are not
// the context's: they are allocated in the device's primary context, which they retain, and have a row of their own.
// Its holders are the context and each array, and the last one frees them.

import { cleanUp } from '@cu/base';
import { AttachFlag, type Backend, type ContextHandle, type DeviceHandle } from '@cu/driver';
import type { ContextState } from './context-state.ts';
import type { Row } from './row.ts';

/** The owner of rows that no context owns, and that are not contexts. */
const nobody = -1;

function inside<T>(cu: Backend, context: ContextHandle, calls: () => T): T {
  cu.cuCtxPushCurrent(context);
  try {
    return calls();
  } finally {
    cu.cuCtxPopCurrent();
  }
}

/** Allocates. The row's `key` is the device address, and its `handle` the primary context. */
export function allocateManagedBytes({ cu, ledger, row }: ContextState, byteLength: number): Row {
  const device = row.device as DeviceHandle;
  const handle = cu.cuDevicePrimaryCtxRetain(device);
  let key = 0;
  try {
    const size = Math.max(1, byteLength);
    key = inside(cu, handle, () => cu.cuMemAllocManaged(size, AttachFlag.GLOBAL));
    return ledger.add({ kind: 'managedBytes', owner: nobody, handle, key, size, device });
  } catch (error) {
    free(cu, { handle, key, device });
    throw error;
  }
}

/** Stops holding the bytes, and frees them if no holder is left. */
export function releaseManagedBytes(cu: Backend, bytes: Row): void {
  if (!bytes.release()) return;
  bytes.recycle();
  free(cu, bytes);
}

function free(cu: Backend, { handle, key, device }: Pick<Row, 'handle' | 'key' | 'device'>): void {
  cleanUp([
    () => inside(cu, handle as ContextHandle, () => cu.cuMemFree(key)),
    () => cu.cuDevicePrimaryCtxRelease(device as DeviceHandle),
  ]);
}
