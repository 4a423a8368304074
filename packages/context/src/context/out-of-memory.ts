// What every call that can run out of memory does about that.

import { CudaError, type CudaErrorCode, cleanUp, singleton } from '@cu/base';
import type { Backend } from '@cu/driver';
import { collectAll } from '../ownership/pacing.ts';
import { thread } from '../ownership/thread.ts';
import type { ContextState } from './context-state.ts';
import { allContexts } from './contexts.ts';
import { askOtherThreads } from './memory-requests.ts';
import { pooledBytesOf, trim } from './trim.ts';

/** A device, as a context names it or before there is one. */
type Where = ContextState | Pick<ContextState, 'cu' | 'ordinal'>;

/** What is particular to a call that can run out. */
export interface ReclaimOptions {
  /** The codes with which a library reports that it has run out. */
  readonly codes?: readonly CudaErrorCode[];
  /** Frees what the caller keeps for reuse, if collecting garbage was not enough. */
  readonly clearCache?: () => void;
  /** Whether the call uses memory that the program may have dropped, so that this thread's garbage must stay. */
  readonly usesGarbage?: boolean;
  /** The error of a first attempt that the caller has made in its own way, such as on another thread. */
  readonly failure?: unknown;
}

const exhaustedCodes: readonly CudaErrorCode[] = ['CUDA_ERROR_OUT_OF_MEMORY', 'CU_TOO_MANY_RESOURCES'];

const state = singleton('outOfMemory', () => ({ isReclaiming: false }));

/**
 * Calls `attempt`. If that runs out of memory, makes what room it can on the device and calls it again, so it must leave
 * nothing behind when it throws. Call this only where anything that the program has dropped can be freed.
 */
export function withReclaim<T>(where: Where, attempt: () => T, options?: ReclaimOptions): T {
  let last = options?.failure;
  try {
    if (last === undefined) return attempt();
  } catch (error) {
    last = error;
  }
  for (const makeRoom of remedies(where.cu, where.ordinal, options)) {
    // Freeing can itself run out, as when it launches a batch that uses the memory.
    if (state.isReclaiming || !isExhaustion(last, options)) break;
    state.isReclaiming = true;
    try {
      if (!('entry' in where ? whileLive(where, makeRoom) : makeRoom())) continue;
    } finally {
      state.isReclaiming = false;
    }
    try {
      return attempt();
    } catch (next) {
      last = next;
    }
  }
  throw last;
}

/** Making room can take seconds, and the caller goes on to use the context's handles. */
function whileLive(context: ContextState, makeRoom: () => boolean): boolean {
  const hasRoom = context.slowly(makeRoom);
  if (!context.isLive) throw context.ended();
  return hasRoom;
}

function isExhaustion(error: unknown, options: ReclaimOptions | undefined): boolean {
  return error instanceof CudaError && [...exhaustedCodes, ...(options?.codes ?? [])].includes(error.code);
}

/** From the cheapest on. Each says whether it may have made room. */
function remedies(cu: Backend, device: number, options: ReclaimOptions | undefined): (() => boolean)[] {
  const inEachContext = (step: (context: ContextState) => void): void =>
    cleanUp(allContexts(cu, device).map((context) => () => step(context)));
  const collect = (): boolean => {
    const shareCount = thread.shares.size;
    collectAll();
    inEachContext((context) => context.askParts('clearCache'));
    return thread.shares.size < shareCount;
  };
  const emptyPools = (): boolean => {
    const shareCount = thread.shares.size;
    options?.clearCache?.();
    let hadUnused = thread.shares.size < shareCount;
    inEachContext((context) => {
      hadUnused ||= context.deferred.areWaiting || pooledBytesOf(context) > 0;
      trim(context);
    });
    return hadUnused;
  };
  // A thread that waits for others answers their requests, and so collects too.
  return options?.usesGarbage ? [emptyPools] : [collect, emptyPools, () => askOtherThreads(allContexts(cu, device))];
}
