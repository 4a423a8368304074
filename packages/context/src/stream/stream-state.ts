import { launchesBlock, unlessRefused } from '@cu/base';
import type { Backend, EventHandle, StreamHandle } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { type LaunchLog, newLaunchLog } from '../context/in-flight.ts';
import { wrappedStreamKind } from '../context/kinds.ts';
import type { Share } from '../ownership/share.ts';
import { Access, type DataFlow } from './access.ts';
import { type Capture, cannotWait, notCapturable } from './capture.ts';
import type { ContextStreams } from './context-streams.ts';
import { applyFlow, isTainted, pollInterval } from './data-flow.ts';
import { deferredWork } from './deferred-work.ts';
import type { Report } from './device-check.ts';
import { Marker } from './marker.ts';
import { profiling, type Work } from './profiling.ts';

/** Work that is still partly in JavaScript, such as an async copy. */
export interface PendingWork {
  readonly stream: StreamState;
  /** Enqueues the rest now, blocking if it must. */
  flush(): void;
  /** Does all that is left of the host's part now, blocking if it must. */
  finish(): void;
  /** Resolves when it has ended, well or badly. */
  readonly settled: Promise<void> | undefined;
}

let flowCount = 0;

/** One thread's view of a stream: it enqueues work, and knows what is ordered after what. */
export class StreamState {
  readonly context: ContextState;
  readonly siblings: ContextStreams;
  /** `null` for the default stream. */
  readonly handle: StreamHandle | null;
  /** Whether the driver orders it with the default stream. */
  readonly blocking: boolean;
  /** The position of the last marker that is known to be reached. */
  reachedPosition = 0;
  /** The holder's share of the stream, if it is a `Stream`'s. */
  share: Share | undefined;
  /** Set if its work is recorded into a graph, and not run. Code outside this package uses the methods below. */
  declare readonly capture?: Capture;
  #launchLog: LaunchLog | undefined;
  #unrecorded: Marker | undefined;
  /** Its end, once this thread may no longer use the stream. */
  #end: Marker | undefined;
  readonly #recorded: Marker[] = [];
  /** For other streams, the position that this one has been made to wait for. */
  readonly #awaited = new WeakMap<StreamState, number>();

  constructor(siblings: ContextStreams, handle: StreamHandle | null, { blocking }: { blocking: boolean }) {
    this.context = siblings.context;
    this.siblings = siblings;
    this.handle = handle;
    this.blocking = blocking;
  }

  get isOpen(): boolean {
    return this.#end === undefined;
  }

  /** Whether it is a `Stream` that no other holder, and no foreign owner, gives work to. */
  get isPrivate(): boolean {
    return this.share?.isShared === false && !this.share.entry.is(wrappedStreamKind);
  }

  /** Whether it is known, without asking the driver, that it has no work left and will get none. */
  get isOver(): boolean {
    return this.#end?.isReached === true || !this.context.entry.isLive;
  }

  get isCapturing(): boolean {
    return this.capture !== undefined;
  }

  /** A stream whose work runs now: itself, unless it is capturing. */
  get outside(): StreamState {
    return this.capture?.outside ?? this;
  }

  /** Throws if it is capturing, since `call` cannot be recorded. */
  checkNotCapturing(call: string, reason: string, remedy: string): void {
    if (this.capture) throw notCapturable(call, reason, remedy);
  }

  /** Throws if it is capturing, since `call` would wait for work that is only recorded. */
  checkCanWait(call: string): void {
    if (this.capture) throw cannotWait(call);
  }

  /** If it is capturing, has the graph keep `share` alive. */
  attachToGraph(share: Share): void {
    this.capture?.resources.add(share);
  }

  /** If it is capturing, notes that the graph has work of this name. Profiles name the graph by those. */
  nameInGraph(name: string): void {
    this.capture?.resources.names.add(name);
  }

  /** If it is capturing, has `prepare` called once before each launch of the graph, with the stream that launches it. */
  beforeEachLaunch(prepare: (stream: StreamState) => void): void {
    this.capture?.resources.beforeEachLaunch(prepare);
  }

  /** Says what its next work reads and writes. That orders the work after other streams', and passes taints on. */
  declareAccess(flow: DataFlow): void {
    for (const { allocation, start, end } of flow.reads) allocation.beforeKernel(this, Access.Read, start, end);
    for (const { allocation, start, end } of flow.writes) allocation.beforeKernel(this, Access.Write, start, end);
    this.noteFlow(flow);
  }

  /** The second half of `declareAccess`, for work that has been ordered already. `report` is its kernel's, if it has one. */
  noteFlow(flow: DataFlow, report?: Report): void {
    if (this.capture) {
      this.capture.resources.flows.add(flow, report?.slot);
    } else if (report || isTainted(flow)) {
      applyFlow(flow, report?.check);
      if (++flowCount % pollInterval === 0) this.context.askParts('poll');
    }
  }

  /** The point after all the work that it has been given so far. */
  mark(): Marker {
    if (this.#end) return this.#end;
    this.#unrecorded ??= new Marker(this, ++this.context.clock);
    return this.#unrecorded;
  }

  /** As `mark`, but in a capture also after any work that foreign code has given its handle. */
  markAnew(): Marker {
    this.beforeWork();
    return this.mark();
  }

  /** Must come before any work, so that the work falls after the last `mark`. */
  beforeWork(): void {
    if (this.#unrecorded) this.#record(this.#unrecorded);
  }

  /** Gives the stream work. A profile shows it only if `work` says what it is. */
  enqueue(calls: (cu: Backend, handle: StreamHandle | null) => void, work?: Work): void {
    this.beforeWork();
    const callDriver = (): void => this.context.within((cu) => calls(cu, this.handle));
    if (work) this.perform(work, callDriver);
    else callDriver();
  }

  /** Calls `enqueue`, which gives it `work`, and tells a profile or a capture of that. Call `beforeWork` first. */
  perform(work: Work, enqueue: () => void): void {
    this.nameInGraph(work.name);
    // Recorded work is timed with the rest of its graph, at each launch of that.
    if (profiling.profiler && !this.capture) profiling.profiler.measure(this, work, enqueue);
    else enqueue();
  }

  /**
   * Comes before a launch of kernels, which `name` stands for in the error of a fault. This and `afterLaunch` may be left
   * out if the stream was given the same name at the same time on the context's clock.
   */
  beforeLaunch(name: string): void {
    // Otherwise a launch can only report an earlier one's fault, and must not be blamed for it.
    if (launchesBlock && !this.capture) this.#noteLaunch(name);
  }

  /** Comes after a launch that the driver has taken. With `CUDA_LAUNCH_BLOCKING`, it waits for that. */
  afterLaunch(name: string): void {
    if (this.capture) return;
    if (launchesBlock) this.synchronize();
    else this.#noteLaunch(name);
  }

  /** Whether work that is enqueued here from now on is ordered after all that `other` has now, by CUDA's own rules. */
  follows(other: StreamState): boolean {
    if (other === this) return true;
    if (!other.context.is(this.context) || !other.isOpen) return false;
    if (other.handle === this.handle) return true;
    return this.blocking && other.blocking && (this.handle === null || other.handle === null);
  }

  /** Whether work that is enqueued here from now on is known to come after `marker`. */
  isAfter(marker: Marker): boolean {
    const { stream, position } = marker;
    if (marker.isReached || this.follows(stream) || stream.isOver) return true;
    return (this.#awaited.get(stream) ?? 0) >= position;
  }

  /** Makes later work wait for `marker`, on the device. */
  waitFor(marker: Marker): void {
    if (this.isAfter(marker) || !marker.stream.context.isLive) return;
    this.beforeWork();
    // Recording may have found the marker reached, and then its event is no longer its own.
    if (marker.isReached) return;
    const event = marker.recordedEvent();
    marker.stream.context.whileOpen(() => this.enqueue((cu, handle) => cu.cuStreamWaitEvent(handle, event, 0)));
    this.#awaited.set(marker.stream, marker.position);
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
    this.#endLaunchesBefore(++this.context.clock);
  }

  /** This thread's pending work on it, once the work that was deferred has been enqueued. */
  pendingWork(): PendingWork[] {
    deferredWork.recorder?.beforeWait();
    const { pending } = this.siblings;
    return pending.size === 0 ? [] : [...pending].filter(({ stream }) => stream === this);
  }

  /** Enqueues the rest of its pending work. */
  flush(): void {
    for (const work of this.pendingWork()) work.flush();
  }

  /** Ends this thread's use of the stream. What the stream was given can still be waited for. */
  close(): void {
    const end = this.mark();
    try {
      if (this.queryEnd(end)) return;
      unlessRefused(
        () => this.siblings.drain.waitFor(end),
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
    const { events } = this.siblings;
    this.reachedPosition = marker.position;
    this.#endLaunchesBefore(marker.position);
    while (this.#recorded[0]?.isReached) {
      const passed = this.#recorded.shift() as Marker;
      events.giveBack(passed.event as EventHandle);
      passed.event = undefined;
    }
    if (this.#recorded.length === 0) events.users.delete(this);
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

  #noteLaunch(name: string): void {
    this.#launchLog ??= newLaunchLog();
    this.context.inFlight.add(this.#launchLog, name, this.context.clock);
  }

  #endLaunchesBefore(time: number): void {
    if (this.#launchLog) this.context.inFlight.endBefore(time, this.#launchLog);
  }

  #record(marker: Marker): void {
    this.context.within((cu) => {
      const event = this.siblings.events.take();
      cu.cuEventRecord(event, this.handle);
      marker.event = event;
    });
    this.#unrecorded = undefined;
    this.#recorded.push(marker);
    this.siblings.events.users.add(this);
  }
}
