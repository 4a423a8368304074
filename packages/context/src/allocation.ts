import { cleanUp, formatBytes } from '@cu/base';
import type { DevicePointer } from '@cu/driver';
import type { ContextState } from './context-state.ts';
import type { Marker } from './marker.ts';
import { noteVisit } from './peers.ts';
import { allocate, free } from './pool.ts';
import { releaseOrRetire, retire } from './retirement.ts';
import type { Row, RowKind } from './row.ts';
import { Resource } from './share.ts';
import { SharedTaints } from './shared-taints.ts';
import type { Region } from './taint.ts';
import type { TaintList } from './taint-list.ts';
import { thread } from './thread.ts';
import type { Timeline, UnfinishedCopy } from './timeline.ts';
import { Access, type CopyAccess, Usage } from './usage.ts';

/** The driver shares whole blocks of this size, so a smaller allocation would show its neighbours to the other process. */
const ipcGranuleBytes = 2 << 20;

/** The kinds of memory that count against a context's limit. */
const chargedKinds: readonly RowKind[] = ['poolMemory', 'plainMemory', 'array'];

/** A holder's share of memory that streams work on. */
export class Allocation extends Resource {
  readonly pointer: DevicePointer;
  /** Later work on the memory must come after these, so it flushes them. */
  readonly unfinished: UnfinishedCopy[] = [];
  /** Whether the host has it too, which makes it good in every context of its backend. */
  readonly isPortable: boolean;
  /** The bytes that depend on device checks, if any do. */
  taints: TaintList | undefined = undefined;
  readonly #usage: Usage;
  #sharedTaints: SharedTaints | undefined;
  #isVisited = false;

  constructor(row: Row, context: ContextState, born?: Marker, pointer = row.handle) {
    super(row, context);
    this.pointer = pointer;
    this.isPortable = row.kind === 'pinnedMemory' || row.kind === 'managedMemory';
    this.#usage = new Usage(context, row, born);
  }

  /** Allocates in a stream's order. `isBlank` says that the program gets the memory before anything has written all of it. */
  static create(timeline: Timeline, byteLength: number, isBlank = false): Allocation {
    const { context, capture } = timeline;
    if (capture) return capture.memory.allocate(timeline, byteLength, isBlank);
    return new Allocation(allocateRow(timeline, byteLength), context, timeline.mark());
  }

  /** As `create`, for memory that `timeline` is about to write. It saves an event, and other streams may wait longer. */
  static createForResult(timeline: Timeline, byteLength: number, isBlank = false): Allocation {
    if (timeline.capture) return Allocation.create(timeline, byteLength, isBlank);
    const allocation = new Allocation(allocateRow(timeline, byteLength), timeline.context);
    allocation.beforeKernel(timeline, Access.Write, 0, byteLength);
    return allocation;
  }

  /** Allocates memory that other processes can open. */
  static createForIpc(timeline: Timeline, byteLength: number): Allocation {
    const { context } = timeline;
    const size = Math.max(1, Math.ceil(byteLength / ipcGranuleBytes)) * ipcGranuleBytes;
    return new Allocation(
      context.within(() => allocate(timeline, size, 'plainMemory')),
      context,
    );
  }

  /** Stands for memory that is not ours to free. It takes a hold on `keeps`, if that is what the memory is part of. */
  static wrap(context: ContextState, pointer: DevicePointer, byteLength: number, keeps?: Row): Allocation {
    const key = keeps?.acquire() ? keeps.identity : 0;
    return new Allocation(
      context.within(() => context.own('wrappedMemory', pointer, { size: byteLength, key })),
      context,
    );
  }

  describe(): string {
    return `The buffer of ${formatBytes(this.row.size)}`;
  }

  /** Replaces `taints`. The next launch of a user's kernel that is given it then passes them on. */
  setTaints(taints: TaintList | undefined): void {
    this.taints = taints?.isEmpty ? undefined : taints;
    this.version++;
  }

  /** Whether it has taints, or another holder may have handed some over. */
  get mayBeTainted(): boolean {
    return this.taints !== undefined || (this.isShared && this.#usage.hasNews && SharedTaints.mayExist(this));
  }

  /** The memory that a kernel reaches when it is given `span` of this. */
  memoryBehind(span: Region): Region {
    return span;
  }

  /** Whether nothing has happened to it, on any thread, since its `version` was this. */
  isUnchangedSince(version: number): boolean {
    return this.version === version && !(this.isShared && this.#usage.hasNews);
  }

  /** Whether no real stream has been given it, and no other thread can have. */
  get isUntouched(): boolean {
    return !this.isShared && !this.#usage.isUsed && this.unfinished.length === 0;
  }

  /** The stream that has been given it, if that is just one. */
  get onlyTimeline(): Timeline | undefined {
    return this.#usage.onlyTimeline;
  }

  /** Whether `onlyTimeline` could be given it as new memory: no other stream, thread, graph or batch has a claim. */
  get isReusable(): boolean {
    if (this.isShared || this.isRetained || this.unfinished.length > 0) return false;
    const { kind, isLive } = this.row;
    return (kind === 'poolMemory' || kind === 'plainMemory') && isLive && this.onlyTimeline?.isOpen === true;
  }

  /** Orders a kernel on `timeline` that is given the bytes from `start` to `end`. */
  beforeKernel(timeline: Timeline, access: Access, start: number, end: number): void {
    const isContested = this.#usageFor(timeline, access, start, end).beforeKernel(timeline, access, start, end);
    // Launches on other streams, which do not ask again until the version changes, have to come after this.
    if (isContested && access !== Access.Launch) this.version++;
    this.#admit(timeline);
  }

  /** Orders a copy or a fill of the bytes from `start` to `end` after all work on them. */
  beforeCopy(timeline: Timeline, access: CopyAccess, start: number, end: number): void {
    const usage = this.#usageFor(timeline, access, start, end);
    this.version++;
    usage.beforeCopy(timeline, start, end);
    this.#admit(timeline);
  }

  /** Notes that the copy or fill has been enqueued. */
  afterCopy(timeline: Timeline, options: { wrote: boolean }): void {
    this.version++;
    (timeline.capture?.memory.usageOf(this) ?? this.#usage).afterCopy(timeline, options);
  }

  override handOver(): void {
    this.#catchUp();
    this.#handOver();
  }

  /** A batch's launches wait in JavaScript and do not retain the memory, so they are enqueued before it goes. */
  override giveUp(): void {
    if (this.unfinished.length === 0) super.giveUp();
    else cleanUp([() => this.#flushUnfinished(), () => super.giveUp()]);
  }

  protected override leftToGraphs(): void {
    super.leftToGraphs();
    thread.capture?.memory.offer(this);
  }

  /** Recorded work is ordered only with the rest of its capture. It meets real work when the graph is launched. */
  #usageFor({ capture }: Timeline, access: Access, start: number, end: number): Usage {
    if (capture) {
      // A repeated launch on a stream outside the capture has to be checked against this.
      this.version++;
      return capture.memory.use(this, access, start, end);
    }
    thread.capture?.holdings.checkIndependent(this, access, start, end);
    this.#catchUp();
    return this.#usage;
  }

  /** Lets another context's stream use host memory. This context's end then waits for that one, unless it has begun. */
  #admit({ context }: Timeline): void {
    if (!this.isPortable || context.is(this.context)) return;
    this.#isVisited = true;
    noteVisit(context, this.context);
    if (!this.context.row.isLive) throw this.context.ended(this.describe());
  }

  #flushUnfinished(): void {
    while (this.unfinished.length > 0) this.unfinished.shift()?.flush();
  }

  #catchUp(): void {
    this.#flushUnfinished();
    if (!this.isShared || !this.#usage.hasNews) return;
    this.version++;
    this.#usage.receive();
    if (SharedTaints.mayExist(this)) this.#exchange.receive();
  }

  #handOver(): void {
    const hasNewTaints = (this.taints !== undefined || this.#sharedTaints !== undefined) && this.#exchange.publish();
    this.#usage.handOver({ hasOtherNews: hasNewTaints });
  }

  get #exchange(): SharedTaints {
    this.#sharedTaints ??= new SharedTaints(this);
    return this.#sharedTaints;
  }

  protected override release(): void {
    const { context, row } = this;
    context.within(() => {
      // Before letting go, since which holder is the last is known only afterwards.
      if (this.isShared) this.#handOver();
      if (!row.release()) return;
      if (chargedKinds.includes(row.kind)) context.account.refund(row.size);
      try {
        if (this.isShared) this.#usage.receive();
        if (this.isShared && SharedTaints.mayExist(this)) this.#exchange.removeAll();
        // What is retired waits for its own context only, so that must wait for the others.
        if (this.#isVisited) this.#usage.afterAll();
        if (this.isPortable || row.kind === 'array') retire(context, row);
        else if (row.kind !== 'wrappedMemory' && this.pointer !== 0) free(this.#usage.afterAll(), row);
        this.#usage.dropFence();
      } finally {
        row.recycle();
      }
      if (row.key !== 0) releaseOrRetire(context, context.ledger.identified(row.key));
    });
  }
}

function allocateRow(timeline: Timeline, byteLength: number): Row {
  const { context } = timeline;
  const kind = context.pool ? 'poolMemory' : 'plainMemory';
  return context.within(() => allocate(timeline, byteLength, kind));
}
