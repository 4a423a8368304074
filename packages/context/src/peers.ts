import { type DeviceHandle, MemoryConstant } from '@cu/driver';
import { cudaError, hasCode } from '@cu/driver/internal';
import type { ContextState } from './context-state.ts';

/** Whether kernels in `context` may use the memory of `owner`. The grant may have been made on any thread. */
export function canAccess(context: ContextState, owner: ContextState): boolean {
  if (context.is(owner)) return true;
  if (context.machine !== owner.machine) return false;
  if (context.peers.has(owner.id)) return true;
  const isGranted = context.rows('peerGrant').some(({ key }) => key === owner.id);
  if (isGranted) context.peers.add(owner.id);
  return isGranted;
}

/** Lets kernels in `context` use the memory of `owner`, which is on the same backend. */
export function enablePeerAccess(context: ContextState, owner: ContextState): void {
  if (canAccess(context, owner)) return;
  const [device, peer] = [context.row.device, owner.row.device] as [DeviceHandle, DeviceHandle];
  if (!context.cu.cuDeviceCanAccessPeer(device, peer)) {
    throw cudaError(
      'CUDA_ERROR_PEER_ACCESS_UNSUPPORTED',
      `The ${context.describe()} cannot be given access to the memory of ${owner.describe()}.`,
      device === peer
        ? 'Peer access is between devices. On one device, use one context, such as the primary one, or buffer.copyTo().'
        : 'These devices have no direct path to each other. Copy with buffer.copyTo().',
    );
  }
  owner.whileOpen(() => grant(context, owner));
}

function grant(context: ContextState, owner: ContextState): void {
  context.within((cu) => {
    try {
      cu.cuCtxEnablePeerAccess(owner.handle, 0);
    } catch (error) {
      if (!hasCode(error, 'CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED')) throw error;
    }
    // Pool memory is not covered by the context's grant.
    const location = { type: MemoryConstant.LOCATION_TYPE_DEVICE, id: context.row.device };
    if (owner.pool)
      cu.cuMemPoolSetAccess(owner.pool, [{ location, flags: MemoryConstant.ACCESS_FLAGS_PROT_READWRITE }], 1);
    context.own('peerGrant', owner.handle, { key: owner.id });
  });
}
