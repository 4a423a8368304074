// The ledger is a table in shared memory with an entry for each context and for each resource that a context owns. It is
// how threads agree on who holds what, and how ending a context finds what other threads made, terminated ones too.
// It uses atomics and no locks, because a Worker can be terminated between any two instructions.

import { cudaError } from '@cu/base';
import type { SharedState } from '@cu/driver/internal';
import type { Kind } from './kind.ts';
import { KindTable } from './kind-table.ts';
import { busy, EntryState, entryBytes, entryLimit, floats, header, ints, LedgerEntry } from './ledger-entry.ts';

const probeCount = 8;
const maxHints = 1024;

/** The values of an entry's fields. Those that are left out are 0. */
export type Fields<Field extends string> = { readonly [Name in Field]?: number };

/** This thread's view of a ledger. */
export class Ledger {
  readonly shared: SharedState;
  readonly ints: Int32Array;
  readonly floats: Float64Array;
  readonly words: BigInt64Array;
  readonly kinds: KindTable;
  readonly #capacity: number;
  /** Slots that this thread freed. Another may have taken them since. */
  readonly #hints: number[] = [];
  #cursor = 0;

  constructor(shared: SharedState) {
    this.shared = shared;
    this.ints = new Int32Array(shared.memory);
    this.floats = new Float64Array(shared.memory);
    this.words = new BigInt64Array(shared.memory);
    this.kinds = new KindTable(shared.memory);
    this.#capacity = Math.min((shared.memory.byteLength - this.kinds.byteLength) / entryBytes, entryLimit) - 1;
  }

  /** Whether any thread has loaded a module that calls `printf`. Until then, waits and exits do nothing about it. */
  get usesPrintf(): boolean {
    return this.ints[header.usesPrintf] === 1;
  }

  notePrintf(): void {
    Atomics.store(this.ints, header.usesPrintf, 1);
  }

  /** Adds an entry with one holder. */
  add<F extends string, C extends string>(
    kind: Kind<F, C>,
    owner = 0,
    handle = 0,
    fields: Fields<NoInfer<F>> = {},
    state = EntryState.InUse,
  ): LedgerEntry<F, C> {
    this.kinds.publish(kind);
    const index = this.#claim();
    const base = index * ints.stride;
    const floatBase = index * floats.stride;
    const [first, second, third] = kind.fields;
    this.ints[base + ints.kind] = kind.id;
    this.ints[base + ints.ticket] = this.ints[base + ints.cells] = this.ints[base + ints.cells + 1] = 0;
    this.ints[base + ints.state] = state;
    this.ints[base + ints.thirdField] = (third && fields[third]) || 0;
    this.floats[floatBase + floats.owner] = owner;
    this.floats[floatBase + floats.handle] = handle;
    this.floats[floatBase + floats.fields] = (first && fields[first]) || 0;
    this.floats[floatBase + floats.fields + 1] = (second && fields[second]) || 0;
    const entry = this.at<F, C>(index);
    Atomics.store(this.ints, base + ints.holders, 1);
    return entry;
  }

  /** The entry that is in the slot `index` now. */
  at<F extends string = never, C extends string = never>(index: number): LedgerEntry<F, C> {
    return new LedgerEntry(this, index, Atomics.load(this.ints, index * ints.stride + ints.generation));
  }

  /** The entry with this `identity`, which may have ended. */
  identified<F extends string = never, C extends string = never>(identity: number): LedgerEntry<F, C> {
    return new LedgerEntry(this, identity % entryLimit, Math.floor(identity / entryLimit) | 0);
  }

  /** The live entries of an owner that are not deferred: all of them, or those of some kinds. */
  entries<F extends string = never, C extends string = never>(
    owner: number,
    ...kinds: Kind<F, C>[]
  ): LedgerEntry<F, C>[] {
    const ids = kinds.map(({ id }) => id);
    return this.#scan(owner, (id, state) => state !== EntryState.Deferred && (ids.length === 0 || ids.includes(id)));
  }

  /** The entries of an owner that wait to be destroyed. */
  deferred(owner: number): LedgerEntry[] {
    return this.#scan(owner, (_id, state) => state === EntryState.Deferred);
  }

  /**
   * The entry that stands for a thing. Where several threads have each added one, all of them get the same answer, and
   * those that lost give theirs up.
   */
  find<F extends string, C extends string>(
    owner: number,
    kind: Kind<F, C>,
    fields: Fields<NoInfer<F>> = {},
  ): LedgerEntry<F, C> | undefined {
    const wanted = Object.entries(fields) as [F, number][];
    const matches = (): LedgerEntry<F, C>[] =>
      this.entries(owner, kind).filter((entry) => wanted.every(([field, value]) => entry.get(field) === value));
    const seen = matches();
    if (seen.length === 0) return undefined;
    // Once these have tickets, any entry that the second look misses can only get a later one.
    for (const entry of seen) entry.ticket();
    return matches().sort((a, b) => a.ticket() - b.ticket())[0];
  }

  noteFree(index: number): void {
    if (this.#hints.length < maxHints) this.#hints.push(index);
  }

  #scan<F extends string, C extends string>(
    owner: number,
    isWanted: (kindId: number, state: EntryState) => boolean,
  ): LedgerEntry<F, C>[] {
    const matches = (base: number): boolean =>
      isWanted(this.ints[base + ints.kind] as number, this.ints[base + ints.state] as EntryState);
    const found: LedgerEntry<F, C>[] = [];
    for (let index = this.#entriesUsed(); index > 0; index--) {
      const base = index * ints.stride;
      if (this.floats[index * floats.stride + floats.owner] !== owner || !matches(base)) continue;
      const generation = Atomics.load(this.ints, base + ints.generation);
      if (Atomics.load(this.ints, base + ints.holders) <= 0) continue;
      // Fields that were read within one generation belong together.
      const entry = new LedgerEntry<F, C>(this, index, generation);
      if (entry.owner === owner && matches(base) && entry.isLive) found.push(entry);
    }
    return found;
  }

  #entriesUsed(): number {
    return Math.min(Atomics.load(this.ints, header.entriesUsed), this.#capacity);
  }

  #tryClaim(index: number): boolean {
    return Atomics.compareExchange(this.ints, index * ints.stride + ints.holders, 0, busy) === 0;
  }

  #claim(): number {
    for (let hint = this.#hints.pop(); hint; hint = this.#hints.pop()) {
      if (this.#tryClaim(hint)) return hint;
    }
    for (;;) {
      const used = this.#entriesUsed();
      const isFull = used === this.#capacity;
      for (let probes = isFull ? used : Math.min(used, probeCount); probes > 0; probes--) {
        this.#cursor = (this.#cursor % used) + 1;
        if (this.#tryClaim(this.#cursor)) return this.#cursor;
      }
      if (isFull) {
        throw cudaError(
          'CU_TOO_MANY_RESOURCES',
          `This process has ${used} buffers, streams and events, which is the limit.`,
          'Dispose of some, or use views into fewer, larger buffers.',
        );
      }
      const fresh = Atomics.add(this.ints, header.entriesUsed, 1) + 1;
      if (fresh <= this.#capacity && this.#tryClaim(fresh)) return fresh;
    }
  }
}
