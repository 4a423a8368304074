import { unlessRefused } from '@cu/base';
import type { StreamHandle } from '@cu/driver';
import type { ContextState } from '../context/context-state.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { Access, conflicts } from './access.ts';
import { streamsOf } from './context-streams.ts';
import type { Marker } from './marker.ts';
import type { StreamState } from './stream-state.ts';

/** What one stream has been given of an allocation. */
interface Use {
  readonly stream: StreamState;
  /** The hull of the bytes, so that streams which work on separate parts do not wait for each other. */
  start: number;
  end: number;
  /** The accesses that have been made since `marks` was set. A kernel only adds to this, which costs no driver call. */
  unmarked: number;
  /** The points after its last access of each kind. */
  marks: { [A in Access]?: Marker } | undefined;
  /** The point after its last use, where that is known. Launches leave it unset, to stay cheap. */
  tail: Marker | undefined;
}

/** The entry of an allocation. `fence` is the index of its fence's entry, or 0. */
export type TrackedEntry = LedgerEntry<never, 'handOvers' | 'fence'>;

const minPruneCount = 8;

/**
 * Orders the accesses that one holder makes to an allocation on different streams.
 *
 * Between holders, order goes through the allocation's fence: a stream that does nothing but wait. A holder that hands
 * over makes the fence wait for its work and adds to `handOvers`; one that sees a new count waits for the fence.
 */
export class HazardTracker {
  readonly #context: ContextState;
  readonly #entry: TrackedEntry;
  /** The point after the allocation, which every first use waits for. */
  readonly #allocated: Marker | undefined;
  #uses: Use[] = [];
  #pruneAt = minPruneCount;
  #fence: Use | undefined;
  #handOversSeen = 0;

  constructor(context: ContextState, entry: TrackedEntry, allocated?: Marker) {
    this.#context = context;
    this.#entry = entry;
    this.#allocated = allocated;
  }

  /** Before a kernel: waits for the allocation and for what conflicts with `access`. Says if other streams have had it. */
  beforeKernel(stream: StreamState, access: Access, start: number, end: number): boolean {
    const own = this.#note(stream, start, end);
    own.unmarked |= access;
    if (this.#uses.length === 1) return false;
    for (const use of this.#uses) {
      if (use === own || use.start >= end || start >= use.end) continue;
      if (access === Access.Write) waitForEnd(stream, use);
      else for (const earlier of conflicts[access]) waitForAccess(stream, use, earlier);
    }
    if (access === Access.Write) this.#forgetUsesBefore(own);
    return true;
  }

  /** Before a copy or a fill: waits for all work on those bytes. */
  beforeCopy(stream: StreamState, start: number, end: number): void {
    const own = this.#note(stream, start, end);
    for (const use of this.#uses) {
      if (use !== own && use.start < end && start < use.end) waitForEnd(stream, use);
    }
  }

  /** After a copy or a fill has been enqueued. */
  afterCopy(stream: StreamState, { wrote }: { wrote: boolean }): void {
    const use = this.#uses.find((other) => other.stream === stream);
    if (!use) return;
    use.tail = stream.mark();
    if (wrote) setMark(use, Access.Write, use.tail);
    if (wrote && this.#uses.length > 1) this.#forgetUsesBefore(use);
    if (!stream.context.is(this.#context)) putAfter([use], () => streamsOf(this.#context).drain);
  }

  /** Whether other holders have handed work over since the last `receive`. */
  get hasHandOver(): boolean {
    return this.#entry.load('handOvers') !== this.#handOversSeen;
  }

  /** Takes notice of work that other holders have handed over. */
  receive(): void {
    if (!this.hasHandOver) return;
    this.#handOversSeen = this.#entry.load('handOvers');
    const fence = this.#fenceUse();
    fence.tail = fence.stream.mark();
    setMark(fence, Access.Write, fence.tail);
    if (!this.#uses.includes(fence)) this.#uses.push(fence);
    unlessRefused(
      () => fence.stream.beforeWork(),
      () => fence.stream.synchronize(),
    );
  }

  /** Orders this holder's work before whatever others do next. With `hasNewTaints`, they take notice even if it has none. */
  handOver({ hasNewTaints }: { hasNewTaints: boolean }): void {
    const unfinished = this.#work().filter(
      (use) => use !== this.#fence && !(use.tail?.isReached || use.stream.isIdle()),
    );
    const isFenced = unfinished.length > 0 && putAfter(unfinished, () => this.#fenceUse().stream);
    if (!isFenced && !hasNewTaints) return;
    // This holder need not receive its own hand-over.
    if (this.#entry.add('handOvers', 1) === this.#handOversSeen) this.#handOversSeen++;
  }

  /** A stream on which new work comes after every use. It is one of the user's only if that needs no new wait. */
  afterAll(): StreamState {
    const work = this.#work();
    const isAfterAll = ({ stream }: Use): boolean =>
      stream.isOpen && stream.context === this.#context && work.every((use) => isAfterUse(stream, use));
    const last = work.findLast(isAfterAll)?.stream;
    if (last) return last;

    return putAfter(work, () => streamsOf(this.#context).housekeeping) ?? streamsOf(this.#context).default;
  }

  /** Whether any stream has been given the allocation. */
  get isUsed(): boolean {
    return this.#uses.length > 0;
  }

  /** The stream that has been given the allocation, if that is just one. */
  get onlyStream(): StreamState | undefined {
    return this.#uses.length === 1 ? this.#uses[0]?.stream : undefined;
  }

  /** Points that, together, come after every use. */
  ends(): Marker[] {
    return this.#work().map(({ stream, tail }) => tail ?? stream.mark());
  }

  /** Destroys the fence, if there is one. Only for the last holder, within the context. */
  dropFence(): void {
    if (this.#entry.load('fence') === 0) return;
    this.#fence?.stream.close();
    this.#context.disown(this.#context.ledger.at(this.#entry.load('fence')));
  }

  /** The uses, or the allocation itself if there has been none. */
  #work(): Use[] {
    const allocated = this.#allocated;
    if (this.#uses.length > 0 || !allocated) return this.#uses;
    return [{ ...newUse(allocated.stream, 0, 0), tail: allocated }];
  }

  /** All later work on a writer's bytes waits for the writer, and so for the uses that it has waited for. */
  #forgetUsesBefore(writer: Use): void {
    const isCovered = (use: Use): boolean =>
      use !== writer && writer.start <= use.start && use.end <= writer.end && isAfterUse(writer.stream, use);
    this.#uses = this.#uses.filter((use) => !isCovered(use));
  }

  #note(stream: StreamState, start: number, end: number): Use {
    const uses = this.#uses;
    for (let i = uses.length - 1; i >= 0; i--) {
      const use = uses[i] as Use;
      if (use.stream !== stream) continue;
      if (start < use.start) use.start = start;
      if (end > use.end) use.end = end;
      use.tail = undefined;
      return use;
    }
    return this.#firstUse(newUse(stream, start, end));
  }

  #firstUse(use: Use): Use {
    if (this.#allocated) use.stream.waitFor(this.#allocated);
    if (this.#uses.length >= this.#pruneAt) {
      this.#uses = this.#uses.filter(({ stream }) => !stream.isOver);
      this.#pruneAt = Math.max(minPruneCount, 2 * this.#uses.length);
    }
    this.#uses.push(use);
    return use;
  }

  #fenceUse(): Use {
    this.#fence ??= newUse(
      streamsOf(this.#context).wrap(this.#fenceHandle(), { blocking: false }),
      0,
      Number.POSITIVE_INFINITY,
    );
    return this.#fence;
  }

  #fenceHandle(): StreamHandle {
    const context = this.#context;
    if (this.#entry.load('fence') === 0) {
      context.within(() => {
        const { entry } = streamsOf(context).create({ blocking: false });
        if (!this.#entry.replace('fence', 0, entry.index)) context.disown(entry);
      });
    }
    return context.ledger.at(this.#entry.load('fence')).handle as StreamHandle;
  }
}

function newUse(stream: StreamState, start: number, end: number): Use {
  return { stream, start, end, unmarked: 0, marks: undefined, tail: undefined };
}

function setMark(use: Use, access: Access, marker: Marker): void {
  use.marks ??= {};
  use.marks[access] = marker;
  use.unmarked &= ~access;
}

function waitForAccess(stream: StreamState, use: Use, access: Access): void {
  if (isAfterUse(stream, use)) return;
  if (use.unmarked & access) setMark(use, access, use.tail ?? use.stream.mark());
  const marker = use.marks?.[access];
  if (marker) stream.waitFor(marker);
}

function isAfterUse(stream: StreamState, use: Use): boolean {
  if (use.tail) return stream.isAfter(use.tail);
  return stream.follows(use.stream) || use.stream.isOver;
}

function waitForUse(stream: StreamState, use: Use): void {
  if (!isAfterUse(stream, use)) stream.waitFor(use.tail ?? use.stream.mark());
}

/**
 * As `waitForUse`, and remembers the point, so that a second wait costs nothing. The caller must change the allocation's
 * version, or a repeated launch on the other stream would not reset the point.
 */
function waitForEnd(stream: StreamState, use: Use): void {
  if (isAfterUse(stream, use)) return;
  use.tail ??= use.stream.mark();
  stream.waitFor(use.tail);
}

/** Makes a stream of the library's own wait for `uses`, and returns it. Failing that, it blocks until they are done. */
function putAfter(uses: readonly Use[], getStream: () => StreamState): StreamState | undefined {
  return unlessRefused<StreamState | undefined>(
    () => {
      const stream = getStream();
      for (const use of uses) waitForUse(stream, use);
      return stream;
    },
    () => {
      for (const { stream } of uses) if (!stream.isOver) stream.synchronize();
      return undefined;
    },
  );
}
