// A library's handles and plans. Each belongs to one context, and one thread at a time uses it.

import type { Place } from '@cu/array/internal';
import { cleanUp } from '@cu/base';
import {
  type ContextState,
  type LibraryObjectKind,
  libraryObjectKey,
  Resource,
  type Row,
  thread,
  withReclaim,
} from '@cu/context/internal';
import { exhaustionCodes } from './library-call.ts';

/** What is kept of an object: its library's handle, and anything else that its maker wants. */
export interface Made {
  readonly handle: number;
}

/** What a cache holds, and how much of it. */
export interface CacheOptions {
  readonly kind: LibraryObjectKind;
  /** How many a thread keeps in each context. Those that graphs use last as long as the graphs, and do not count. */
  readonly capacity: number;
  /** For objects that are all alike: one that its thread is done with is left in the context, for the next thread. */
  readonly arePassedOn?: boolean;
}

/** This thread's claim on an object. It has no public holder, so the leak check does not see it. */
class Entry<T extends Made> extends Resource {
  readonly made: T;
  readonly #options: CacheOptions;
  /** The streams that may have work of its. */
  readonly #users = new Set<Place>();

  constructor(context: ContextState, made: T, options: CacheOptions) {
    super(context.own('libraryObject', made.handle, { key: libraryObjectKey(options.kind) }), context);
    this.made = made;
    this.#options = options;
  }

  describe(): string {
    return `The ${this.#options.kind}`;
  }

  /** Notes that `place` is about to be given work that needs it. */
  useOn(place: Place): void {
    if (place.capture) {
      place.capture.holdings.add(this);
      place.capture.holdings.beforeEachLaunch((launching) => this.useOn(launching));
    } else if (!this.#users.has(place)) {
      for (const user of this.#users) if (user.isOver) this.#users.delete(user);
      this.#users.add(place);
    }
  }

  protected override release(): void {
    if (this.#options.arePassedOn) {
      if (this.row.isLive) this.row.isSpare = true;
      return;
    }
    const waits = Array.from(this.#users, (user) => () => user.isOver || user.synchronize());
    cleanUp([...waits, () => this.context.withinSlow(() => this.context.disown(this.row))]);
  }
}

/**
 * The objects that this thread has used last in each context. One is destroyed with its context, or once its work is done
 * and no graph has it: when it is pushed out, or its thread ends.
 */
export class ObjectCache<T extends Made> {
  readonly #options: CacheOptions;
  /** By key, the most recently used last. */
  readonly #entries = new Map<ContextState, Map<string, Entry<T>>>();

  constructor(options: CacheOptions) {
    this.#options = options;
  }

  /**
   * The object with this key, for work that `place` is given before the next call. If there is none, `make` is called with
   * the context current, and must leave nothing if it throws. It is given the handle of one that was passed on, if any was.
   */
  use(place: Place, key: string, make: (passedOn: number | undefined) => T): T {
    const { context } = place;
    const entries = this.#entriesIn(context);
    const entry = entries.get(key) ?? this.#make(context, make);
    entries.delete(key);
    entries.set(key, entry);
    entry.useOn(place);
    // Destroying can wait for the whole context, which a capture does not survive.
    if (entries.size > this.#options.capacity && !thread.capture) this.#shrink(entries, this.#options.capacity);
    return entry.made;
  }

  /** Whether `use` would find an object, and make none. */
  has(context: ContextState, key: string): boolean {
    return this.#entries.get(context)?.has(key) === true;
  }

  /** Pushes out all of a context's objects, as when its memory has run out. */
  clear(context: ContextState): void {
    if (!thread.capture) this.#shrink(this.#entriesIn(context), 0);
  }

  #make(context: ContextState, make: (passedOn: number | undefined) => T): Entry<T> {
    const attempt = (): Entry<T> =>
      context.withinSlow(() => new Entry(context, make(this.#takeOver(context)), this.#options).track());
    return withReclaim(context, attempt, { codes: exhaustionCodes, clearCache: () => this.clear(context) });
  }

  #takeOver(context: ContextState): number | undefined {
    if (!this.#options.arePassedOn) return undefined;
    const key = libraryObjectKey(this.#options.kind);
    const take = (row: Row): boolean => row.key === key && row.isSpare && row.seize();
    const row = context.rows('libraryObject').find(take);
    row?.recycle();
    return row?.handle;
  }

  #shrink(entries: Map<string, Entry<T>>, count: number): void {
    for (const [key, entry] of entries) {
      if (entries.size <= count) return;
      entries.delete(key);
      entry.end();
    }
  }

  #entriesIn(context: ContextState): Map<string, Entry<T>> {
    let entries = this.#entries.get(context);
    if (entries) return entries;
    for (const [other, ended] of this.#entries) {
      if (other.isLive) continue;
      for (const entry of ended.values()) entry.forget();
      this.#entries.delete(other);
    }
    entries = new Map();
    this.#entries.set(context, entries);
    return entries;
  }
}
