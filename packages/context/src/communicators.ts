// What a context knows of NCCL's communicators; the rest is in @cu/nccl. A collective waits on the device for other
// ranks, so a context cannot end until it is aborted. And after an abort its stream goes on as if it had succeeded, so
// the host's waits must be told otherwise.

import type { CudaError } from '@cu/base';
import { cudaError, now } from '@cu/base';
import type { CommHandle } from '@cu/driver/internal';
import type { ContextState } from './context-state.ts';
import type { Row } from './row.ts';
import type { Share } from './share.ts';
import { thread } from './thread.ts';

/** A share that can say why its work was cut short. */
export interface Spoiler {
  failure(): CudaError;
}

/** A communicator's `counter` is the number of threads that are inside NCCL with it, plus this once it is being ended. */
const endingWeight = 1 << 16;
/** A thread that is still inside by then is stuck behind the very work that the abort will end, or was terminated. */
const leavingMs = 1000;

/** Blocks until `isOver()`, for at most `limitMs`, and says whether it was. */
export function blockUntil(isOver: () => boolean, limitMs: number): boolean {
  const startedAt = now();
  let nothing: Int32Array | undefined;
  while (!isOver()) {
    const waitedMs = now() - startedAt;
    if (waitedMs >= limitMs) return false;
    if (waitedMs < 2) continue;
    nothing ??= new Int32Array(new SharedArrayBuffer(4));
    Atomics.wait(nothing, 0, 0, 1);
  }
  return true;
}

/** Keeps other threads from ending a communicator until `row.count(-1)`. False if one has begun to. */
export function enterCommunicator(row: Row): boolean {
  if (!row.isLive) return false;
  if (row.count(1) < endingWeight) return true;
  row.count(-1);
  return false;
}

/** Has NCCL end a communicator, unless another thread was first. It blocks while a graph has any of its work. */
export function endCommunicator({ cu }: ContextState, row: Row, how: 'ncclCommAbort' | 'ncclCommDestroy'): void {
  if (!row.isLive || row.count(endingWeight) >= endingWeight) return;
  blockUntil(() => row.counter % endingWeight === 0, leavingMs);
  cu.library('nccl')?.[how](row.handle as CommHandle);
}

/** Makes the waits of all threads in the context fail, for as long as `row` lives. Only the first `reason` counts. */
export function spoil(context: ContextState, row: Row, reason: number): void {
  if (row.isLive && row.setLink(reason)) context.row.count(1);
}

/** Throws if work that a wait has just seen the end of may have been aborted. `since` is the context's `counter` at its start. */
export function checkUnspoilt(context: ContextState, since?: number): void {
  const counter = context.row.isLive ? context.row.counter : context.finalCounter;
  if (!counter) return;
  const row = context.rows('communicator').find(({ link }) => link !== 0);
  if (!row && (since === undefined || since === counter)) return;
  const share = [...thread.shares].find((each) => each.context === context && each.row.identity === row?.identity);
  throw (
    (share as (Share & Spoiler) | undefined)?.failure() ??
    cudaError(
      'CU_NCCL_ABORTED',
      `A collective in ${context.describe()} was aborted, so the work that this call waited for may be unfinished.`,
      'Waits in that context fail until the communicator has been disposed.',
    )
  );
}
