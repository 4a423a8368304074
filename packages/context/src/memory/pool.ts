// Where device memory comes from, and what is done when there is none.

import { cudaError, formatBytes, hasCode } from '@cu/base';
import { PoolAttribute } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { withReclaim } from '../context/out-of-memory.ts';
import { contextPart } from '../context/parts.ts';
import { destroyResource } from '../ownership/kind.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { accountOf } from './account.ts';
import { type MemoryKind, poolMemoryKind } from './kinds.ts';
import { explainLiveMemory } from './live-allocations.ts';
import { reportMemory } from './report.ts';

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
      hasCode(first, 'CUDA_ERROR_OUT_OF_MEMORY') &&
      byteLength > Math.min(cu.cuMemGetInfo()[1], accountOf(context).limitBytes);
    if (isHopeless) throw first;
    return withReclaim(context, attempt, { failure: first });
  } catch (error) {
    if (!hasCode(error, 'CUDA_ERROR_OUT_OF_MEMORY')) throw error;
    // A failed request leaves the pool holding all that it could get.
    if (pool) cu.cuMemPoolTrimTo(pool, 0);
    throw outOfMemory(context, byteLength);
  }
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
