import type { FunctionHandle } from './handles.ts';
import { hasLaunchSizes, type LaunchSizes } from './launch-config.ts';
import { isUint64 } from './unsigned.ts';

/** A `CUDA_KERNEL_NODE_PARAMS`. */
export interface KernelNodeParams extends LaunchSizes {
  readonly func: FunctionHandle;
  /** The kernel's arguments, packed as for `cuLaunchKernel`. They may be reused at once. */
  readonly params: Uint8Array;
}

/** Whether `value` is a `KernelNodeParams`. It is asked once for each launch of a batch, so it makes no garbage. */
export function isKernelNodeParams(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  const node = value as KernelNodeParams;
  return (node.func === null || isUint64(node.func)) && hasLaunchSizes(node) && ArrayBuffer.isView(node.params);
}
