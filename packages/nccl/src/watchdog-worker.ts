// The thread that aborts collectives which wait too long, since the ranks' own thread may be blocked behind them. It also
// makes the slow calls that load NCCL and that end a communicator.

import { parentPort } from 'node:worker_threads';
import { cleanUp, hasCode } from '@cu/base';
import { Abortable, type ContextState, dereference, isIdle } from '@cu/context/internal';
import { backend } from '@cu/driver';
import { type CommHandle, NcclState, ncclReleases } from '@cu/driver/internal';
import { Cause, HeartbeatState, Phase, type WatchRequest } from './rank/watchdog-protocol.ts';

interface Watched extends Omit<WatchRequest, 'context'> {
  readonly context: ContextState;
  readonly communicator: Abortable;
  /** When the collective that is running was first seen. */
  seenAt: number;
}

const periodMs = 50;
/** How many queries are sure to make the simulator run the work that is ready. */
const nudgeCount = 64;

const port = parentPort as NonNullable<typeof parentPort>;
const cu = backend();
cu.cuInit(0);
const nccl = cu.library('nccl');
const ranks = new Set<Watched>();
let timer: NodeJS.Timeout | undefined;

port.on('message', onRequest);
port.postMessage('ready');

function onRequest(request: WatchRequest | 'look'): void {
  if (request !== 'look') {
    const { context, entry } = dereference(cu, request);
    ranks.add({ ...request, context, communicator: new Abortable(context, entry), seenAt: 0 });
  }
  // A join that fails before it has any rank sends only 'look'.
  timer ??= setInterval(onTimer, periodMs);
  look();
}

/** Only this ends the thread. A rank can have ended by the time its request arrives, with the next rank's still in the port. */
function onTimer(): void {
  if (ranks.size > 0) {
    look();
    return;
  }
  clearInterval(timer);
  // Deno's port has no `close`.
  port.off('message', onRequest);
}

function look(): void {
  // Ranks of one thread cannot go on without each other, so one's failure is the failure of all.
  const cause = [...ranks].map(failureCauseOf).find(Boolean);
  if (cause) {
    for (const { communicator, phase } of ranks) {
      if (Atomics.load(phase, 0) !== Phase.Open) continue;
      communicator.markAborted(cause);
      Atomics.store(phase, 0, Phase.ToAbort);
    }
  }
  for (const rank of ranks)
    if (Atomics.load(rank.phase, 0) !== Phase.Open || !rank.communicator.entry.isLive) end(rank);
}

function failureCauseOf(rank: Watched): number | undefined {
  const { context, communicator, heartbeat } = rank;
  const beat = Atomics.compareExchange(heartbeat, 0, HeartbeatState.Running, HeartbeatState.Seen);
  if (beat === HeartbeatState.Running) rank.seenAt = performance.now();
  if (beat !== HeartbeatState.Seen || !communicator.enter()) return undefined;
  try {
    const state = nccl?.ncclCommGetAsyncError(communicator.entry.handle as CommHandle);
    if (state !== NcclState.Success && state !== NcclState.InProgress) return state;
    if (performance.now() - rank.seenAt < (rank.timeoutMs[0] as number)) return undefined;
    // The simulator runs work only when it is queried, so a collective there can look stuck when it is not.
    if (context.ownsTime) for (let count = 0; count < nudgeCount && !isIdle(context); count++);
    return Atomics.load(heartbeat, 0) === HeartbeatState.Seen ? Cause.TimedOut : undefined;
  } catch (error) {
    if (hasCode(error, 'CU_DISPOSED', 'CU_SIM_ENDED')) return undefined;
    throw error;
  } finally {
    communicator.leave();
  }
}

function end(rank: Watched): void {
  const { context, communicator, phase } = rank;
  const how = Atomics.load(phase, 0) === Phase.ToDestroy ? 'ncclCommDestroy' : 'ncclCommAbort';
  ranks.delete(rank);
  try {
    cleanUp([() => context.withinSlow(() => communicator.end(ncclReleases[how]))]);
  } finally {
    Atomics.store(phase, 0, Phase.Ended);
  }
}
