import { type ContextState, currentTimelineIn, type Marker, type Timeline, thread } from '@cu/context/internal';

/**
 * The work that the current stream has been given, which a batch's launches start after. An event on the default stream
 * holds up every blocking stream, so one is recorded only if the stream has new work.
 */
export class EarlierWork {
  readonly #context: ContextState;
  readonly #timeline: Timeline;
  /** The end of the current stream when it was last looked at. A stream gives the same marker until it gets more work. */
  #end: Marker | undefined;
  #isAwaited = false;

  /** `timeline` is the batch's. */
  constructor(timeline: Timeline) {
    this.#context = timeline.context;
    this.#timeline = timeline;
  }

  /** Whether `note` would find nothing new. */
  get isCurrent(): boolean {
    const current = thread.hasRunAStream ? currentTimelineIn(this.#context) : this.#context.defaultTimeline;
    return current.mark() === this.#end;
  }

  /** Takes note of what the current stream has now. */
  note(): void {
    const current = currentTimelineIn(this.#context);
    const end = current.mark();
    if (end === this.#end) return;
    if (current !== this.#end?.timeline) this.wait();
    this.#end = end;
    this.#isAwaited = false;
  }

  /** Makes the batch's stream wait for what has been noted. */
  wait(): void {
    const end = this.#end;
    if (!end || this.#isAwaited) return;
    const isStillEnd = end.timeline.mark() === end;
    this.#timeline.waitFor(end);
    this.#isAwaited = true;
    if (isStillEnd) this.#end = end.timeline.mark();
  }

  /** Has the next `note` record a new point, since other threads may have given the stream work. */
  forget(): void {
    if (this.#isAwaited) this.#end = undefined;
  }
}
