// Where device memory comes from, and what is done when there is none.

import { cudaError, formatBytes, hasCode } from '@cu/base';
import { type Backend, DeviceAttribute, type DeviceHandle, MemoryConstant, PoolAttribute } from '@cu/driver';
import type { ContextState } from './context-state.ts';
import { retryAfterReclaim } from './out-of-memory.ts';
import { releaseInDriver } from './releases.ts';
import { releaseRetiredArrays, tidy } from './retirement.ts';
import type { Row, RowKind } from './row.ts';
import type { Timeline } from './timeline.ts';

/** What a context's memory is doing, over all threads. */
export interface MemoryReport {
  /** In buffers and arrays that have not been freed. */
  readonly liveBytes: number;
  /** The most that `liveBytes` may become: `Infinity`, unless `context.setMemoryLimit()` has been called. */
  readonly limitBytes: number;
  /** Kept for the next buffers and arrays. It goes back to the device when the program is idle, or by `context.trim()`. */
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
export function allocate(timeline: Timeline, byteLength: number, kind: DeviceMemoryKind): Row {
  const { context, handle } = timeline;
  const { cu, pool } = context;
  return allocateWith(context, kind, byteLength, () => {
    if (byteLength === 0) return 0;
    return pool && kind === 'poolMemory'
      ? cu.cuMemAllocFromPoolAsync(byteLength, pool, handle)
      : cu.cuMemAlloc(byteLength);
  });
}

/** Makes a call that takes device memory, within the context's limit, and makes room if need be. The context must be current. */
export function allocateWith(
  context: ContextState,
  kind: DeviceMemoryKind | 'array',
  byteLength: number,
  take: () => number,
): Row {
  const { account } = context;
  const attempt = (): Row => {
    if (byteLength > 0 && !account.tryCharge(byteLength)) throw outOfMemory(context, byteLength);
    try {
      return context.own(kind, take(), { size: byteLength });
    } catch (error) {
      account.refund(byteLength);
      throw error;
    }
  };
  try {
    return attempt();
  } catch (first) {
    return allocateAfter(first, context, byteLength, attempt);
  }
}

function allocateAfter(first: unknown, context: ContextState, byteLength: number, attempt: () => Row): Row {
  const { cu, pool, account } = context;
  try {
    const isHopeless = isOutOfMemory(first) && byteLength > Math.min(cu.cuMemGetInfo()[1], account.limitBytes);
    if (isHopeless) throw first;
    return retryAfterReclaim(context, first, attempt);
  } catch (error) {
    if (!isOutOfMemory(error)) throw error;
    // A failed request leaves the pool holding all that it could get.
    if (pool) cu.cuMemPoolTrimTo(pool, 0);
    throw outOfMemory(context, byteLength);
  }
}

function isOutOfMemory(error: unknown): boolean {
  return hasCode(error, 'CUDA_ERROR_OUT_OF_MEMORY');
}

function outOfMemory(context: ContextState, byteLength: number): Error {
  const { liveBytes, limitBytes, freeBytes, totalBytes } = reportMemory(context);
  const isOverLimit = liveBytes + byteLength > limitBytes;
  return cudaError(
    'CUDA_ERROR_OUT_OF_MEMORY',
    `Cannot allocate ${formatBytes(byteLength)} in ${context.describe()}.`,
    `Requested: ${byteLength} bytes. Live in this context: ${liveBytes} bytes. Free on the device: ${freeBytes} of ${totalBytes} bytes.`,
    ...(isOverLimit ? [`That would pass the limit of ${limitBytes} bytes that context.setMemoryLimit() has set.`] : []),
    'Unreachable buffers have been reclaimed already. Dispose of others, or work in smaller parts.',
  );
}

/** Limits the device memory of a context's buffers and arrays. */
export function setMemoryLimit(context: ContextState, limitBytes: number): void {
  context.within((cu) => {
    context.account.limitBytes = limitBytes;
    // The pool gives back what it has beyond this whenever the host waits.
    const threshold = Math.min(limitBytes, Number.MAX_SAFE_INTEGER);
    if (context.pool) cu.cuMemPoolSetAttribute(context.pool, PoolAttribute.RELEASE_THRESHOLD, threshold);
  });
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
  if (context.hasRetired) tidy(context);
  if (pool) context.within((cu) => cu.cuMemPoolTrimTo(pool, 0));
}

/** What the pool has taken from the device and no allocation is using. */
export function pooledBytesOf(context: ContextState): number {
  const { pool } = context;
  if (!pool) return 0;
  const read = (attribute: number): number => context.within((cu) => cu.cuMemPoolGetAttribute(pool, attribute));
  return read(PoolAttribute.RESERVED_MEM_CURRENT) - read(PoolAttribute.USED_MEM_CURRENT);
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
      limitBytes: context.account.limitBytes,
      pooledBytes: Math.max(0, reservedBytes - liveInPool) + plainSpares,
      pinnedBytes: bytesIn('pinnedMemory'),
      managedBytes: bytesIn('managedMemory'),
      stagingBytes: bytesIn('stagingMemory'),
      freeBytes,
      totalBytes,
    };
  });
}
