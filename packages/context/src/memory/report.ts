import { PoolAttribute } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import type { Kind } from '../ownership/kind.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { accountOf } from './account.ts';
import { plainMemoryKind, poolMemoryKind } from './kinds.ts';

/** What a context's memory is doing, over all threads. */
export interface MemoryReport {
  /** In buffers and arrays that have not been freed. */
  readonly liveBytes: number;
  /**
   * The most that `liveBytes` has been, since the context began or `context.resetPeakMemory()` was called.
   *
   * With one thread it is exact. It can be off by the small blocks that other threads keep for reuse. Each keeps
   * up to 1/512 of the device's memory or of the limit, whichever is less, or 32 MiB if that is more.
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
