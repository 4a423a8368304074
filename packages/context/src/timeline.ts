import { unlessRefused } from '@cu/base';
import { type Backend, type EventHandle, StreamFlag, type StreamHandle } from '@cu/driver';
import type { Capture } from './capture.ts';
import type { ContextState } from './context-state.ts';
import { Marker } from './marker.ts';
import type { Row } from './row.ts';
import type { Share } from './share.ts';

/** An async copy that has not ended. */
export interface UnfinishedCopy {
  readonly timeline: Timeline;
  /** Enqueues the rest now, blocking if it must. */
  flush(): void;
  /** Does all that is left of the host's part now, blocking if it must. */
  finish(): void;
  /** Resolves when it has ended, well or badly. */
  readonly settled: Promise<void> | undefined;
}

/** One thread's view of a stream: it enqueues work, and knows what is ordered after what. */
export class Timeline {
  readonly context: ContextState;
  /** `null` for the default stream. */
  readonly handle: StreamHandle | null;
  /** Whether the driver orders it with the default stream. */
  readonly blocking: boolean;
  /** The position of the last marker that is known to be reached. */
  reachedPosition = 0;
  /** The holder's share of the stream, if it is a `Stream`'s. */
  share: Share | undefined;
  /** Set if its work is recorded into a graph, and not run. */
  declare readonly capture?: Capture;
  #lastPosition = 0;
  #unrecorded: Marker | undefined;
  /** Its end, once this thread may no longer use the stream. */
  #end: Marker | undefined;
  readonly #recorded: Marker[] = [];
  /** For other timelines, the position that this one has been made to wait for. */
  readonly #awaited = new WeakMap<Timeline, number>();

  constructor(context: ContextState, handle: StreamHandle | null, { blocking }: { blocking: boolean }) {
    this.context = context;
    this.handle = handle;
    this.blocking = blocking;
  }

  /** Makes a stream. Call it within the context. */
  static create(
    context: ContextState,
    options: { blocking: boolean; priority?: number },
  ): { row: Row; timeline: Timeline } {
    const { cu } = context;
    const flags = options.blocking ? StreamFlag.DEFAULT : StreamFlag.NON_BLOCKING;
    const handle = options.priority ? cu.cuStreamCreateWithPriority(flags, options.priority) : cu.cuStreamCreate(flags);
    return { row: context.own('stream', handle), timeline: new Timeline(context, handle, options) };
  }

  get isOpen(): boolean {
    return this.#end === undefined;
  }

  /** Whether it is a `Stream` that no other holder, and no foreign owner, gives work to. */
  get isPrivate(): boolean {
    return this.share?.isShared === false && this.share.row.kind !== 'wrappedStream';
  }

  /** Whether it is known, without asking the driver, that it has no work left and will get none. */
  get isOver(): boolean {
    return this.#end?.isReached === true || !this.context.row.isLive;
  }

  /** The point after all the work that it has been given so far. */
  mark(): Marker {
    if (this.#end) return this.#end;
    this.#unrecorded ??= new Marker(this, ++this.#lastPosition);
    return this.#unrecorded;
  }

  /** Must come before any work, so that the work falls after the last `mark`. */
  beforeWork(): void {
    if (this.#unrecorded) this.#record(this.#unrecorded);
  }

  /** Gives the stream work. */
  enqueue(calls: (cu: Backend, stream: StreamHandle | null) => void): void {
    this.beforeWork();
    this.context.within((cu) => calls(cu, this.handle));
  }

  /** Whether work that is enqueued here from now on is ordered after all that `other` has now, by CUDA's own rules. */
  follows(other: Timeline): boolean {
    if (other === this) return true;
    if (!other.context.is(this.context) || !other.isOpen) return false;
    if (other.handle === this.handle) return true;
    return this.blocking && other.blocking && (this.handle === null || other.handle === null);
  }

  /** Whether work that is enqueued here from now on is known to come after `marker`. */
  isAfter(marker: Marker): boolean {
    const { timeline, position } = marker;
    if (marker.isReached || this.follows(timeline) || timeline.isOver) return true;
    return (this.#awaited.get(timeline) ?? 0) >= position;
  }

  /** Makes later work wait for `marker`, on the device. */
  waitFor(marker: Marker): void {
    if (this.isAfter(marker) || !marker.timeline.context.isLive) return;
    this.beforeWork();
    // Recording may have found the marker reached, and then its event is no longer its own.
    if (marker.isReached) return;
    const event = marker.recordedEvent();
    marker.timeline.context.whileOpen(() => this.enqueue((cu, stream) => cu.cuStreamWaitEvent(stream, event, 0)));
    this.#awaited.set(marker.timeline, marker.position);
  }

  /** Asks the driver whether all its work is done. */
  isIdle(): boolean {
    if (this.isOver || !this.context.isLive) return true;
    return this.#end?.query() ?? this.context.within((cu) => cu.cuStreamQuery(this.handle));
  }

  /** Asks the driver whether it has got to `marker`, which has not been recorded and so is at its end. */
  queryEnd(marker: Marker): boolean {
    if (!this.context.whileOpen((cu) => cu.cuStreamQuery(this.handle))) return false;
    this.#unrecorded = undefined;
    this.reached(marker);
    return true;
  }

  /** Blocks until all its work is done. */
  synchronize(): void {
    if (this.#end) this.#end.synchronize();
    else this.context.within((cu) => cu.cuStreamSynchronize(this.handle));
  }

  /** This thread's async copies on it that have not ended. */
  unfinishedCopies(): UnfinishedCopy[] {
    const { unfinished } = this.context;
    return unfinished.size === 0 ? [] : [...unfinished].filter(({ timeline }) => timeline === this);
  }

  /** Enqueues the rest of its unfinished copies. */
  flush(): void {
    for (const copy of this.unfinishedCopies()) copy.flush();
  }

  /** Ends this thread's use of the stream. What the stream was given can still be waited for. */
  close(): void {
    const end = this.mark();
    try {
      if (this.queryEnd(end)) return;
      unlessRefused(
        () => this.context.drain.waitFor(end),
        () => this.synchronize(),
      );
    } finally {
      // If it could not be recorded, it must not be later, on a stream that has been destroyed.
      if (this.#unrecorded) this.reached(end);
      this.#unrecorded = undefined;
      this.#end = end;
    }
  }

  /** Notes that `marker`, and so every earlier one, has been reached. */
  reached(marker: Marker): void {
    const { markerEvents } = this.context;
    this.reachedPosition = marker.position;
    while (this.#recorded[0]?.isReached) {
      const passed = this.#recorded.shift() as Marker;
      markerEvents.giveBack(passed.event as EventHandle);
      passed.event = undefined;
    }
    if (this.#recorded.length === 0) markerEvents.users.delete(this);
  }

  /** Stops following the markers that have been recorded. */
  abandonMarkers(): void {
    const last = this.#recorded.at(-1);
    if (last) this.reached(last);
  }

  /** Finds out, with few queries, which markers have been reached. */
  catchUp(): void {
    let span = this.#recorded.length;
    while (span > 0 && !this.#recorded[span - 1]?.query()) span >>= 1;
  }

  #record(marker: Marker): void {
    const { context } = this;
    context.within((cu) => {
      const event = context.markerEvents.take();
      cu.cuEventRecord(event, this.handle);
      marker.event = event;
    });
    this.#unrecorded = undefined;
    this.#recorded.push(marker);
    context.markerEvents.users.add(this);
  }
}
