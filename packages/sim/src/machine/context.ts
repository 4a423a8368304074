import type { Device } from './device.ts';
import { Frontier } from './work/frontier.ts';
import type { Operation, Task } from './work/operation.ts';
import { Queue } from './work/queue.ts';
import type { Scheduler } from './work/scheduler.ts';

/** Whoever makes calls: to the driver, a host thread. */
export interface Caller {
  /** For messages: "the main thread". */
  readonly name: string;
  /** Context handles, bottom first. */
  readonly stack: number[];
}

/** A `CUstream`, or a context's NULL stream. */
export class Stream {
  readonly queue = new Queue();
  destroyed = false;

  constructor(
    readonly handle: number,
    readonly context: Context,
    /** Whether it is ordered with the NULL stream. */
    readonly blocking: boolean,
    /** Only a hint on a GPU, and so no order here. */
    readonly priority = 0,
  ) {}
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
  cacheConfig = 0;
  /** Who destroyed it, once somebody has. */
  destroyedBy: string | undefined;
  /** How many places on callers' stacks hold it. */
  stackCount = 0;
  /** Whether the driver would have freed it: it is destroyed, and has left every stack. */
  freed = false;

  readonly #scheduler: Scheduler;
  readonly #all: Frontier;
  /** The work that the NULL stream's next operation comes after. */
  readonly #blocking: Frontier;

  constructor(
    readonly handle: number,
    readonly id: number,
    readonly device: Device,
    public flags: number,
    readonly madeBy: string,
    scheduler: Scheduler,
  ) {
    this.#scheduler = scheduler;
    this.#all = new Frontier(scheduler);
    this.#blocking = new Frontier(scheduler);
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
    const operation = this.#scheduler.enqueue(stream.queue, task, after);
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

  /** Lets go of a destroyed stream, once it has nothing more to run or to tell. */
  forget({ queue }: Stream): void {
    queue.whenIdle(() => {
      if (queue.last?.findings.some(({ told }) => !told)) return;
      this.#all.delete(queue);
      this.#blocking.delete(queue);
    });
  }

  toString(): string {
    return `context ${this.id} (${this.device}, made on ${this.madeBy})`;
  }
}
