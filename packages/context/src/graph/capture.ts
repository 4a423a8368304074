// Only private streams and events are ever captured in the driver. A program's stream that joins a capture is replaced by a
// `CaptureStream`, and its events by markers on such streams. So whatever else uses the real ones meanwhile, such as
// another thread, a finalizer or the default stream, neither sees the capture nor breaks it.

import { cleanUp } from '@cu/base';
import { CaptureMode, type GraphHandle, StreamFlag } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { withReclaim } from '../context/out-of-memory.ts';
import type { Kind } from '../ownership/kind.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import type { Capture, StreamScope } from '../stream/capture.ts';
import { streamsOf } from '../stream/context-streams.ts';
import { current } from '../stream/current.ts';
import type { DescribeBadValue } from '../stream/device-check.ts';
import type { Marker } from '../stream/marker.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { CaptureMemory } from './capture-memory.ts';
import { CaptureStream } from './capture-stream.ts';
import { GraphResources } from './graph-resources.ts';
import { captureStreamKind, graphKinds } from './kinds.ts';

/** A capture, from its construction until `end`. A thread has one at a time, as `current.capture`. */
export class GraphCapture implements Capture {
  readonly context: ContextState;
  /** What the recorded work uses. */
  readonly resources = new GraphResources();
  readonly memory = new CaptureMemory(this);
  /** The stream on which it begins and ends. */
  readonly origin: CaptureStream;
  readonly originEntry: LedgerEntry;
  /** The stream that was current before, unless that was the default one. */
  readonly #outer: StreamState | undefined;
  readonly #hadRunAStream = current.hasRunAStream;
  /** By the streams that they stand in for. */
  readonly #forks = new Map<StreamState, { readonly standIn: CaptureStream; readonly onLeaving: () => void }>();
  readonly #scopes: StreamScope[] = [];
  readonly #entries: LedgerEntry[] = [];

  constructor(context: ContextState) {
    this.context = context;
    const outer = current.streamOfScope;
    this.#outer = outer?.context.is(context) ? outer : undefined;
    this.origin = this.#newStream();
    this.originEntry = this.#entries[0] as LedgerEntry;
    try {
      context.within((cu) => cu.cuStreamBeginCapture(this.origin.handle, CaptureMode.RELAXED));
    } catch (error) {
      this.#dropEntries();
      throw error;
    }
    current.capture = this;
  }

  get outside(): StreamState {
    return this.#outer?.isOpen ? this.#outer : streamsOf(this.context).default;
  }

  /** Enters a stream or an event in the ledger, until the capture ends. */
  own(kind: Kind, handle: number): void {
    this.#entries.push(this.context.ownInternal(kind, handle));
  }

  takeSlot(describe: DescribeBadValue): ReturnType<Capture['takeSlot']> {
    return this.resources.flows.takeSlot(this, describe);
  }

  standInFor(stream: StreamState): CaptureStream | undefined {
    return this.#forks.get(stream)?.standIn;
  }

  fork(stream: StreamState, point: Marker, onChange: () => void): void {
    const standIn = this.#newStream();
    standIn.share = stream.share;
    standIn.waitFor(point);
    this.#forks.set(stream, { standIn, onLeaving: onChange });
    for (const scope of this.#scopes) if (scope.stream === stream) scope.stream = standIn;
    onChange();
  }

  enter(scope: StreamScope): void {
    scope.stream &&= this.standInFor(scope.stream) ?? scope.stream;
    this.#scopes.push(scope);
  }

  /** Ends it, and returns the entry of the driver's graph. Whether it throws or not, only `resources` are left to give up. */
  end(): LedgerEntry {
    const { context, origin } = this;
    const standIns = Array.from(this.#forks.values(), ({ standIn }) => standIn);
    this.#leave();
    try {
      return context.within((cu) => {
        let graph: GraphHandle;
        try {
          for (const standIn of standIns) origin.waitFor(standIn.markAnew());
        } finally {
          graph = cu.cuStreamEndCapture(origin.handle);
        }
        return context.ownInternal(graphKinds.graph, graph);
      });
    } finally {
      this.#dropEntries();
    }
  }

  /** Gives the program its streams back. */
  #leave(): void {
    current.capture = undefined;
    const real = new Map<StreamState | undefined, StreamState | undefined>([[this.origin, this.#outer]]);
    for (const [stream, { standIn, onLeaving }] of this.#forks) {
      real.set(standIn, stream);
      onLeaving();
    }
    for (const scope of this.#scopes) if (real.has(scope.stream)) scope.stream = real.get(scope.stream);
    current.hasRunAStream = this.#hadRunAStream || this.#scopes.some(({ stream }) => stream);
    // A kernel remembers its last `CaptureStream`, which must not keep the capture's state reachable.
    this.#scopes.length = 0;
    this.#forks.clear();
    this.memory.clear();
  }

  #newStream(): CaptureStream {
    return this.context.within((cu) => {
      const handle = withReclaim(this.context, () => cu.cuStreamCreate(StreamFlag.NON_BLOCKING));
      this.own(captureStreamKind, handle);
      return new CaptureStream(this, handle);
    });
  }

  #dropEntries(): void {
    const { context } = this;
    const steps = this.#entries.splice(0).map((entry) => () => context.disown(entry));
    cleanUp([() => context.within(() => cleanUp(steps))]);
  }
}
