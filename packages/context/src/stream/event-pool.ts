import { EventFlag, type EventHandle } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { eventKind } from '../context/kinds.ts';
import type { StreamState } from './stream-state.ts';

const minSweepCount = 64;

/** The events behind one thread's markers in one context. They are reused, so their number follows the work in flight. */
export class EventPool {
  /** Streams with recorded markers that are not known to be reached. */
  readonly users = new Set<StreamState>();
  readonly #context: ContextState;
  readonly #unused: EventHandle[] = [];
  #count = 0;
  #sweepAt = minSweepCount;

  constructor(context: ContextState) {
    this.#context = context;
  }

  /** Call it within the context. */
  take(): EventHandle {
    if (this.#unused.length === 0 && this.#count >= this.#sweepAt) {
      for (const stream of this.users) stream.catchUp();
      this.#sweepAt = Math.max(minSweepCount, 2 * (this.#count - this.#unused.length));
    }
    return this.#unused.pop() ?? this.#create();
  }

  giveBack(event: EventHandle): void {
    this.#unused.push(event);
  }

  /** Lets go of every event, which the caller is about to destroy. Their markers count as reached from here on. */
  abandon(): void {
    for (const stream of this.users) stream.abandonMarkers();
    this.#unused.length = 0;
  }

  #create(): EventHandle {
    const event = this.#context.cu.cuEventCreate(EventFlag.DISABLE_TIMING);
    this.#context.ownInternal(eventKind, event);
    this.#count++;
    return event;
  }
}
