import { LaunchAttributeId } from './constants.ts';
import type { FunctionHandle, StreamHandle } from './handles.ts';
import { isUint, isUint64 } from './unsigned.ts';

/** A `CUlaunchAttribute`. */
export interface LaunchAttribute {
  /** One of `LaunchAttributeId`. */
  readonly id: number;
  /** The union's 32-bit words: `[1]` to turn something on, and `[x, y, z]` for a cluster's size. */
  readonly value: readonly number[];
}

/** The sizes of a launch, by the names that the driver's structs give them. */
export interface LaunchSizes {
  readonly gridDimX: number;
  readonly gridDimY: number;
  readonly gridDimZ: number;
  readonly blockDimX: number;
  readonly blockDimY: number;
  readonly blockDimZ: number;
  readonly sharedMemBytes: number;
}

/** A `CUlaunchConfig`. */
export interface LaunchConfig extends LaunchSizes {
  readonly hStream: StreamHandle | null;
  readonly attrs: readonly LaunchAttribute[];
}

/** A `CUDA_KERNEL_NODE_PARAMS`. */
export interface KernelNodeParams extends LaunchSizes {
  readonly func: FunctionHandle;
  /** The kernel's arguments, packed as for `cuLaunchKernel`. They may be reused at once. */
  readonly params: Uint8Array;
}

/** Where a `CUlaunchConfig` keeps its list of attributes, and how each is laid out. */
export const attributeLayout = { attrs: 40, numAttrs: 48, byteCount: 72, value: 8 } as const;

// Other attributes hold pointers and handles, which the driver would follow unchecked.
const wordCounts = new Map<unknown, number>([
  [LaunchAttributeId.COOPERATIVE, 1],
  [LaunchAttributeId.CLUSTER_DIMENSION, 3],
  [LaunchAttributeId.PROGRAMMATIC_STREAM_SERIALIZATION, 1],
]);

function isAttribute(attribute: LaunchAttribute | undefined): boolean {
  const words = attribute?.value;
  return Array.isArray(words) && words.length === wordCounts.get(attribute?.id) && [...words].every(isUint);
}

function hasLaunchSizes(sizes: LaunchSizes): boolean {
  return (
    isUint(sizes.gridDimX) &&
    isUint(sizes.gridDimY) &&
    isUint(sizes.gridDimZ) &&
    isUint(sizes.blockDimX) &&
    isUint(sizes.blockDimY) &&
    isUint(sizes.blockDimZ) &&
    isUint(sizes.sharedMemBytes)
  );
}

/** Whether `value` is a `LaunchConfig`. */
export function isLaunchConfig(value: unknown): boolean {
  const config = (value ?? {}) as LaunchConfig;
  const { hStream, attrs } = config;
  return (
    hasLaunchSizes(config) &&
    (hStream === null || isUint64(hStream)) &&
    Array.isArray(attrs) &&
    [...attrs].every(isAttribute)
  );
}

/** Whether `value` is a `KernelNodeParams`. It is asked once for each launch of a batch, so it makes no garbage. */
export function isKernelNodeParams(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  const node = value as KernelNodeParams;
  return (node.func === null || isUint64(node.func)) && hasLaunchSizes(node) && ArrayBuffer.isView(node.params);
}
