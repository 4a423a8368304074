import { cleanUp, formatBytes } from '@cu/base';
import type { DevicePointer } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import { canAccess, notePeerUse } from '../context/peers.ts';
import { Resource } from '../context/resource.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { Access, type CopyAccess, type TrackedMemory } from '../stream/access.ts';
import { current } from '../stream/current.ts';
import { deferredWork } from '../stream/deferred-work.ts';
import { HazardTracker } from '../stream/hazard-tracker.ts';
import type { Marker } from '../stream/marker.ts';
import type { PendingWork, StreamState } from '../stream/stream-state.ts';
import type { TaintList } from '../stream/taint-list.ts';
import { accountOf } from './account.ts';
import { devicePointerOf, pin } from './host-memory.ts';
import { pinnedMemoryKind, plainMemoryKind, poolMemoryKind, wrappedMemoryKind } from './kinds.ts';
import { allocate, free } from './pool.ts';
import { SharedTaints } from './shared-taints.ts';
import type { Span } from './span.ts';

/** The driver shares whole blocks of this size, so a smaller allocation would show its neighbours to the other process. */
const ipcGranuleBytes = 2 << 20;

/** A holder's share of memory that streams work on. */
export class Allocation extends Resource implements TrackedMemory {
  readonly byteLength: number;
  readonly pointer: DevicePointer;
  /** Later work on the memory must come after these, so it flushes them. */
  readonly pending: PendingWork[] = [];
  /** Whether the host has it too, which makes it good in every context of its backend. */
  readonly isPortable: boolean;
  /** The bytes that depend on device checks, if any do. */
  taints: TaintList | undefined = undefined;
  /** Set by the `Recorder` while it has operations on this. Before it adds one, it calls `flushPending` and changes the `version`. */
  deferred: object | undefined = undefined;
  readonly #hazards: HazardTracker;
  #sharedTaints: SharedTaints | undefined;
  #isUsedByPeers = false;

  constructor(entry: LedgerEntry, context: ContextState, allocated?: Marker, pointer = entry.handle) {
    super(entry, context);
    this.pointer = pointer;
    this.byteLength = entry.byteLength;
    this.isPortable = entry.kind.memory === 'pinned' || entry.kind.memory === 'managed';
    this.#hazards = new HazardTracker(context, entry, allocated);
  }

  /** Allocates in a stream's order. `isBlank` says that the program gets the memory before anything has written all of it. */
  static create(stream: StreamState, byteLength: number, isBlank = false): Allocation {
    const { context, capture } = stream;
    deferredWork.recorder?.beforeAllocation();
    if (capture) return capture.memory.allocate(stream, byteLength, isBlank) as Allocation;
    return new Allocation(allocateEntry(stream, byteLength), context, stream.mark());
  }

  /** As `create`, for memory that `stream` is about to write. It saves an event, and other streams may wait longer. */
  static createForResult(stream: StreamState, byteLength: number, isBlank = false): Allocation {
    if (stream.isCapturing) return Allocation.create(stream, byteLength, isBlank);
    const allocation = new Allocation(allocateEntry(stream, byteLength), stream.context);
    allocation.beforeKernel(stream, Access.Write, 0, byteLength);
    return allocation;
  }

  /** Allocates memory that other processes can open. */
  static createForIpc(stream: StreamState, byteLength: number): Allocation {
    const { context } = stream;
    const size = Math.max(1, Math.ceil(byteLength / ipcGranuleBytes)) * ipcGranuleBytes;
    return new Allocation(
      context.within(() => allocate(stream, size, plainMemoryKind)),
      context,
    );
  }

  /** Stands for memory that is not ours to free. It holds `parent`, if that is what the memory is part of. */
  static wrap(context: ContextState, pointer: DevicePointer, byteLength: number, parent?: LedgerEntry): Allocation {
    const fields = { byteLength, parent: parent?.acquire() ? parent.identity : 0 };
    return new Allocation(
      context.within(() => context.own(wrappedMemoryKind, pointer, fields)),
      context,
    );
  }

  /** Pins a few bytes for the library's own use, and returns them as the host sees them too. */
  static pinWords(context: ContextState, length: number): [Allocation, Int32Array] {
    const pinned = pin(context, pinnedMemoryKind, length * Int32Array.BYTES_PER_ELEMENT);
    const allocation = new Allocation(pinned.entry, context, undefined, devicePointerOf(pinned, context));
    return [allocation.track(), new Int32Array(pinned.memory, pinned.byteOffset, length)];
  }

  /** Whether the host, another process or foreign code can write it, unseen and in no stream's order. */
  get isExposed(): boolean {
    const { entry, context } = this;
    // Where there is a pool, plain memory is what other processes can open.
    return !entry.is(context.pool ? poolMemoryKind : plainMemoryKind);
  }

  /** Whether kernels in `context` may use it. */
  isReachableFrom(context: ContextState): boolean {
    return this.isPortable ? context.machine === this.context.machine : canAccess(context, this.context);
  }

  describe(): string {
    return `The buffer of ${formatBytes(this.byteLength)}`;
  }

  /** Replaces `taints`. The next launch of a user's kernel that is given it then passes them on. */
  setTaints(taints: TaintList | undefined): void {
    this.taints = taints?.isEmpty ? undefined : taints;
    this.version++;
  }

  /** Whether it has taints, or another holder may have handed some over. */
  get mayBeTainted(): boolean {
    return this.taints !== undefined || (this.isShared && this.#hazards.hasHandOver && SharedTaints.mayExist(this));
  }

  /** The memory that a kernel reaches when it is given `span` of this. */
  memoryBehind(span: Span): Span {
    return span;
  }

  /** Whether nothing has happened to it, on any thread, since its `version` was this. */
  isUnchangedSince(version: number): boolean {
    return this.version === version && !(this.isShared && this.#hazards.hasHandOver);
  }

  /** Whether no real stream has been given it, and no other thread can have. */
  get isUntouched(): boolean {
    return !this.isShared && !this.#hazards.isUsed && this.pending.length === 0;
  }

  /** The stream that has been given it, if that is just one. */
  get onlyStream(): StreamState | undefined {
    return this.#hazards.onlyStream;
  }

  /** Whether `onlyStream` could be given it as new memory: no other stream, thread, graph or batch has a claim. */
  get isReusable(): boolean {
    if (this.isShared || this.isRetained || this.pending.length > 0) return false;
    const { kind, isLive } = this.entry;
    return kind.memory === 'device' && isLive && this.onlyStream?.isOpen === true;
  }

  /** Orders a kernel on `stream` that is given the bytes from `start` to `end`. */
  beforeKernel(stream: StreamState, access: Access, start: number, end: number): void {
    const isContested = this.#hazardsFor(stream, access, start, end).beforeKernel(stream, access, start, end);
    // Launches on other streams, which do not ask again until the version changes, have to come after this.
    if (isContested && access !== Access.Launch) this.version++;
    if (this.isPortable) this.#admit(stream);
  }

  /** Orders a copy or a fill of the bytes from `start` to `end` after all work on them. */
  beforeCopy(stream: StreamState, access: CopyAccess, start: number, end: number): void {
    const hazards = this.#hazardsFor(stream, access, start, end);
    this.version++;
    hazards.beforeCopy(stream, start, end);
    if (this.isPortable) this.#admit(stream);
  }

  /** Notes that the copy or fill has been enqueued. */
  afterCopy(stream: StreamState, options: { wrote: boolean }): void {
    this.version++;
    (stream.capture?.memory.hazardsOf(this) ?? this.#hazards).afterCopy(stream, options);
  }

  /** Enqueues all deferred work on it, for an access that may do anything at any time. */
  flushDeferred(): void {
    if (this.deferred) deferredWork.recorder?.beforeAccess(this.deferred, Access.Launch, 0, this.byteLength);
  }

  /** Has later work on it flush `work` first. */
  addPending(work: PendingWork): void {
    this.flushDeferred();
    this.pending.push(work);
    // A kernel that has been given the memory does not look at it again until the version changes.
    this.version++;
  }

  /** Enqueues the rest of what is `pending`. */
  flushPending(): void {
    while (this.pending.length > 0) this.pending.shift()?.flush();
  }

  override handOver(): void {
    this.flushDeferred();
    this.#catchUp();
    this.#handOver();
  }

  /** A batch's launches wait in JavaScript and do not retain the memory, so they are enqueued before it goes. */
  override giveUp(): void {
    if (this.pending.length === 0) super.giveUp();
    else cleanUp([() => this.flushPending(), () => super.giveUp()]);
  }

  protected override leftToGraphs(): void {
    super.leftToGraphs();
    current.capture?.memory.offer(this);
  }

  /** Recorded work is ordered only with the rest of its capture. It meets real work when the graph is launched. */
  #hazardsFor({ capture }: StreamState, access: Access, start: number, end: number): HazardTracker {
    if (this.deferred) deferredWork.recorder?.beforeAccess(this.deferred, access, start, end);
    if (capture) {
      // A repeated launch on a stream outside the capture has to be checked against this.
      this.version++;
      return capture.memory.use(this, access, start, end);
    }
    current.capture?.resources.checkIndependent(this, access, start, end);
    if (this.isShared || this.pending.length > 0) this.#catchUp();
    return this.#hazards;
  }

  /** Lets another context's stream use host memory. This context's end then waits for that one, unless it has begun. */
  #admit({ context }: StreamState): void {
    if (context.is(this.context)) return;
    this.#isUsedByPeers = true;
    notePeerUse(context, this.context);
    if (!this.context.entry.isLive) throw this.context.ended(this.describe());
  }

  #catchUp(): void {
    this.flushPending();
    if (!this.isShared || !this.#hazards.hasHandOver) return;
    this.version++;
    this.#hazards.receive();
    if (SharedTaints.mayExist(this)) this.#exchange.receive();
  }

  #handOver(): void {
    const hasNewTaints = (this.taints !== undefined || this.#sharedTaints !== undefined) && this.#exchange.publish();
    this.#hazards.handOver({ hasNewTaints });
  }

  get #exchange(): SharedTaints {
    this.#sharedTaints ??= new SharedTaints(this);
    return this.#sharedTaints;
  }

  protected override free(): void {
    const { context, entry } = this;
    context.within(() => {
      // Before letting go, since which holder is the last is known only afterwards.
      if (this.isShared) this.#handOver();
      if (!entry.release()) return;
      const { memory, isDestroyedWhenIdle, destroy } = entry.kind;
      if (memory === 'device' || memory === 'array') accountOf(context).refund(this.byteLength);
      try {
        if (this.isShared) this.#hazards.receive();
        if (this.isShared && SharedTaints.mayExist(this)) this.#exchange.removeAll();
        // A deferred release waits for its own context only, so that context must wait for the others' work.
        if (this.#isUsedByPeers) this.#hazards.afterAll();
        if (isDestroyedWhenIdle) context.deferred.add(entry);
        else if (destroy && this.pointer !== 0) free(this.#hazards.afterAll(), entry);
        this.#hazards.dropFence();
      } finally {
        entry.recycle();
      }
      const parent = entry.is(wrappedMemoryKind) && (entry as LedgerEntry<'parent'>).get('parent');
      if (parent) context.disown(context.ledger.identified(parent));
    });
  }
}

function allocateEntry(stream: StreamState, byteLength: number): LedgerEntry {
  const { context } = stream;
  const kind = context.pool ? poolMemoryKind : plainMemoryKind;
  return context.within(() => allocate(stream, byteLength, kind));
}
