// What an outermost scope, with the scopes inside it, has recorded and must enqueue before anything could miss it.

import { singleton } from '@cu/base';
import { type ContextState, current, type StreamState, streamsOf } from '@cu/context/internal';
import { compute, flushWrites } from './flush.ts';
import type { LazyArray } from './lazy-array.ts';
import { endWrite, type Node, recorded, type Value, type Write } from './value.ts';

/** How many operations may be recorded before they are run. The end of an inner scope is a better place, so it comes first. */
const [maxNodes, maxNodesAtScopeEnd] = [256, 128];
const maxWrites = 64;

/** The windows that may have something due. */
const waiting = singleton('arrayWindows', () => new Set<Window>());

export class Window {
  /** The graph capture that it is part of, if any. */
  readonly capture = current.capture;
  /** Whether its operations may be recorded. If not, each runs at its call. */
  isFusing = process.env.CU_FUSION !== '0';
  /** How many of its scopes are open. */
  scopeCount = 0;
  /** The nodes since it was last full. */
  #nodes: Node[] = [];
  #writes: Write[] = [];
  /** What has been kept, and what inner scopes have returned. */
  #kept: LazyArray[] = [];
  #returned: LazyArray[] = [];
  /** Whether its scope has awaited. From then on nothing tells it of the next `await`, so it uses a microtask. */
  #isAsync = false;
  #isTurnComing = false;

  /** Whether an operation on `stream` may be recorded. Work that a capture runs at once is not. */
  accepts(stream: StreamState): boolean {
    return this.isFusing && this.capture === current.capture && stream.isCapturing === (this.capture !== undefined);
  }

  addNode(node: Node): void {
    if (this.#nodes.push(node) >= maxNodes || this.#writes.length >= maxWrites) this.#empty();
  }

  addWrite(write: Write): void {
    this.#writes.push(write);
    this.#expectFlush(write.stream.context);
  }

  addKept(array: LazyArray): void {
    this.#kept.push(array);
    this.#expectFlush(array.context);
  }

  /** Takes the results of an inner scope. They stay recorded, since the outer one may go on with them. */
  addReturned(arrays: readonly LazyArray[]): void {
    for (const array of arrays) {
      this.#returned.push(array);
      this.#expectFlush(array.context);
    }
    if (this.#nodes.length >= maxNodesAtScopeEnd) this.#empty(valuesOf(arrays));
  }

  /** Enqueues the writes, what is kept, what was returned and has not been used since, and `more`. */
  flush(more: readonly Value[] = []): void {
    if (!waiting.has(this)) {
      compute(more.filter(isLive));
      return;
    }
    const returned = valuesOf(this.#returned).filter(isUnread);
    const values = [...new Set([...valuesOf(this.#kept), ...returned, ...more])].filter(isLive);
    for (const write of this.#writes) if (recorded.writes.has(write) && !write.stream.context.isLive) endWrite(write);
    flushWrites(
      this.#writes.filter((write) => recorded.writes.has(write)),
      values,
    );
    compute(values);
    [this.#writes, this.#kept, this.#returned] = [[], [], []];
    waiting.delete(this);
  }

  /** For when its scope first awaits. */
  suspend(): void {
    this.#isAsync = true;
    this.#tryFlush();
  }

  /** For when its last scope has ended, with these results. If they cannot be enqueued, its writes never will be. */
  end(results: readonly LazyArray[]): void {
    try {
      this.flush(valuesOf(results));
    } finally {
      for (const write of this.#writes) if (recorded.writes.has(write)) endWrite(write);
      [this.#nodes, this.#writes, this.#kept, this.#returned] = [[], [], [], []];
      waiting.delete(this);
    }
  }

  /** Runs all its nodes. Only the results that nothing has used yet are stored: the others stay computable. */
  #empty(more: readonly Value[] = []): void {
    const unread = this.#nodes.flatMap(({ results }) => results.filter((value) => isArray(value) && isUnread(value)));
    this.#nodes = [];
    this.flush([...more, ...unread]);
  }

  /** A failure is left for the end of the scope, which meets it again and can throw it to the caller. */
  #tryFlush(): void {
    try {
      this.flush();
    } catch {}
  }

  #expectFlush(context: ContextState): void {
    waiting.add(this);
    streamsOf(context).flushDeferred = flushAll;
    if (!this.#isAsync || this.#isTurnComing) return;
    this.#isTurnComing = true;
    queueMicrotask(() => {
      this.#isTurnComing = false;
      this.#tryFlush();
    });
  }
}

function flushAll(): void {
  if (waiting.size > 0 && !recorded.isRunning) for (const window of waiting) window.flush();
}

function valuesOf(arrays: readonly LazyArray[]): Value[] {
  return arrays.flatMap(({ value }) => value ?? []);
}

function isLive({ node }: Value): boolean {
  return node?.stream.context.isLive === true;
}

function isArray({ owner }: Value): boolean {
  return owner !== undefined && 'receive' in owner;
}

function isUnread({ node, readers }: Value): boolean {
  return node?.wasEvaluated === false && readers.length === 0;
}
