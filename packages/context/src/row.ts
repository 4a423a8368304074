// One row of the ledger: how it is laid out in shared memory, and how threads hold it.

import type { Ledger } from './ledger.ts';

/** A row stores its kind as an index into this. */
export const rowKinds = [
  'createdContext',
  'primaryContext',
  'foreignContext',
  'presence',
  'poolMemory',
  'plainMemory',
  'wrappedMemory',
  'pinnedMemory',
  'stagingMemory',
  'retiredHostMemory',
  'array',
  'texture',
  'surface',
  'retiredArray',
  'retiredTexture',
  'retiredSurface',
  'managedMemory',
  'retiredManagedMemory',
  'managedBytes',
  'ipcMemory',
  'stream',
  'wrappedStream',
  'event',
  'module',
  'retiredModule',
  'peerGrant',
  'visit',
  'communicator',
  'code',
  'graph',
  'graphExec',
  // Not a 'stream', since to query it or to wait for it would break its capture.
  'captureStream',
  'libraryObject',
  'draining',
  'memoryAccount',
  'taint',
] as const;

/** What a row stands for. */
export type RowKind = (typeof rowKinds)[number];

/** What a row says. It does not change while the row lives. */
export interface RowFields {
  readonly kind: RowKind;
  /** The `identity` of the row of the context that owns it, or 0. */
  readonly owner: number;
  /** The driver's handle, or an address. */
  readonly handle: number;
  /** The bytes that it takes up. For a context, its pool. */
  readonly size: number;
  /** What it is looked up by, or for wrapped memory, a texture or a surface the `identity` of a row that it keeps alive. */
  readonly key: number;
  /** For a context, its device's ordinal. */
  readonly device: number;
}

/** The bytes of a row, and of the header before the first. */
export const rowBytes = 64;

/** Offsets into a row. `holders` and `generation` are also read as one 64-bit word, so that they change together. */
export const ints = {
  holders: 0,
  generation: 1,
  kind: 2,
  ticket: 3,
  counter: 4,
  link: 5,
  device: 6,
  spare: 7,
  stride: 16,
} as const;
/** Offsets into a row, as 64-bit floats. */
export const floats = { owner: 4, handle: 5, size: 6, key: 7, stride: 8 } as const;
/** Offsets into the header. */
export const header = { rowsUsed: 0, tickets: 1, bell: 2, usesPrintf: 3, sharesTaints: 4 } as const;

/** How far a thread has got with another thread's request for memory. */
export enum MemoryRequest {
  None,
  Asked,
  Answering,
}

/** In place of a count of holders: the row is being filled in or torn down, and is neither live nor free. */
export const busy = -1;
/** An `identity` has room for this many rows beside their generations. */
export const rowLimit = 2 ** 21;

const wordOf = (generation: number, holders: number): bigint => (BigInt(generation) << 32n) | BigInt(holders >>> 0);

/** One life of a row. Rows are reused, and the generation tells their lives apart. */
export class Row implements RowFields {
  readonly kind: RowKind;
  readonly owner: number;
  readonly handle: number;
  readonly size: number;
  readonly key: number;
  readonly device: number;
  readonly ledger: Ledger;
  readonly index: number;
  readonly generation: number;
  readonly #ints: Int32Array;
  readonly #base: number;

  constructor(ledger: Ledger, index: number, generation: number) {
    this.ledger = ledger;
    this.index = index;
    this.generation = generation;
    this.#ints = ledger.ints;
    this.#base = index * ints.stride;
    this.kind = rowKinds[this.#read(ints.kind)] as RowKind;
    this.device = this.#read(ints.device);
    const base = index * floats.stride;
    this.owner = ledger.floats[base + floats.owner] as number;
    this.handle = ledger.floats[base + floats.handle] as number;
    this.size = ledger.floats[base + floats.size] as number;
    this.key = ledger.floats[base + floats.key] as number;
  }

  /** A number for this life of this row, and no other in the ledger. */
  get identity(): number {
    return (this.generation >>> 0) * rowLimit + this.index;
  }

  get isLive(): boolean {
    return this.#read(ints.generation) === this.generation;
  }

  /** A count that is the row's to use: calls that threads are inside, a buffer's hand-overs, or a context's aborts. */
  get counter(): number {
    return this.#read(ints.counter);
  }

  /** Adds to `counter`, and returns what it was. */
  count(step: number): number {
    return Atomics.add(this.#ints, this.#base + ints.counter, step);
  }

  /** A number that can be set once, or 0: a context's maker, the index of a buffer's fence, or the cause of an abort. */
  get link(): number {
    return Atomics.load(this.#ints, this.#base + ints.link);
  }

  /** Sets `link`, unless another thread was first. */
  setLink(value: number): boolean {
    return Atomics.compareExchange(this.#ints, this.#base + ints.link, 0, value) === 0;
  }

  /** Whether it is only kept for reuse: memory that the program is done with, or the cuBLAS handle of an ended thread. */
  get isSpare(): boolean {
    return this.#read(ints.spare) !== 0;
  }

  set isSpare(isSpare: boolean) {
    this.#ints[this.#base + ints.spare] = isSpare ? 1 : 0;
  }

  /** For a thread's presence in a context: whether another thread wants its unused memory there. */
  get request(): MemoryRequest {
    return this.isLive ? Atomics.load(this.#ints, this.#base + ints.spare) : MemoryRequest.None;
  }

  /** Changes `request`, if it is `from`. */
  moveRequest(from: MemoryRequest, to: MemoryRequest): boolean {
    return this.isLive && Atomics.compareExchange(this.#ints, this.#base + ints.spare, from, to) === from;
  }

  /** Becomes one more holder, unless the row has ended. */
  acquire(): boolean {
    return this.#change((holders) => holders + 1) !== undefined;
  }

  /** Stops being a holder. True if that ended the row, which the caller must then `recycle`. */
  release(): boolean {
    return this.#change((holders) => holders - 1) === 0;
  }

  /** Ends the row, whoever holds it. True if this call ended it, and so must `recycle` it. */
  seize(): boolean {
    return this.#change(() => 0) === 0;
  }

  /** Lets an ended row be used again. */
  recycle(): void {
    Atomics.store(this.#ints, this.#base + ints.holders, 0);
    this.ledger.noteFree(this.index);
  }

  /** Its place in the order of rows that stand for one thing. Any thread may settle it, so none waits for another. */
  ticket(): number {
    const next = Atomics.add(this.#ints, header.tickets, 1) + 1;
    return Atomics.compareExchange(this.#ints, this.#base + ints.ticket, 0, next) || next;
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
