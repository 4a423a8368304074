// Where device memory comes from, and what is done when there is none.

import { cudaError, formatBytes, hasCode } from '@cu/base';
import { PoolAttribute } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { withReclaim } from '../context/out-of-memory.ts';
import { contextPart } from '../context/parts.ts';
import { destroyResource, type Kind } from '../ownership/kind.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { accountOf } from './account.ts';
import { type MemoryKind, plainMemoryKind, poolMemoryKind } from './kinds.ts';
import { explainLiveMemory } from './live-allocations.ts';

/** What a context's memory is doing, over all threads. */
export interface MemoryReport {
  /** In buffers and arrays that have not been freed. */
  readonly liveBytes: number;
  /**
   * The most that `liveBytes` has been, since the context began or `context.resetPeakMemory()` was called.
   *
   * With one thread it is exact. It can be off by the small blocks that other threads keep for reuse, up to 32 MiB
   * each.
   */
  readonly peakBytes: number;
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

const minPruneCount = 64;

/** The streams on which this thread has freed memory that may not be back in the pool yet. */
const freesOf = contextPart('frees', () => {
  const streams = new Set<StreamState>();
  return {
    streams,
    finishFrees(): void {
      for (const stream of streams) stream.synchronize();
      streams.clear();
    },
    onThreadExit: (): void => streams.clear(),
  };
});

/** Allocates in the order of `stream`, whose context must be current. */
export function allocate(stream: StreamState, byteLength: number, kind: MemoryKind): LedgerEntry {
  const { context, handle } = stream;
  const { cu, pool } = context;
  return allocateWith(context, kind, byteLength, () => {
    if (byteLength === 0) return 0;
    return pool && kind === poolMemoryKind
      ? cu.cuMemAllocFromPoolAsync(byteLength, pool, handle)
      : cu.cuMemAlloc(byteLength);
  });
}

/** Makes a call that takes device memory, within the context's limit, and makes room if need be. The context must be current. */
export function allocateWith(
  context: ContextState,
  kind: MemoryKind,
  byteLength: number,
  take: () => number,
): LedgerEntry {
  const account = accountOf(context);
  const attempt = (): LedgerEntry => {
    if (byteLength > 0 && !account.tryCharge(byteLength)) throw outOfMemory(context, byteLength);
    try {
      return context.own(kind, take(), { byteLength });
    } catch (error) {
      account.refund(byteLength);
      throw error;
    }
  };
  let entry: LedgerEntry;
  try {
    entry = attempt();
  } catch (first) {
    entry = allocateAfter(first, context, byteLength, attempt);
  }
  account.noteAllocated(entry);
  return entry;
}

function allocateAfter(
  first: unknown,
  context: ContextState,
  byteLength: number,
  attempt: () => LedgerEntry,
): LedgerEntry {
  const { cu, pool } = context;
  try {
    const isHopeless =
      isOutOfMemory(first) && byteLength > Math.min(cu.cuMemGetInfo()[1], accountOf(context).limitBytes);
    if (isHopeless) throw first;
    return withReclaim(context, attempt, { failure: first });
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
  return cudaError(
    'CUDA_ERROR_OUT_OF_MEMORY',
    `Cannot allocate ${formatBytes(byteLength)} in ${context.describe()}.`,
    `Requested: ${byteLength} bytes. Live in this context: ${liveBytes} bytes. Free on the device: ${freeBytes} of ${totalBytes} bytes.`,
    liveBytes + byteLength > limitBytes &&
      `That would pass the limit of ${limitBytes} bytes that context.setMemoryLimit() has set.`,
    ...explainLiveMemory(context),
    'Unreachable buffers have been reclaimed already. Dispose of others, or work in smaller parts.',
  );
}

/** Limits the device memory of a context's buffers and arrays. */
export function setMemoryLimit(context: ContextState, limitBytes: number): void {
  context.within((cu) => {
    accountOf(context).limitBytes = limitBytes;
    // The pool gives back what it has beyond this whenever the host waits.
    const threshold = Math.min(limitBytes, Number.MAX_SAFE_INTEGER);
    if (context.pool) cu.cuMemPoolSetAttribute(context.pool, PoolAttribute.RELEASE_THRESHOLD, threshold);
  });
}

/** Frees device memory, after the work that `stream` has been given. Its context must be current. */
export function free(stream: StreamState, entry: LedgerEntry): void {
  const { cu } = stream.context;
  if (!entry.is(poolMemoryKind)) {
    stream.synchronize();
    destroyResource(cu, entry);
    return;
  }
  cu.cuMemFreeAsync(entry.handle, stream.handle);
  const freedOn = freesOf(stream.context).streams;
  if (freedOn.has(stream)) return;
  if (freedOn.size >= minPruneCount) for (const other of freedOn) if (other.isOver) freedOn.delete(other);
  freedOn.add(stream);
}

/** Measures a context's memory. */
export function reportMemory(context: ContextState): MemoryReport {
  const entries = context.entries();
  const bytesIn = (isCounted: (entry: LedgerEntry) => boolean): number =>
    entries.reduce((sum, entry) => (isCounted(entry) ? sum + entry.byteLength : sum), 0);
  const liveAs = (memory: Kind['memory']): number =>
    bytesIn(({ kind, isCached }) => kind.memory === memory && !isCached);
  return context.within((cu) => {
    const [freeBytes, totalBytes] = cu.cuMemGetInfo();
    const reservedBytes = context.pool ? cu.cuMemPoolGetAttribute(context.pool, PoolAttribute.RESERVED_MEM_CURRENT) : 0;
    const liveInPool = bytesIn((entry) => !entry.isCached && entry.is(poolMemoryKind));
    const liveBytes = liveAs('device') + liveAs('array');
    const { peakBytes, limitBytes } = accountOf(context);
    return {
      liveBytes,
      peakBytes: Math.max(peakBytes, liveBytes),
      limitBytes,
      pooledBytes:
        Math.max(0, reservedBytes - liveInPool) + bytesIn((entry) => entry.isCached && entry.is(plainMemoryKind)),
      pinnedBytes: liveAs('pinned'),
      managedBytes: liveAs('managed'),
      stagingBytes: liveAs('staging'),
      freeBytes,
      totalBytes,
    };
  });
}
