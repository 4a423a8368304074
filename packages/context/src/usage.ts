import { unlessRefused } from '@cu/base';
import type { StreamHandle } from '@cu/driver';
import type { ContextState } from './context-state.ts';
import type { Marker } from './marker.ts';
import type { Row } from './row.ts';
import { Timeline } from './timeline.ts';

/** What work does with memory. Each is a bit, so that they make sets. */
export enum Access {
  /** A kernel of the user's is given it, and may do anything. Such launches do not wait for each other. */
  Launch = 1,
  /** An operation on arrays reads it. */
  Read = 2,
  /** An operation on arrays, an upload, a fill or a copy writes it. */
  Write = 4,
}

/** What a copy or a fill does with one of its ends. */
export type CopyAccess = Access.Read | Access.Write;

/** What an access comes after, on other streams. A write comes after everything. */
const conflicts = {
  [Access.Launch]: [Access.Read, Access.Write],
  [Access.Read]: [Access.Launch, Access.Write],
};

/** Whether the library keeps these two accesses to the same bytes in order. */
export function areOrdered(one: Access, other: Access): boolean {
  return one === Access.Write || conflicts[one].includes(other);
}

/** What one stream has been given of an allocation. */
interface Use {
  readonly timeline: Timeline;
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

const minPruneCount = 8;

/**
 * The streams that one holder has given an allocation to, and the waits between them.
 *
 * Between holders, order goes through the allocation's fence: a stream that does nothing but wait. A holder that hands
 * over makes the fence wait for its work and counts up the row; one that sees a new count waits for the fence.
 */
export class Usage {
  readonly #context: ContextState;
  readonly #row: Row;
  /** The point after the allocation, which every first use waits for. */
  readonly #born: Marker | undefined;
  #uses: Use[] = [];
  #pruneAt = minPruneCount;
  #fence: Use | undefined;
  #handOversSeen = 0;

  constructor(context: ContextState, row: Row, born?: Marker) {
    this.#context = context;
    this.#row = row;
    this.#born = born;
  }

  /** Before a kernel: waits for the allocation and for what conflicts with `access`. Says if other streams have had it. */
  beforeKernel(timeline: Timeline, access: Access, start: number, end: number): boolean {
    const own = this.#note(timeline, start, end);
    own.unmarked |= access;
    if (this.#uses.length === 1) return false;
    for (const use of this.#uses) {
      if (use === own || use.start >= end || start >= use.end) continue;
      if (access === Access.Write) waitForEnd(timeline, use);
      else for (const earlier of conflicts[access]) waitForAccess(timeline, use, earlier);
    }
    if (access === Access.Write) this.#forgetUsesBefore(own);
    return true;
  }

  /** Before a copy or a fill: waits for all work on those bytes. */
  beforeCopy(timeline: Timeline, start: number, end: number): void {
    const own = this.#note(timeline, start, end);
    for (const use of this.#uses) {
      if (use !== own && use.start < end && start < use.end) waitForEnd(timeline, use);
    }
  }

  /** After a copy or a fill has been enqueued. */
  afterCopy(timeline: Timeline, { wrote }: { wrote: boolean }): void {
    const use = this.#uses.find((other) => other.timeline === timeline);
    if (!use) return;
    use.tail = timeline.mark();
    if (wrote) setMark(use, Access.Write, use.tail);
    if (wrote && this.#uses.length > 1) this.#forgetUsesBefore(use);
    if (!timeline.context.is(this.#context)) putAfter([use], () => this.#context.drain);
  }

  /** Whether other holders have handed work over since the last `receive`. */
  get hasNews(): boolean {
    return this.#row.counter !== this.#handOversSeen;
  }

  /** Takes notice of work that other holders have handed over. */
  receive(): void {
    if (!this.hasNews) return;
    this.#handOversSeen = this.#row.counter;
    const fence = this.#fenceUse();
    fence.tail = fence.timeline.mark();
    setMark(fence, Access.Write, fence.tail);
    if (!this.#uses.includes(fence)) this.#uses.push(fence);
    unlessRefused(
      () => fence.timeline.beforeWork(),
      () => fence.timeline.synchronize(),
    );
  }

  /** Orders this holder's work before whatever others do next. With `hasOtherNews`, they take notice even if it has none. */
  handOver({ hasOtherNews }: { hasOtherNews: boolean }): void {
    const unfinished = this.#work().filter(
      (use) => use !== this.#fence && !(use.tail?.isReached || use.timeline.isIdle()),
    );
    const isFenced = unfinished.length > 0 && putAfter(unfinished, () => this.#fenceUse().timeline);
    if (!isFenced && !hasOtherNews) return;
    // Its own work is not news to this holder.
    if (this.#row.count(1) === this.#handOversSeen) this.#handOversSeen++;
  }

  /** A stream on which new work comes after every use. It is one of the user's only if that needs no new wait. */
  afterAll(): Timeline {
    const work = this.#work();
    const isAfterAll = ({ timeline }: Use): boolean =>
      timeline.isOpen && timeline.context === this.#context && work.every((use) => isAfterUse(timeline, use));
    const last = work.findLast(isAfterAll)?.timeline;
    if (last) return last;

    return putAfter(work, () => this.#context.housekeeping) ?? this.#context.defaultTimeline;
  }

  /** Whether any stream has been given the allocation. */
  get isUsed(): boolean {
    return this.#uses.length > 0;
  }

  /** The stream that has been given the allocation, if that is just one. */
  get onlyTimeline(): Timeline | undefined {
    return this.#uses.length === 1 ? this.#uses[0]?.timeline : undefined;
  }

  /** Points that, together, come after every use. */
  ends(): Marker[] {
    return this.#work().map(({ timeline, tail }) => tail ?? timeline.mark());
  }

  /** Destroys the fence, if there is one. Only for the last holder, within the context. */
  dropFence(): void {
    if (this.#row.link === 0) return;
    this.#fence?.timeline.close();
    this.#context.disown(this.#context.ledger.at(this.#row.link));
  }

  /** The uses, or the allocation itself if there has been none. */
  #work(): Use[] {
    const born = this.#born;
    if (this.#uses.length > 0 || !born) return this.#uses;
    return [{ ...newUse(born.timeline, 0, 0), tail: born }];
  }

  /** All later work on a writer's bytes waits for the writer, and so for the uses that it has waited for. */
  #forgetUsesBefore(writer: Use): void {
    const isCovered = (use: Use): boolean =>
      use !== writer && writer.start <= use.start && use.end <= writer.end && isAfterUse(writer.timeline, use);
    this.#uses = this.#uses.filter((use) => !isCovered(use));
  }

  #note(timeline: Timeline, start: number, end: number): Use {
    const uses = this.#uses;
    for (let i = uses.length - 1; i >= 0; i--) {
      const use = uses[i] as Use;
      if (use.timeline !== timeline) continue;
      if (start < use.start) use.start = start;
      if (end > use.end) use.end = end;
      use.tail = undefined;
      return use;
    }
    return this.#firstUse(newUse(timeline, start, end));
  }

  #firstUse(use: Use): Use {
    if (this.#born) use.timeline.waitFor(this.#born);
    if (this.#uses.length >= this.#pruneAt) {
      this.#uses = this.#uses.filter(({ timeline }) => !timeline.isOver);
      this.#pruneAt = Math.max(minPruneCount, 2 * this.#uses.length);
    }
    this.#uses.push(use);
    return use;
  }

  #fenceUse(): Use {
    this.#fence ??= newUse(
      new Timeline(this.#context, this.#fenceHandle(), { blocking: false }),
      0,
      Number.POSITIVE_INFINITY,
    );
    return this.#fence;
  }

  #fenceHandle(): StreamHandle {
    const context = this.#context;
    if (this.#row.link === 0) {
      context.within(() => {
        const { row } = Timeline.create(context, { blocking: false });
        if (!this.#row.setLink(row.index)) context.disown(row);
      });
    }
    return context.ledger.at(this.#row.link).handle as StreamHandle;
  }
}

function newUse(timeline: Timeline, start: number, end: number): Use {
  return { timeline, start, end, unmarked: 0, marks: undefined, tail: undefined };
}

function setMark(use: Use, access: Access, marker: Marker): void {
  use.marks ??= {};
  use.marks[access] = marker;
  use.unmarked &= ~access;
}

function waitForAccess(timeline: Timeline, use: Use, access: Access): void {
  if (isAfterUse(timeline, use)) return;
  if (use.unmarked & access) setMark(use, access, use.tail ?? use.timeline.mark());
  const marker = use.marks?.[access];
  if (marker) timeline.waitFor(marker);
}

function isAfterUse(timeline: Timeline, use: Use): boolean {
  if (use.tail) return timeline.isAfter(use.tail);
  return timeline.follows(use.timeline) || use.timeline.isOver;
}

function waitForUse(timeline: Timeline, use: Use): void {
  if (!isAfterUse(timeline, use)) timeline.waitFor(use.tail ?? use.timeline.mark());
}

/**
 * As `waitForUse`, and remembers the point, so that a second wait costs nothing. The caller must change the allocation's
 * version, or a repeated launch on the other stream would not reset the point.
 */
function waitForEnd(timeline: Timeline, use: Use): void {
  if (isAfterUse(timeline, use)) return;
  use.tail ??= use.timeline.mark();
  timeline.waitFor(use.tail);
}

/** Makes a stream of the library's own wait for `uses`, and returns it. Failing that, it blocks until they are done. */
function putAfter(uses: readonly Use[], stream: () => Timeline): Timeline | undefined {
  return unlessRefused<Timeline | undefined>(
    () => {
      const timeline = stream();
      for (const use of uses) waitForUse(timeline, use);
      return timeline;
    },
    () => {
      for (const { timeline } of uses) if (!timeline.isOver) timeline.synchronize();
      return undefined;
    },
  );
}
