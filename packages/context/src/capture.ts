// Only private streams and events are ever captured in the driver. A program's stream that joins a capture gets a lane
// that stands in for it, and its events stand for markers of lanes. So whatever else uses the real ones meanwhile, such as
// another thread, a finalizer or the default stream, neither sees the capture nor breaks it.

import { cleanUp } from '@cu/base';
import { CaptureMode, type GraphHandle, StreamFlag } from '@cu/driver';
import { CaptureMemory } from './capture-memory.ts';
import type { ContextState } from './context-state.ts';
import { Holdings } from './holdings.ts';
import { Lane } from './lane.ts';
import type { Marker } from './marker.ts';
import { withReclaim } from './out-of-memory.ts';
import type { Row } from './row.ts';
import { type Scope, timelineOfScope } from './stack.ts';
import { thread } from './thread.ts';
import type { Timeline } from './timeline.ts';

/** A capture, from its construction until `end`. A thread has one at a time, as `thread.capture`. */
export class Capture {
  readonly context: ContextState;
  /** What the recorded work uses. */
  readonly holdings = new Holdings();
  readonly memory = new CaptureMemory(this);
  /** The lane on which it begins and ends. */
  readonly origin: Lane;
  readonly originRow: Row;
  /** The stream that was current before, unless that was the default one. */
  readonly #outer: Timeline | undefined;
  readonly #hadRunAStream = thread.hasRunAStream;
  /** By the streams that they stand in for. */
  readonly #forks = new Map<Timeline, { readonly lane: Lane; readonly onLeaving: () => void }>();
  readonly #scopes: Scope[] = [];
  readonly #rows: Row[] = [];

  constructor(context: ContextState) {
    this.context = context;
    const outer = timelineOfScope();
    this.#outer = outer?.context.is(context) ? outer : undefined;
    this.origin = this.#newLane();
    this.originRow = this.#rows[0] as Row;
    try {
      context.within((cu) => cu.cuStreamBeginCapture(this.origin.handle, CaptureMode.RELAXED));
    } catch (error) {
      this.#dropRows();
      throw error;
    }
    thread.capture = this;
  }

  /** A real stream, for what has to be done now rather than recorded. */
  get outside(): Timeline {
    return this.#outer?.isOpen ? this.#outer : this.context.defaultTimeline;
  }

  /** Enters a stream or an event in the ledger, until the capture ends. */
  own(kind: 'captureStream' | 'event', handle: number): void {
    this.#rows.push(this.context.own(kind, handle));
  }

  /** The lane of a stream that has joined. */
  laneOf(timeline: Timeline): Lane | undefined {
    return this.#forks.get(timeline)?.lane;
  }

  /** Has a stream join, with its work after `point`. `onChange` is called now, and when it is itself again. */
  fork(timeline: Timeline, point: Marker, onChange: () => void): void {
    const lane = this.#newLane();
    lane.share = timeline.share;
    lane.waitFor(point);
    this.#forks.set(timeline, { lane, onLeaving: onChange });
    for (const scope of this.#scopes) if (scope.timeline === timeline) scope.timeline = lane;
    onChange();
  }

  /** Follows a `run` that begins inside the capture, since the tasks that it starts may outlast that. */
  enter(scope: Scope): void {
    scope.timeline &&= this.laneOf(scope.timeline) ?? scope.timeline;
    this.#scopes.push(scope);
  }

  /** Ends it, and returns the row of the driver's graph. Whether it throws or not, only `holdings` are left to give up. */
  end(): Row {
    const { context, origin } = this;
    const lanes = Array.from(this.#forks.values(), ({ lane }) => lane);
    this.#leave();
    try {
      return context.within((cu) => {
        let graph: GraphHandle;
        try {
          for (const lane of lanes) origin.waitFor(lane.markAnew());
        } finally {
          graph = cu.cuStreamEndCapture(origin.handle);
        }
        return context.own('graph', graph);
      });
    } finally {
      this.#dropRows();
    }
  }

  /** Gives the program its streams back. */
  #leave(): void {
    thread.capture = undefined;
    const real = new Map<Timeline | undefined, Timeline | undefined>([[this.origin, this.#outer]]);
    for (const [timeline, { lane, onLeaving }] of this.#forks) {
      real.set(lane, timeline);
      onLeaving();
    }
    for (const scope of this.#scopes) if (real.has(scope.timeline)) scope.timeline = real.get(scope.timeline);
    thread.hasRunAStream = this.#hadRunAStream || this.#scopes.some(({ timeline }) => timeline);
    // A kernel remembers its last lane, which must not keep all this reachable.
    this.#scopes.length = 0;
    this.#forks.clear();
    this.memory.clear();
  }

  #newLane(): Lane {
    return this.context.within((cu) => {
      const handle = withReclaim(this.context, () => cu.cuStreamCreate(StreamFlag.NON_BLOCKING));
      this.own('captureStream', handle);
      return new Lane(this, handle);
    });
  }

  #dropRows(): void {
    const { context } = this;
    const steps = this.#rows.splice(0).map((row) => () => context.disown(row));
    cleanUp([() => context.within(() => cleanUp(steps))]);
  }
}
