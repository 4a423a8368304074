// A point across threads. Its token has a cell of shared memory, in which the point's own thread says how far it is:
// an event cannot say that, since one that has not been recorded counts as done.

import { checkProtocol, cleanUp, cudaError, describeThread, hasCode, lostItsMemory, protocol } from '@cu/base';
import { CudaEvent, type Stream, type Token } from '@cu/context';
import { type Marker, poll, shareOf } from '@cu/context/internal';
import type { Item } from './item.ts';
import type { Scheduler } from './scheduler.ts';

const State = { queued: 0, recorded: 1, reached: 2, failed: 3 } as const;
const maxReasonBytes = 1000;

/** What the token of a point is made of. */
export interface PointToken {
  readonly cuToken: 'QueuePoint';
  readonly protocol: number;
  readonly thread: string;
  /** A `State`, the length of `reason`, and whether any queue has been told to wait for it. */
  readonly cell: Int32Array;
  readonly reason: Uint8Array;
  /** Lives until the point is reached or has failed. Absent if it had failed when it was shared. */
  readonly event: Token<CudaEvent> | undefined;
}

/** The shared points of this thread that are neither reached nor failed. */
const open = new Set<PointToken>();

function failOpenPoints(): void {
  for (const token of open) close(token, 'Its thread ended first.');
}

function close(token: PointToken, reason?: string): void {
  if (reason !== undefined) token.cell[1] = new TextEncoder().encodeInto(reason, token.reason).written;
  Atomics.store(token.cell, 0, reason === undefined ? State.reached : State.failed);
  open.delete(token);
  if (open.size === 0) process.off('exit', failOpenPoints);
}

/** The token of a point, whose cell it keeps up to date. */
export class SharedPoint {
  readonly token: PointToken;
  readonly #scheduler: Scheduler;
  readonly #event: CudaEvent | undefined;

  constructor(point: Item<Marker>) {
    const { scheduler, outcome } = point;
    const isLost = outcome && 'error' in outcome;
    const event = isLost
      ? undefined
      : new CudaEvent({ context: scheduler.streamState.context.borrowed, timing: false });
    const memory = new SharedArrayBuffer(12 + maxReasonBytes);
    const token: PointToken = {
      cuToken: 'QueuePoint',
      protocol,
      thread: describeThread(),
      cell: new Int32Array(memory, 0, 3),
      reason: new Uint8Array(memory, 12),
      event: event?.share(),
    };
    this.token = token;
    this.#scheduler = scheduler;
    this.#event = event;
    if (open.size === 0) process.on('exit', failOpenPoints);
    open.add(token);

    const end = (reason?: string): void => {
      close(token, reason);
      cleanUp([() => event?.dispose()]);
    };
    const onError = (error: unknown): void => {
      // The simulator throws each of its findings once, perhaps to this wait, so the queue must fail with it.
      scheduler.fail(error, point.position);
      // The queues that wait for it will fail too, and report the failure themselves.
      if (token.cell[2]) scheduler.reporter.markHandled(error);
      end(error instanceof Error ? String(error) : 'An item threw something that is not an Error.');
    };
    const isPlaced = outcome && 'value' in outcome;
    (isPlaced ? outcome.value.done() : point.promise.then((marker) => marker.done())).then(() => end(), onError);
    if (isPlaced) this.record(outcome.value);
  }

  /** Lets other threads wait on the device. If the stream has been given more since, they wait until it is reached. */
  record(marker: Marker): void {
    const { stream, streamState } = this.#scheduler;
    if (!marker.isReached) {
      if (stream.disposed || streamState.mark() !== marker) return;
      this.#event?.record(stream);
    }
    Atomics.store(this.token.cell, 0, State.recorded);
  }
}

/** The inside of `value`, if it is the token of a point. */
export function readToken(value: unknown): PointToken | undefined {
  const token = value as PointToken | null | undefined;
  if (token?.cuToken !== 'QueuePoint') return undefined;
  checkProtocol(token.protocol, 'tokens');
  if (token.cell?.buffer instanceof SharedArrayBuffer) return token;
  throw lostItsMemory('queue.waitFor');
}

/** Adds a wait for a shared point: in JavaScript until the point is in its stream, and then on the device. */
export function addSharedWait(scheduler: Scheduler, token: PointToken, signal: AbortSignal | undefined): Item<void> {
  token.cell[2] = 1;
  const isPublished = (): boolean => {
    shareOf(scheduler.stream);
    return Atomics.load(token.cell, 0) !== State.queued;
  };
  const wait = (item: Item): void => {
    if (!item.outcome) waitOnDevice(scheduler.stream, token);
  };
  // The other thread runs by the clock even on the simulator, so this wait may pause.
  const run = (item: Item): void | Promise<void> =>
    isPublished() ? wait(item) : poll({ ownsTime: false }, item, isPublished, item.signal).then(() => wait(item));
  return scheduler.add({ kind: 'barrier', run, signal });
}

function waitOnDevice(stream: Stream, token: PointToken): void {
  const event = Atomics.load(token.cell, 0) === State.recorded ? adopt(token) : undefined;
  if (event) {
    cleanUp([() => stream.waitFor(event), () => event.dispose()]);
    return;
  }
  const state = Atomics.load(token.cell, 0);
  if (state === State.reached) return;
  const reason = new TextDecoder().decode(token.reason.slice(0, token.cell[1]));
  throw cudaError(
    'CU_POINT_FAILED',
    `queue.waitFor was given a point that its queue, on ${token.thread}, will never reach.`,
    state === State.failed ? reason : 'Its thread or its context ended first.',
  );
}

function adopt(token: PointToken): CudaEvent | undefined {
  try {
    return CudaEvent.adopt(token.event as Token<CudaEvent>);
  } catch (error) {
    if (hasCode(error, 'CU_DISPOSED')) return undefined;
    throw error;
  }
}
