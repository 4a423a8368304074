import { hex } from '../../executor/errors.ts';
import type { Whereabouts } from '../common/whereabouts.ts';
import type { TrackedStream } from '../races/activity.ts';
import type { Batch } from '../races/batch.ts';
import type { Backlog } from '../scheduling/backlog.ts';
import { type Operation, Queue, type Task } from '../scheduling/operation.ts';
import type { Device } from './device.ts';

/** `CU_STREAM_LEGACY` and `CU_STREAM_PER_THREAD`. */
export const [legacyStream, perThreadStream] = [1, 2];

/** Whoever makes calls: to the driver, a host thread. */
export interface Caller extends Whereabouts {
  /** Context handles, bottom first. */
  readonly stack: number[];
  /** One of `CaptureMode`, once it has been set. */
  captureMode?: number;
  /** Whether its thread is known to have ended. */
  hasEnded?(): boolean;
}

/** A `CUstream`, or a context's NULL stream. */
export class Stream implements TrackedStream {
  readonly queue: Queue = new Queue(this);
  destroyed = false;
  batch: Batch | undefined;

  constructor(
    readonly handle: number,
    readonly context: Context,
    /** Whether it is ordered with the NULL stream. */
    readonly blocking: boolean,
    /** Only a hint on a GPU, and so no order here. */
    readonly priority = 0,
  ) {}

  /** What tells it from its context's other streams. */
  get name(): string {
    if (this.handle > perThreadStream) return `stream ${hex(this.handle)}`;
    return this.handle === perThreadStream ? 'a per-thread stream' : 'the NULL stream';
  }

  toString(): string {
    return `${this.name} of context ${this.context.id}`;
  }
}

/** A context: what it owns, and the order of its streams' work. */
export class Context {
  readonly nullStream = new Stream(0, this, true);
  /** Each caller's `CU_STREAM_PER_THREAD`. */
  readonly perThreadStreams = new WeakMap<Caller, Stream>();
  /** What ends with it, and how. */
  readonly #owned = new Map<object, (by: string) => void>();
  /** The contexts whose memory this one's kernels may use. */
  readonly peers = new WeakSet<Context>();
  /** The limits that have been set. */
  readonly limits = new Map<number, number>();
  /** Those that a kernel has used, and that can no longer be set. */
  readonly fixedLimits = new Set<number>();
  cacheConfig = 0;
  launchCount = 0;
  /** Who destroyed it, once somebody has. */
  destroyedBy: string | undefined;
  /** How many places on callers' stacks hold it. */
  stackCount = 0;
  /** Whether the driver would have freed it: it is destroyed, and has left every stack. */
  freed = false;

  readonly #all: Frontier;
  /** The work that the NULL stream's next operation comes after. */
  readonly #blocking: Frontier;

  constructor(
    readonly handle: number,
    readonly id: number,
    readonly device: Device,
    public flags: number,
    readonly madeBy: string,
    readonly backlog: Backlog,
  ) {
    this.#all = new Frontier(backlog);
    this.#blocking = new Frontier(backlog);
  }

  get isPrimary(): boolean {
    return this.device.primary.context?.handle === this.handle;
  }

  /** Makes `resource` end with this context, unless `end` is called for it first. */
  own<T extends object>(resource: T, end: (by: string) => void): T {
    this.#owned.set(resource, end);
    return resource;
  }

  /** Ends a resource, if it has not ended yet. */
  end(resource: object, by: string): void {
    const end = this.#owned.get(resource);
    this.disown(resource);
    end?.(by);
  }

  /** Leaves the ending of a resource to somebody else. */
  disown(resource: object): void {
    this.#owned.delete(resource);
  }

  endAll(by: string): void {
    for (const resource of this.#owned.keys()) this.end(resource, by);
  }

  /** Queues `task` on one of this context's streams, behind `after` and whatever the NULL stream's rules put first. */
  enqueue(stream: Stream, task?: Task, after: (Operation | undefined)[] = []): Operation {
    const isNull = stream === this.nullStream;
    if (stream.blocking) after.push(isNull ? this.#blocking.join() : this.nullStream.queue.last);
    const operation = this.backlog.enqueue(stream.queue, task, after);
    this.#all.add(stream.queue);
    if (isNull) this.#blocking.coverWith(operation);
    else if (stream.blocking) this.#blocking.add(stream.queue);
    return operation;
  }

  /** What waiting for `stream` waits for. For the NULL stream, that takes in the blocking streams. */
  workOf(stream: Stream): Operation | undefined {
    return stream === this.nullStream ? this.#blocking.join() : stream.queue.last;
  }

  /** What waiting for the whole context waits for. */
  allWork(): Operation | undefined {
    return this.#all.join();
  }

  toString(): string {
    return `context ${this.id} (${this.device}, made on ${this.madeBy})`;
  }
}

/** Destroyed streams stay among the changed until the next join, so one is made before they pile up. */
const maxChanged = 4096;

/** All the work given so far to a group of queues. Its cost follows the queues that changed, not the size of the group. */
class Frontier {
  readonly #joins = new Queue();
  /** The queues with work that `#cover` does not come after. */
  readonly #changed = new Set<Queue>();
  #cover: Operation | undefined;

  constructor(readonly backlog: Backlog) {}

  /** Notes that `queue` has been given work. */
  add(queue: Queue): void {
    if (this.#changed.add(queue).size > maxChanged) this.join();
  }

  /** Notes that `operation` comes after all of the work. */
  coverWith(operation: Operation): void {
    this.#cover = operation;
    if (this.#changed.size > 0) this.#changed.clear();
  }

  /** An operation that is done when all of the work is. It holds up none of the queues. */
  join(): Operation | undefined {
    if (this.#changed.size > 0) {
      const ends = [this.#cover, ...Array.from(this.#changed, ({ last }) => last)];
      this.coverWith(this.backlog.enqueue(this.#joins, undefined, ends));
    }
    // A join is no work of its own: a query must find it done as soon as what it joins is.
    while (this.backlog.pass(this.#joins.first));
    return this.#cover;
  }
}
