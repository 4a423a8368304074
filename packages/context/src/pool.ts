// Where device memory comes from, and what is done when there is none.

import {
  type Backend,
  DeviceAttribute,
  type DeviceHandle,
  type DevicePointer,
  MemoryConstant,
  PoolAttribute,
} from '@cu/driver';
import { cudaError, hasCode } from '@cu/driver/internal';
import { cleanUp } from './clean-up.ts';
import { contextsOn } from './context-start.ts';
import type { ContextState } from './context-state.ts';
import { formatBytes } from './format-bytes.ts';
import { reclaimNow } from './reclaim.ts';
import { releaseInDriver } from './releases.ts';
import { releaseRetiredArrays } from './retirement.ts';
import type { Row, RowKind } from './row.ts';
import type { Timeline } from './timeline.ts';

/** What a context's memory is doing, over all threads. */
export interface MemoryReport {
  /** In buffers and arrays that have not been freed. */
  readonly liveBytes: number;
  /** Kept for the next buffers and arrays. `context.trim()` gives it back to the device. */
  readonly pooledBytes: number;
  /** Host memory in `PinnedBuffer`s. */
  readonly pinnedBytes: number;
  /** In `ManagedBuffer`s, on the host or on a device. */
  readonly managedBytes: number;
  /** Host memory that the library has pinned, to copy through. */
  readonly stagingBytes: number;
  /** Free on the device, which other contexts and processes use too. */
  readonly freeBytes: number;
  readonly totalBytes: number;
}

/** Where device memory comes from: the context's pool, or `cuMemAlloc`. */
export type DeviceMemoryKind = 'poolMemory' | 'plainMemory';

const minPruneCount = 64;

/** Makes a pool that keeps what is freed, and returns its handle; or 0, if the device has no pools. */
export function createPool(cu: Backend, device: DeviceHandle): number {
  if (!cu.cuDeviceGetAttribute(DeviceAttribute.MEMORY_POOLS_SUPPORTED, device)) return 0;
  const pool = cu.cuMemPoolCreate({
    allocType: MemoryConstant.ALLOCATION_TYPE_PINNED,
    handleTypes: MemoryConstant.HANDLE_TYPE_NONE,
    location: { type: MemoryConstant.LOCATION_TYPE_DEVICE, id: device },
  });
  cu.cuMemPoolSetAttribute(pool, PoolAttribute.RELEASE_THRESHOLD, Number.MAX_SAFE_INTEGER);
  return pool;
}

/** Allocates in the order of `timeline`, whose context must be current. */
export function allocate(timeline: Timeline, byteLength: number, kind: DeviceMemoryKind): DevicePointer {
  if (byteLength === 0) return 0;
  const { context, handle } = timeline;
  const { cu, pool } = context;
  return allocateWith(context, byteLength, () =>
    pool && kind === 'poolMemory' ? cu.cuMemAllocFromPoolAsync(byteLength, pool, handle) : cu.cuMemAlloc(byteLength),
  );
}

/** Makes a call that takes device memory, and makes room if there is none. The context must be current. */
export function allocateWith<T extends number>(context: ContextState, byteLength: number, take: () => T): T {
  const first = attempt(take);
  if (first) return first;

  if (byteLength <= context.cu.cuMemGetInfo()[1]) {
    reclaimNow();
    context.spares.clear();
    const afterReclaiming = attempt(take);
    if (afterReclaiming) return afterReclaiming;
    cleanUp(contextsOn(context.cu, context.row.device).map((other) => () => trim(other)));
    const afterWaiting = attempt(take);
    if (afterWaiting) return afterWaiting;
  }

  // A failed request leaves the pool holding all that it could get.
  if (context.pool) context.cu.cuMemPoolTrimTo(context.pool, 0);
  const { liveBytes, freeBytes, totalBytes } = reportMemory(context);
  throw cudaError(
    'CUDA_ERROR_OUT_OF_MEMORY',
    `Cannot allocate ${formatBytes(byteLength)} in ${context.describe()}.`,
    `Requested: ${byteLength} bytes. Live in this context: ${liveBytes} bytes. Free on the device: ${freeBytes} of ${totalBytes} bytes.`,
    'Unreachable buffers have been reclaimed already. Dispose of others, or work in smaller parts.',
  );
}

function attempt<T>(take: () => T): T | undefined {
  try {
    return take();
  } catch (error) {
    if (hasCode(error, 'CUDA_ERROR_OUT_OF_MEMORY')) return undefined;
    throw error;
  }
}

/** Frees device memory, after the work that `timeline` has been given. Its context must be current. */
export function free(timeline: Timeline, row: Row): void {
  const { cu, freedOn } = timeline.context;
  if (row.kind !== 'poolMemory') {
    timeline.synchronize();
    releaseInDriver(cu, row);
    return;
  }
  cu.cuMemFreeAsync(row.handle, timeline.handle);
  if (freedOn.has(timeline)) return;
  if (freedOn.size >= minPruneCount) for (const other of freedOn) if (other.isOver) freedOn.delete(other);
  freedOn.add(timeline);
}

/** Waits for this thread's frees, and gives the pool's unused memory back to the device. */
export function trim(context: ContextState): void {
  const { pool, freedOn } = context;
  context.spares.clear();
  for (const timeline of freedOn) timeline.synchronize();
  freedOn.clear();
  releaseRetiredArrays(context);
  if (pool) context.within((cu) => cu.cuMemPoolTrimTo(pool, 0));
}

/** Measures a context's memory. */
export function reportMemory(context: ContextState): MemoryReport {
  const bytesIn = (kind: RowKind): number =>
    context.rows(kind).reduce((sum, { size, isSpare }) => (isSpare ? sum : sum + size), 0);
  return context.within((cu) => {
    const [freeBytes, totalBytes] = cu.cuMemGetInfo();
    const reservedBytes = context.pool ? cu.cuMemPoolGetAttribute(context.pool, PoolAttribute.RESERVED_MEM_CURRENT) : 0;
    const plainSpares = context.rows('plainMemory').reduce((sum, { size, isSpare }) => (isSpare ? sum + size : sum), 0);
    const liveInPool = bytesIn('poolMemory');
    return {
      liveBytes: liveInPool + bytesIn('plainMemory') + bytesIn('array'),
      pooledBytes: Math.max(0, reservedBytes - liveInPool) + plainSpares,
      pinnedBytes: bytesIn('pinnedMemory'),
      managedBytes: bytesIn('managedMemory'),
      stagingBytes: bytesIn('stagingMemory'),
      freeBytes,
      totalBytes,
    };
  });
}
