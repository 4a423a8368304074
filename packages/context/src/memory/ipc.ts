import { invalid } from '@cu/base';
import { IpcFlag } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { openIpcHandle } from '../stream/ipc-handle.ts';
import { Allocation } from './allocation.ts';
import { ipcMemoryKind } from './kinds.ts';

/** Maps another process's allocation, which must have at least `byteLength` bytes. */
export function openMemory(context: ContextState, bytes: string, byteLength: number): Allocation {
  const { cu } = context;
  const entry = openIpcHandle('DeviceBuffer', context, () => {
    const pointer = cu.cuIpcOpenMemHandle(bytes, IpcFlag.LAZY_ENABLE_PEER_ACCESS);
    const [base, size] = cu.cuMemGetAddressRange(pointer);
    if (pointer + byteLength <= base + size) return context.own(ipcMemoryKind, pointer, { byteLength: size });
    cu.cuIpcCloseMemHandle(pointer);
    throw invalid('DeviceBuffer.openIpc', `a handle that is within its ${size} bytes`, byteLength);
  });
  return new Allocation(entry, context);
}
