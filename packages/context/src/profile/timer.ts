// Times work with a pair of events, and reads the pairs once their streams have passed them.

import { now } from '@cu/base';
import { EventFlag, type EventHandle, type StreamHandle } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { eventKind } from '../context/kinds.ts';
import { type ContextPart, contextPart } from '../context/parts.ts';
import { streamsOf } from '../stream/context-streams.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { Blocker, maxBlockMs } from './blocker.ts';

/** When some work ran. */
export interface Timing {
  /** On the clock of `now()`, unless the backend owns time. */
  readonly startMs: number;
  readonly durationMs: number;
  /** Whether the host took so long to enqueue it that its stream may have been waiting for that. */
  readonly mayIncludeHostTime: boolean;
}

/** Is given a timing, or nothing if work failed or the context ended before the events were read. */
type Listener = (timing: Timing | undefined) => void;

interface EventPair {
  readonly start: EventHandle;
  readonly end: EventHandle;
  readonly mayIncludeHostTime: boolean;
}

/** The driver gives times as 32-bit floats, so they are measured from an event that is at most about this much older. */
const maxAnchorAgeMs = 100;
const calibrationCount = 8;
const minSweepCount = 1024;

/** One thread's timer in one context. Its events are reused, so their number follows the work in flight. */
export class Timer implements ContextPart {
  readonly #context: ContextState;
  readonly #blocker: Blocker;
  /** Has no work but the timer's own. */
  readonly #stream: StreamHandle | null;
  readonly #unused: EventHandle[] = [];
  /** The pairs that have not been read, in each stream's order. */
  readonly #unread = new Map<StreamState, (EventPair & { readonly listener: Listener })[]>();
  #unreadCount = 0;
  #sweepAt = minSweepCount;
  /** What a pair measures with no work between its events. A simulated event takes no time. */
  readonly #overheadMs: number;
  /** An event whose time is known. */
  #anchor: EventHandle;
  #anchorMs = 0;

  /** Call it within the context. */
  constructor(context: ContextState) {
    this.#context = context;
    this.#blocker = new Blocker(context);
    const { entry, stream } = streamsOf(context).create({ blocking: false });
    context.keepInternal(entry);
    this.#stream = stream.handle;
    this.#anchor = this.#takeEvent();
    const calibrate = (): number => Math.min(...Array.from({ length: calibrationCount }, () => this.#timeNothing()));
    this.#overheadMs = context.ownsTime ? 0 : calibrate();
  }

  /** Sets its clock by the host's. Call it within the context, before the first `time` of a profile. */
  setClock(): void {
    const { cu, ownsTime } = this.#context;
    cu.cuEventRecord(this.#anchor, this.#stream);
    cu.cuEventSynchronize(this.#anchor);
    this.#anchorMs = ownsTime ? 0 : now();
  }

  /** Times what `enqueue` gives `stream`. If that throws, `listener` is never called. Call it within the context. */
  time(stream: StreamState, enqueue: () => void, { blocks }: { blocks: boolean }, listener: Listener): void {
    if (this.#unreadCount >= this.#sweepAt) {
      this.read();
      this.#sweepAt = this.#unreadCount + minSweepCount;
    }
    const pair = this.#bracket(stream.handle, enqueue, blocks);
    const queue = this.#unread.get(stream) ?? [];
    this.#unread.set(stream, queue);
    queue.push({ ...pair, listener });
    this.#unreadCount++;
  }

  /** Reads the pairs whose work has finished, without waiting. */
  read(): void {
    if (this.#unreadCount === 0) return;
    if (this.#context.isLive) this.#context.whileOpen(() => this.#readFinished());
    else this.abandon();
  }

  /** Gives up on the pairs that have not been read. */
  abandon(): void {
    const pairs = [...this.#unread.values()].flat();
    this.#unread.clear();
    this.#unreadCount = 0;
    for (const { start, end, listener } of pairs) {
      this.#unused.push(start, end);
      listener(undefined);
    }
  }

  onDrained(): void {
    this.#readFinished();
  }

  onThreadExit(): void {
    this.abandon();
  }

  #readFinished(): void {
    for (const [stream, queue] of this.#unread) {
      for (let pair = queue[0]; pair && this.#context.cu.cuEventQuery(pair.end); pair = queue[0]) {
        const timing = this.#timingOf(pair);
        queue.shift();
        this.#unreadCount--;
        pair.listener(timing);
      }
      if (queue.length === 0) this.#unread.delete(stream);
    }
  }

  #timingOf({ start, end, mayIncludeHostTime }: EventPair): Timing {
    const { cu } = this.#context;
    const durationMs = Math.max(0, cu.cuEventElapsedTime(start, end) - this.#overheadMs);
    const startMs = this.#anchorMs + cu.cuEventElapsedTime(this.#anchor, start);
    const isNewAnchor = startMs - this.#anchorMs > maxAnchorAgeMs;
    this.#unused.push(end, isNewAnchor ? this.#anchor : start);
    if (isNewAnchor) [this.#anchor, this.#anchorMs] = [start, startMs];
    return { startMs, durationMs, mayIncludeHostTime };
  }

  #bracket(stream: StreamHandle | null, enqueue: () => void, blocks: boolean): EventPair {
    const { cu, ownsTime } = this.#context;
    const [start, end] = [this.#takeEvent(), this.#takeEvent()];
    const beganAtMs = now();
    let mayIncludeHostTime = false;
    const enqueueAll = (): void => {
      cu.cuEventRecord(start, stream);
      enqueue();
      cu.cuEventRecord(end, stream);
      // Nothing has released the stream yet, so it has passed the start only if the blocker gave up.
      mayIncludeHostTime = blocks && !ownsTime && now() - beganAtMs > maxBlockMs && cu.cuEventQuery(start);
    };
    try {
      if (blocks) this.#blocker.blockDuring(stream, enqueueAll);
      else enqueueAll();
    } catch (error) {
      this.#unused.push(start, end);
      throw error;
    }
    return { start, end, mayIncludeHostTime };
  }

  #timeNothing(): number {
    const { cu } = this.#context;
    const { start, end } = this.#bracket(this.#stream, () => {}, true);
    cu.cuEventSynchronize(end);
    this.#unused.push(start, end);
    return cu.cuEventElapsedTime(start, end);
  }

  #takeEvent(): EventHandle {
    const context = this.#context;
    const event = this.#unused.pop();
    if (event !== undefined) return event;
    return context.ownInternal(eventKind, context.cu.cuEventCreate(EventFlag.DEFAULT)).handle as EventHandle;
  }
}

/** This thread's timer in a context. Call it within the context. */
export const timerOf = contextPart('timer', (context) => new Timer(context));
