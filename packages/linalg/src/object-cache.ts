// A library's handles and plans. Each belongs to one context, and one thread at a time uses it.

import { BoundedCache, cleanUp } from '@cu/base';
import {
  type ContextState,
  current,
  type LedgerEntry,
  Resource,
  type StreamState,
  withReclaim,
} from '@cu/context/internal';
import { exhaustionCodes } from './library-call.ts';

/** What is kept of an object: its library's handle, and anything else that its maker wants. */
export interface Made {
  readonly handle: number;
}

/** What a cache holds, and how much of it. */
export interface CacheOptions {
  readonly kind: LedgerEntry['kind'];
  /** How many a thread keeps in each context. Those that graphs use last as long as the graphs, and do not count. */
  readonly capacity: number;
  /** For objects that are all alike: one that its thread is done with is left in the context, for the next thread. */
  readonly arePassedOn?: boolean;
}

/** This thread's claim on an object. It has no public holder, so the leak check does not see it. */
class CachedObject<T extends Made> extends Resource {
  readonly made: T;
  readonly #options: CacheOptions;
  /** The streams that may have work of its. */
  readonly #users = new Set<StreamState>();

  constructor(context: ContextState, made: T, options: CacheOptions) {
    super(context.own(options.kind, made.handle), context);
    this.made = made;
    this.#options = options;
  }

  describe(): string {
    return `The ${this.#options.kind.name}`;
  }

  /** Notes that `stream` is about to be given work that needs it. */
  useOn(stream: StreamState): void {
    if (stream.isCapturing) {
      stream.attachToGraph(this);
      stream.beforeEachLaunch((launching) => this.useOn(launching));
    } else if (!this.#users.has(stream)) {
      for (const user of this.#users) if (user.isOver) this.#users.delete(user);
      this.#users.add(stream);
    }
  }

  protected override free(): void {
    if (this.#options.arePassedOn) {
      if (this.entry.isLive) this.entry.isCached = true;
      return;
    }
    const waits = Array.from(this.#users, (user) => () => user.isOver || user.synchronize());
    cleanUp([...waits, () => this.context.withinSlow(() => this.context.disown(this.entry))]);
  }
}

/**
 * The objects that this thread has used last in each context. One is destroyed with its context, or once its work is done
 * and no graph has it: when it is pushed out, or its thread ends.
 */
export class ObjectCache<T extends Made> {
  readonly #options: CacheOptions;
  readonly #entries = new Map<ContextState, BoundedCache<string, CachedObject<T>>>();
  /** The object of the last `use`, if that left its cache within capacity. Using it again changes nothing there. */
  #settled: CachedObject<T> | undefined;

  constructor(options: CacheOptions) {
    this.#options = options;
  }

  /**
   * The object with this key, for work that `stream` is given before the next call. If there is none, `make` is called with
   * the context current, and must leave nothing if it throws. It is given the handle of one that was passed on, if any was.
   */
  use(stream: StreamState, key: string, make: (passedOn: number | undefined) => T): T {
    const { context } = stream;
    const entries = this.#entriesIn(context);
    const entry = entries.get(key) ?? entries.set(key, this.#make(context, make), false);
    entry.useOn(stream);
    if (entry !== this.#settled) {
      // Destroying can wait for the whole context, which a capture does not survive.
      const mayEvict = !current.capture;
      entries.set(key, entry, mayEvict);
      this.#settled = mayEvict ? entry : undefined;
    }
    return entry.made;
  }

  /** Whether `use` would find an object, and make none. */
  has(context: ContextState, key: string): boolean {
    return this.#entries.get(context)?.has(key) === true;
  }

  #make(context: ContextState, make: (passedOn: number | undefined) => T): CachedObject<T> {
    const attempt = (): CachedObject<T> =>
      context.withinSlow(() => new CachedObject(context, make(this.#takeOver(context)), this.#options).track());
    const clearCache = (): void => {
      if (!current.capture) this.#entriesIn(context).clear();
    };
    return withReclaim(context, attempt, { codes: exhaustionCodes, clearCache });
  }

  #takeOver(context: ContextState): number | undefined {
    if (!this.#options.arePassedOn) return undefined;
    return context.entries(this.#options.kind).find((entry) => entry.isCached && entry.remove())?.handle;
  }

  #entriesIn(context: ContextState): BoundedCache<string, CachedObject<T>> {
    let entries = this.#entries.get(context);
    if (entries) return entries;
    for (const [other, ended] of this.#entries) {
      if (other.isLive) continue;
      for (const entry of ended.values()) entry.forget();
      this.#entries.delete(other);
    }
    entries = new BoundedCache(this.#options.capacity, (entry) => entry.release());
    this.#entries.set(context, entries);
    return entries;
  }
}

/**
 * Makes the function that gives this thread's one handle of a library, for work on a stream. The handle is passed on and
 * not destroyed as a Worker ends: that would wait for the whole context, and invalidate other threads' captures.
 */
export function handleCache<Library, T extends Made>(
  kind: CacheOptions['kind'],
  create: (library: Library) => T['handle'],
): (stream: StreamState, library: Library) => T {
  const cache = new ObjectCache<T>({ kind, capacity: 1, arePassedOn: true });
  return (stream, library) => cache.use(stream, '', (passedOn) => ({ handle: passedOn ?? create(library) }) as T);
}
