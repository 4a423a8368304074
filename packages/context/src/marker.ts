import { EventFlag, type EventHandle } from '@cu/driver';
import { checkUnspoilt } from './communicators.ts';
import type { ContextState } from './context-state.ts';
import type { Timeline } from './timeline.ts';

/** After these a marker is recorded, lest foreign code keep its stream busy for ever. */
const maxStreamQueries = 64;

/** A point in a stream. It costs nothing until more work follows it or something waits for it. */
export class Marker {
  readonly timeline: Timeline;
  /** Its place among its timeline's markers. */
  readonly position: number;
  /** Set from when it is recorded until it is known to have been reached. */
  event: EventHandle | undefined;
  #streamQueriesLeft = maxStreamQueries;

  constructor(timeline: Timeline, position: number) {
    this.timeline = timeline;
    this.position = position;
  }

  /** Whether the stream is known to have got this far. Asks the driver nothing. */
  get isReached(): boolean {
    return this.timeline.reachedPosition >= this.position || this.timeline.context.isDrained;
  }

  /** Its event, recorded now if it has not been. Only for a marker that is not reached. */
  recordedEvent(): EventHandle {
    if (this.event === undefined) this.timeline.beforeWork();
    return this.event as EventHandle;
  }

  /** Asks the driver whether the stream has got this far. */
  query(): boolean {
    return this.#ask(false);
  }

  /** Blocks until the stream has got this far. */
  synchronize(): void {
    this.#ask(true);
    checkUnspoilt(this.timeline.context);
  }

  #ask(block: boolean): boolean {
    if (this.isReached) return true;
    // While nothing follows it, the stream itself can be asked, which answers microseconds sooner than an event.
    if (!block && this.event === undefined && this.timeline.isPrivate && this.#streamQueriesLeft-- > 0) {
      return this.timeline.queryEnd(this);
    }
    const event = this.recordedEvent();
    const { context } = this.timeline;
    if (block) context.whileOpen((cu) => cu.cuEventSynchronize(event));
    else if (!context.whileOpen((cu) => cu.cuEventQuery(event))) return false;
    this.timeline.reached(this);
    return true;
  }
}

const minSweepCount = 64;

/** The events behind one thread's markers in one context. They are reused, so their number follows the work in flight. */
export class MarkerEvents {
  /** Timelines with recorded markers that are not known to be reached. */
  readonly users = new Set<Timeline>();
  readonly #context: ContextState;
  readonly #spare: EventHandle[] = [];
  #count = 0;
  #sweepAt = minSweepCount;
  #neverRecorded: EventHandle | undefined;

  constructor(context: ContextState) {
    this.#context = context;
  }

  /** Call it within the context. */
  take(): EventHandle {
    if (this.#spare.length === 0 && this.#count >= this.#sweepAt) {
      for (const timeline of this.users) timeline.catchUp();
      this.#sweepAt = Math.max(minSweepCount, 2 * (this.#count - this.#spare.length));
    }
    return this.#spare.pop() ?? this.#create();
  }

  /** An event to wait for without waiting for any work. Ask for it within the context. */
  get neverRecorded(): EventHandle {
    this.#neverRecorded ??= this.#create();
    return this.#neverRecorded;
  }

  giveBack(event: EventHandle): void {
    this.#spare.push(event);
  }

  /** Lets go of every event, which the caller is about to destroy. Their markers count as reached from here on. */
  abandon(): void {
    for (const timeline of this.users) timeline.abandonMarkers();
    this.#spare.length = 0;
    this.#neverRecorded = undefined;
  }

  #create(): EventHandle {
    const event = this.#context.cu.cuEventCreate(EventFlag.DISABLE_TIMING);
    this.#context.fixtures.add(this.#context.own('event', event));
    this.#count++;
    return event;
  }
}
