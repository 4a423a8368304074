import { type ContextState, current, type Marker, type StreamState } from '@cu/context/internal';

/**
 * The work that the current stream has been given, which a batch's launches start after. An event on the default stream
 * holds up every blocking stream, so one is recorded only if the stream has new work.
 */
export class EarlierWork {
  readonly #context: ContextState;
  readonly #stream: StreamState;
  /** The end of the current stream when it was last looked at. A stream gives the same marker until it gets more work. */
  #end: Marker | undefined;
  #isAwaited = false;

  /** `stream` is the batch's. */
  constructor(stream: StreamState) {
    this.#context = stream.context;
    this.#stream = stream;
  }

  /** Whether `note` would find nothing new. */
  get isCurrent(): boolean {
    const stream = current.hasRunAStream ? current.streamIn(this.#context) : this.#stream.siblings.default;
    return stream.mark() === this.#end;
  }

  /** Takes note of what the current stream has now. */
  note(): void {
    const stream = current.streamIn(this.#context);
    const end = stream.mark();
    if (end === this.#end) return;
    if (stream !== this.#end?.stream) this.wait();
    this.#end = end;
    this.#isAwaited = false;
  }

  /** Makes the batch's stream wait for what has been noted. */
  wait(): void {
    const end = this.#end;
    if (!end || this.#isAwaited) return;
    const isStillEnd = end.stream.mark() === end;
    this.#stream.waitFor(end);
    this.#isAwaited = true;
    if (isStillEnd) this.#end = end.stream.mark();
  }

  /** Has the next `note` record a new point, since other threads may have given the stream work. */
  forget(): void {
    if (this.#isAwaited) this.#end = undefined;
  }
}
