// One entry of the ledger: how it is laid out in shared memory, and how threads hold it.

import type { Kind } from './kind.ts';
import type { Ledger } from './ledger.ts';

/** The bytes of an entry, and of the header before the first. */
export const entryBytes = 64;

/** Offsets into an entry. `holders` and `generation` are also read as one 64-bit word, so that they change together. */
export const ints = {
  holders: 0,
  generation: 1,
  kind: 2,
  ticket: 3,
  cells: 4,
  state: 6,
  thirdField: 7,
  stride: 16,
} as const;
/** Offsets into an entry, as 64-bit floats. */
export const floats = { owner: 4, handle: 5, fields: 6, stride: 8 } as const;
/** Offsets into the header. */
export const header = { entriesUsed: 0, tickets: 1, memoryRequests: 2, usesPrintf: 3, sharesTaints: 4 } as const;

/** Why an entry is in the ledger. */
export enum EntryState {
  InUse,
  /** It is only kept for reuse. */
  Cached,
  /** Its last holder has gone, and it waits to be destroyed. */
  Deferred,
}

/** In place of a count of holders: the entry is being filled in or torn down, and is neither live nor free. */
export const busy = -1;
/** An `identity` has room for this many entries beside their generations. */
export const entryLimit = 2 ** 21;

const wordOf = (generation: number, holders: number): bigint => (BigInt(generation) << 32n) | BigInt(holders >>> 0);

/**
 * The record of one resource. The ledger reuses its slots, and the generation tells one entry from the next in a slot.
 * `Field` and `Cell` are the names that its kind declares.
 */
export class LedgerEntry<Field extends string = never, Cell extends string = never> {
  readonly kind: Kind;
  /** The `identity` of the entry of the context that owns it, or 0. */
  readonly owner: number;
  /** The driver's handle, or an address. */
  readonly handle: number;
  readonly ledger: Ledger;
  readonly index: number;
  readonly generation: number;
  // The fields are copied, since the slot may be reused while this is still being read.
  readonly #first: number;
  readonly #second: number;
  readonly #third: number;
  readonly #ints: Int32Array;
  readonly #base: number;

  constructor(ledger: Ledger, index: number, generation: number) {
    this.ledger = ledger;
    this.index = index;
    this.generation = generation;
    this.#ints = ledger.ints;
    this.#base = index * ints.stride;
    this.kind = ledger.kinds.find(this.#read(ints.kind));
    const floatBase = index * floats.stride;
    this.owner = ledger.floats[floatBase + floats.owner] as number;
    this.handle = ledger.floats[floatBase + floats.handle] as number;
    this.#first = ledger.floats[floatBase + floats.fields] as number;
    this.#second = ledger.floats[floatBase + floats.fields + 1] as number;
    this.#third = this.#read(ints.thirdField);
  }

  is(kind: Kind): boolean {
    return this.kind.id === kind.id;
  }

  get(field: Field): number {
    const { fields } = this.kind;
    return field === fields[0] ? this.#first : field === fields[1] ? this.#second : this.#third;
  }

  /** The size of memory, and 0 for any other kind. */
  get byteLength(): number {
    return this.kind.fields[0] === 'byteLength' ? this.#first : 0;
  }

  load(cell: Cell): number {
    return Atomics.load(this.#ints, this.#offsetOf(cell));
  }

  /** Adds to a cell, and returns what it was. */
  add(cell: Cell, step: number): number {
    return Atomics.add(this.#ints, this.#offsetOf(cell), step);
  }

  /** Changes a cell to `to` if it is `from`, and says whether it was. */
  replace(cell: Cell, from: number, to: number): boolean {
    return Atomics.compareExchange(this.#ints, this.#offsetOf(cell), from, to) === from;
  }

  /** A number for this life of this entry, and no other in the ledger. */
  get identity(): number {
    return (this.generation >>> 0) * entryLimit + this.index;
  }

  get isLive(): boolean {
    return this.#ints[this.#base + ints.generation] === this.generation;
  }

  /** Whether it is only kept for reuse, as memory that the program is done with is. */
  get isCached(): boolean {
    return this.#read(ints.state) === EntryState.Cached;
  }

  set isCached(isCached: boolean) {
    this.#ints[this.#base + ints.state] = isCached ? EntryState.Cached : EntryState.InUse;
  }

  /** Becomes one more holder, unless the entry has ended. */
  acquire(): boolean {
    return this.#change((holders) => holders + 1) !== undefined;
  }

  /** Stops being a holder. True if that ended the entry, which the caller must then `recycle`. */
  release(): boolean {
    return this.#change((holders) => holders - 1) === 0;
  }

  /** Ends the entry, whoever holds it. True if this call ended it, and so must `recycle` it. */
  seize(): boolean {
    return this.#change(() => 0) === 0;
  }

  /** Ends the entry, whoever holds it, and frees its slot. True if this call ended it. */
  remove(): boolean {
    if (!this.seize()) return false;
    this.recycle();
    return true;
  }

  /** Lets the slot of an ended entry be used again. */
  recycle(): void {
    Atomics.store(this.#ints, this.#base + ints.holders, 0);
    this.ledger.noteFree(this.index);
  }

  /** Its place in the order of entries that stand for one thing. Any thread may settle it, so none waits for another. */
  ticket(): number {
    const next = Atomics.add(this.#ints, header.tickets, 1) + 1;
    return Atomics.compareExchange(this.#ints, this.#base + ints.ticket, 0, next) || next;
  }

  #offsetOf(cell: string): number {
    return this.#base + ints.cells + (this.kind.cells[0] === cell ? 0 : 1);
  }

  #read(field: number): number {
    return this.#ints[this.#base + field] as number;
  }

  #change(update: (holders: number) => number): number | undefined {
    const { generation } = this;
    while (Atomics.load(this.#ints, this.#base + ints.generation) === generation) {
      const before = Atomics.load(this.#ints, this.#base + ints.holders);
      if (before <= 0) break;
      const after = update(before);
      const expected = wordOf(generation, before);
      const next = after > 0 ? wordOf(generation, after) : wordOf((generation + 1) | 0, busy);
      if (Atomics.compareExchange(this.ledger.words, this.index * floats.stride, expected, next) === expected)
        return after;
    }
    return undefined;
  }
}
