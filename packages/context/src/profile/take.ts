// Taking a profile: of a function, or of a thread until it ends.

import { blockUntil, CudaError, cleanUp, invalid, now, warnAndFail } from '@cu/base';
import { ContextState } from '../context/context-state.ts';
import { streamsOf } from '../stream/context-streams.ts';
import { current } from '../stream/current.ts';
import { deferredWork } from '../stream/deferred-work.ts';
import { poll } from '../stream/poller.ts';
import type { PendingWork } from '../stream/stream-state.ts';
import { ProfileLog } from './log.ts';
import { Profile } from './profile.ts';
import { ThreadProfiler } from './profiler.ts';
import type { ProfileRecord } from './records.ts';

/** How often a thread's records are passed on. One that is killed or terminated loses the rest. */
const writeIntervalMs = 200;
/** How long a thread's exit waits for the work that the program has left running. */
const maxExitWaitMs = 5000;

/**
 * Calls `fn`, and times each launch, copy, fill and library call that this thread enqueues until `fn` settles, in any
 * context. Resolves when that work is done, with a profile that prints as a table and can be saved as a timeline.
 *
 * It covers any async task of the thread, and rejects if `fn` or the work fails. Profiles may nest and overlap. The
 * table prints its first 30 rows.
 *
 * | operation | what is timed | bytes |
 * |---|---|---|
 * | A kernel of yours | Each launch | Not known |
 * | A kernel of an array operation | Each launch. In a scope, the line is the one that had the work enqueued: the scope's own, or a read | What it reads plus what it writes |
 * | `cuBLAS`, `cuFFT`, `cuSOLVER` | Each call, with all its kernels | Its operands and results |
 * | `NCCL allReduce` and the like | A rank's part of a group, with its wait for the other ranks | The rank's operands |
 * | `upload`, `download`, `prefetch` | Each transfer. Pageable memory goes in pieces of 16 MiB, which count one by one | Its size |
 * | `copy`, `peer copy`, `fill` | Each call | Its size |
 * | `graph of …`, `batch of …` | Each launch of a graph, or of up to 512 launches of a batch, as a whole. To see a graph's kernels, profile the function that it was captured from | Not known |
 *
 * Work that you give the driver or a native library directly is not seen.
 *
 * **Accuracy and cost**
 *
 * Each operation is timed by a pair of events, minus the time that an empty pair measures. A kernel of one thread
 * blocks the stream until the host has enqueued the operation and both events, so the host's time is not counted, even
 * on an idle stream.
 *
 * | case | what its time includes |
 * |---|---|
 * | A row with `*` | The host took over 1 ms to enqueue it, and the stream went on. A library's first call does that as it loads its code, so run the work once before you profile it |
 * | A transfer | Its stream is not blocked, so on an idle one the host's call counts too |
 * | Work that overlaps other work | The time that it waited for its share of the device |
 * | A stream that several threads use | Any work that another thread enqueued between the two events |
 *
 * During a profile, each operation costs the host a stack trace, two events and one more launch. Small operations are
 * therefore further apart than they would be: trust their own times, and not the gaps. With no profile, the only cost
 * to a launch is one check of a field.
 *
 * On the simulator a profile's own queries run work, which can hide a missing wait. Look for races without one.
 */
export async function profile<T>(fn: () => T): Promise<Profile<Awaited<T>>> {
  if (typeof fn !== 'function') throw invalid('profile', 'a function', fn, 'Call it as profile(() => step()).');
  current.checkNotCapturing('profile', 'a capture runs no work', 'Profile graph.launch() instead.');
  for (const work of pendingWork()) work.flush();
  const startedAtMs = now();
  const log = new ProfileLog(startedAtMs);
  const profiler = ThreadProfiler.start(log);
  let result: Awaited<T>;
  try {
    result = await fn();
    await Promise.all(pendingWork().map(({ settled }) => settled));
  } finally {
    profiler.stop(log);
  }
  const isComplete = (): boolean => {
    profiler.read();
    return log.awaitedCount === 0;
  };
  await poll({ ownsTime: ContextState.live().some(({ ownsTime }) => ownsTime) }, log, isComplete);
  return new Profile(log.take(), now() - startedAtMs, result);
}

/** Profiles the rest of this thread's life, with times from `originMs` of `now()`. `write` is given the records as they come. */
export function profileThread(originMs: number, write: (records: ProfileRecord[]) => void): void {
  const log = new ProfileLog(originMs);
  const profiler = ThreadProfiler.start(log);
  const isComplete = (): boolean => {
    inPlaceOfProgram(() => profiler.read());
    write(log.take());
    return log.awaitedCount === 0;
  };
  setInterval(isComplete, writeIntervalMs).unref();
  process.on('exit', () => {
    if (!blockUntil(isComplete, maxExitWaitMs)) write([{ untimedCount: log.awaitedCount }]);
  });
}

/** This thread's work that is still partly in JavaScript, once what scopes have recorded has been enqueued. */
function pendingWork(): PendingWork[] {
  deferredWork.recorder?.beforeWait();
  return ContextState.live().flatMap((context) => [...streamsOf(context).pending]);
}

/** The program meets a fault at its own next wait. The simulator reports a finding only once, so that must not be lost. */
function inPlaceOfProgram(query: () => void): void {
  try {
    cleanUp([query]);
  } catch (error) {
    if (!(error instanceof CudaError)) throw error;
    warnAndFail('CU_UNAWAITED_FAILURE', 'Work that the program had not waited for has failed.', error);
  }
}
