// Calls wait in JavaScript until their group ends. So a mistake in one leaves NCCL with none, and all can be compared.

import { isPromise } from 'node:util/types';
import { blockUntil, checkSynchronous, cleanUp, cudaError, invalid } from '@cu/base';
import { current, type StreamState, type Work } from '@cu/context/internal';
import type { Rank } from '../rank/rank.ts';
import { Cause } from '../rank/watchdog-protocol.ts';
import { checkIndependent } from './independence.ts';
import { checkMatching } from './matching.ts';
import type { Operation } from './operation.ts';

let open: { readonly operations: Operation[]; readonly capture: unknown } | undefined;

/**
 * Runs a synchronous `fn`, and then enqueues the collectives, sends and receives that it called, as one. Sends and
 * receives that depend on each other need that, and so does a thread with several ranks. Other work that `fn` gives
 * comes before them, and none may use memory that another writes. If it throws, none is enqueued. Groups nest.
 *
 * A rank's calls in a group share one stream and run side by side, so one that writes memory which another uses throws
 * `CU_INVALID_ARGUMENT`. Put a group inside `queue.submit` or `Graph.capture`, not around it.
 *
 * | a group is needed for | without one |
 * |---|---|
 * | Sends and receives that depend on each other, as in a ring or an exchange | Each rank waits for the next, until the timeout |
 * | The calls of a thread that has several ranks | `CU_NCCL_NEEDS_GROUP`, at once. Calls that differ between its ranks throw `CU_NCCL_MISMATCH`. |
 */
export function group<T>(fn: () => T): T {
  const remedy = 'Await what it needs before the group, and its results after.';
  checkSynchronous('group', fn, remedy);
  const outer = open;
  open ??= { operations: [], capture: current.capture };
  const { operations } = open;
  const first = operations.length;
  let result: T;
  try {
    result = fn();
    if (isPromise(result)) throw invalid('group', 'a function that returns no promise', fn, remedy);
  } catch (error) {
    end(operations.splice(first), { failed: true });
    throw error;
  } finally {
    open = outer;
  }
  if (!outer) issue(operations);
  return result;
}

/** Takes over an operation: adds it to the open group, or enqueues it alone. */
export function submit(operation: Operation): void {
  if (!open) issue([operation]);
  else if (open.capture === current.capture) open.operations.push(operation);
  else {
    operation.end({ failed: true });
    current.checkNotCapturing(operation.call, 'its group began outside the capture', 'Begin the group inside it.');
  }
}

function issue(operations: readonly Operation[]): void {
  let failed = true;
  try {
    const streams = streamsByRank(operations);
    checkMatching(operations);
    checkIndependent(operations);
    for (const operation of operations) operation.stage();
    if (streams.size > 0) enqueue(operations, streams);
    for (const operation of operations) operation.deliver();
    failed = false;
  } finally {
    end(operations, { failed });
  }
}

/** The stream of each rank. */
function streamsByRank(operations: readonly Operation[]): Map<Rank, StreamState> {
  const streams = new Map<Rank, StreamState>();
  for (const { call, rank, stream } of operations) {
    if (rank.hold?.ended || !stream.isOpen) {
      throw cudaError('CU_DISPOSED', `The communicator or the stream of ${call} was disposed before its group ended.`);
    }
    rank.checkOpen();
    if ((streams.get(rank) ?? stream) !== stream) {
      throw cudaError(
        'CU_INVALID_ARGUMENT',
        `${call} is on another stream than an earlier call of rank ${rank.rank} in its group.`,
        "A rank's calls in a group run as one. Give them one stream, or use two groups.",
      );
    }
    if (rank.localRanks.length > 1) {
      stream.checkNotCapturing(call, 'this thread has several ranks, and a graph has one', 'Give each rank a Worker.');
    }
    streams.set(rank, stream);
  }
  return streams;
}

function enqueue(operations: readonly Operation[], streams: ReadonlyMap<Rank, StreamState>): void {
  const ranks = [...streams.keys()];
  const { nccl } = ranks[0] as Rank;
  const callNccl = (): void => {
    nccl.ncclGroupStart();
    cleanUp([
      () => {
        for (const operation of operations) operation.rank.context.within(() => operation.enqueue());
      },
      () => nccl.ncclGroupEnd(),
    ]);
  };
  const launch = (): void => {
    ranks.reduce((calls, rank) => () => rank.use(calls), callNccl)();
    // NCCL launches from a thread of its own, and nothing else may be given to the streams until it has.
    for (const rank of ranks) {
      if (blockUntil(() => rank.isSettled(), rank.timeoutMs[0] as number)) continue;
      rank.abort(Cause.TimedOut);
      throw rank.failure();
    }
  };
  try {
    for (const [rank, stream] of streams) {
      rank.heartbeat.start(stream);
      stream.beforeLaunch('NCCL');
      stream.attachToGraph(rank);
      stream.beforeEachLaunch(() => rank.checkOpen());
    }
    [...streams].reduce(
      (calls, [rank, stream]) =>
        () =>
          stream.perform(workOf(rank, operations), calls),
      launch,
    )();
  } catch (error) {
    // Some of the work may have been launched, and the ranks are out of step.
    cleanUp(ranks.map((rank) => () => rank.abort(Cause.Aborted)));
    throw error;
  }
  for (const [rank, stream] of streams) rank.heartbeat.stop(stream);
  for (const stream of streams.values()) stream.afterLaunch('NCCL');
}

/** What a profile calls a rank's part of a group. */
function workOf(rank: Rank, operations: readonly Operation[]): Work {
  const own = operations.filter((operation) => operation.rank === rank);
  const name = `NCCL ${[...new Set(own.map(({ call }) => call.split('.').at(-1)))].join(', ')}`;
  return { kind: 'library', name, byteCount: own.reduce((sum, { x }) => sum + x.byteLength, 0) };
}

function end(operations: readonly Operation[], outcome: { failed: boolean }): void {
  cleanUp(operations.map((operation) => () => operation.end(outcome)));
}
