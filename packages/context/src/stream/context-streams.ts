import { cleanUp, unlessAborted } from '@cu/base';
import { StreamFlag, type StreamHandle } from '@cu/driver';
import { everyStream } from '../context/all-streams.ts';
import type { ContextState } from '../context/context-state.ts';
import { streamKind } from '../context/kinds.ts';
import { type ContextPart, contextPart } from '../context/parts.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { EventPool } from './event-pool.ts';
import type { Marker } from './marker.ts';
import { type PendingWork, StreamState } from './stream-state.ts';

/** What one thread keeps for all its streams in one context. */
export class ContextStreams implements ContextPart {
  readonly context: ContextState;
  readonly default: StreamState;
  readonly events: EventPool;
  readonly pending = new Set<PendingWork>();
  #housekeeping: StreamState | undefined;
  #drain: StreamState | undefined;

  constructor(context: ContextState) {
    this.context = context;
    this.events = new EventPool(context);
    this.default = this.wrap(null, { blocking: true });
  }

  /** A new view of a stream that exists. */
  wrap(handle: StreamHandle | null, options: { blocking: boolean }): StreamState {
    return new StreamState(this, handle, options);
  }

  /** Makes a stream. Call it within the context. */
  create(options: { blocking: boolean; priority?: number }): { entry: LedgerEntry; stream: StreamState } {
    const { cu } = this.context;
    const flags = options.blocking ? StreamFlag.DEFAULT : StreamFlag.NON_BLOCKING;
    const handle = options.priority ? cu.cuStreamCreateWithPriority(flags, options.priority) : cu.cuStreamCreate(flags);
    return { entry: this.context.own(streamKind, handle), stream: this.wrap(handle, options) };
  }

  /**
   * A stream that does nothing but wait for work which the context's other streams do not show: that of disposed
   * streams, and other contexts' copies of its memory. It lasts as long as the context, so every thread sees that work.
   */
  get drain(): StreamState {
    const { context } = this;
    this.#drain ??= context.within((cu) => {
      const fields = { isDrain: 1 };
      const entry =
        context.find(streamKind, fields) ?? context.own(streamKind, cu.cuStreamCreate(StreamFlag.NON_BLOCKING), fields);
      return this.wrap(entry.handle as StreamHandle, { blocking: false });
    });
    return this.#drain;
  }

  /** A stream of the library's own, for work that must wait for several of the user's and delay none of them. */
  get housekeeping(): StreamState {
    this.#housekeeping ??= this.context.within(() => {
      const { entry, stream } = this.create({ blocking: false });
      this.context.keepInternal(entry);
      return stream;
    });
    return this.#housekeeping;
  }

  /** Resolves when the work that any thread has enqueued in the context is done, and `pending` has ended. */
  async done(pending: Iterable<PendingWork> = [], signal?: AbortSignal): Promise<void> {
    const time = ++this.context.clock;
    await allDone(this.markAll(), pending, signal);
    this.context.inFlight.endBefore(time);
  }

  /** Points that, together, come after all the work that any thread has enqueued in the context. */
  markAll(): Marker[] {
    const markers = [this.default.mark()];
    everyStream(this.context, (handle) => {
      if (handle === null || this.context.cu.cuStreamQuery(handle)) return true;
      const stream = this.wrap(handle, { blocking: false });
      markers.push(stream.mark());
      stream.beforeWork();
      return true;
    });
    return markers;
  }

  onThreadExit(): void {
    const housekeeping = this.#housekeeping;
    this.#housekeeping = undefined;
    // Closing puts its pending frees behind the drain, where other threads can wait for them.
    cleanUp([() => housekeeping?.close(), () => this.events.abandon()]);
  }
}

/** This thread's streams in a context. */
export const streamsOf = contextPart('streams', (context) => new ContextStreams(context));

/** Resolves when the streams have got to `markers`, and `pending` has ended. */
export async function allDone(
  markers: readonly Marker[],
  pending: Iterable<PendingWork>,
  signal?: AbortSignal,
): Promise<void> {
  const waits = [...markers.map((marker) => marker.done(signal)), ...[...pending].map(({ settled }) => settled)];
  await unlessAborted(Promise.all(waits), signal);
}
