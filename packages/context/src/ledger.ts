// The ledger is a table in shared memory with a row for each context and for each thing that a context owns. It is how
// threads agree on who holds what, and how ending a context finds what other threads made, terminated ones too.
// It uses atomics and no locks, because a Worker can be terminated between any two instructions.

import { cudaError, type SharedState } from '@cu/driver/internal';

const rowKinds = [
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
const floats = { owner: 4, handle: 5, size: 6, key: 7, stride: 8 } as const;
const header = { rowsUsed: 0, tickets: 1 } as const;

/** In place of a count of holders: the row is being filled in or torn down, and is neither live nor free. */
const busy = -1;
const rowLimit = 2 ** 21;
const probeCount = 8;
const maxHints = 1024;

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

  /** A number that can be set once, or 0: the thread that made a context, or the index of a buffer's fence. */
  get link(): number {
    return Atomics.load(this.#ints, this.#base + ints.link);
  }

  /** Sets `link`, unless another thread was first. */
  setLink(value: number): boolean {
    return Atomics.compareExchange(this.#ints, this.#base + ints.link, 0, value) === 0;
  }

  /** Whether it is memory that the program is done with, and that its thread keeps for reuse. */
  get isSpare(): boolean {
    return this.#read(ints.spare) !== 0;
  }

  set isSpare(isSpare: boolean) {
    this.#ints[this.#base + ints.spare] = isSpare ? 1 : 0;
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

/** This thread's view of a ledger. */
export class Ledger {
  // Every public object leads here. A test runner prints all the fields that it can reach from a value that fails an
  // assertion, and would run out of memory on these.
  readonly #shared: SharedState;
  readonly #ints: Int32Array;
  readonly #floats: Float64Array;
  readonly #words: BigInt64Array;
  readonly #capacity: number;
  /** Rows that this thread freed. Another may have taken them since. */
  readonly #hints: number[] = [];
  #cursor = 0;

  constructor(shared: SharedState) {
    this.#shared = shared;
    this.#ints = new Int32Array(shared.memory);
    this.#floats = new Float64Array(shared.memory);
    this.#words = new BigInt64Array(shared.memory);
    this.#capacity = Math.min(shared.memory.byteLength / rowBytes, rowLimit) - 1;
  }

  get shared(): SharedState {
    return this.#shared;
  }

  get ints(): Int32Array {
    return this.#ints;
  }

  get floats(): Float64Array {
    return this.#floats;
  }

  get words(): BigInt64Array {
    return this.#words;
  }

  /** Adds a row with one holder. */
  add({ kind, owner = 0, handle = 0, size = 0, key = 0, device = 0 }: Partial<RowFields> & { kind: RowKind }): Row {
    const index = this.#claim();
    const base = index * ints.stride;
    this.#ints[base + ints.kind] = rowKinds.indexOf(kind);
    this.#ints[base + ints.device] = device;
    this.#ints[base + ints.ticket] = this.#ints[base + ints.counter] = this.#ints[base + ints.link] = 0;
    this.#ints[base + ints.spare] = 0;
    const floatBase = index * floats.stride;
    this.#floats[floatBase + floats.owner] = owner;
    this.#floats[floatBase + floats.handle] = handle;
    this.#floats[floatBase + floats.size] = size;
    this.#floats[floatBase + floats.key] = key;
    const row = this.at(index);
    Atomics.store(this.#ints, base + ints.holders, 1);
    return row;
  }

  /** The row at `index` in its present life. */
  at(index: number): Row {
    return new Row(this, index, Atomics.load(this.#ints, index * ints.stride + ints.generation));
  }

  /** The row with this `identity`, which may have ended. */
  identified(identity: number): Row {
    return new Row(this, identity % rowLimit, Math.floor(identity / rowLimit) | 0);
  }

  /** The live rows of an owner: all of them, or those of some kinds. */
  rows(owner: number, ...kinds: RowKind[]): Row[] {
    const wanted = rowKinds.map((kind) => kinds.length === 0 || kinds.includes(kind));
    const found: Row[] = [];
    for (let index = this.#rowsUsed(); index > 0; index--) {
      if (this.#floats[index * floats.stride + floats.owner] !== owner) continue;
      if (!wanted[this.#ints[index * ints.stride + ints.kind] as number]) continue;
      const generation = Atomics.load(this.#ints, index * ints.stride + ints.generation);
      if (Atomics.load(this.#ints, index * ints.stride + ints.holders) <= 0) continue;
      // Fields that were read within one generation belong together.
      const row = new Row(this, index, generation);
      if (row.isLive && row.owner === owner && wanted[rowKinds.indexOf(row.kind)]) found.push(row);
    }
    return found;
  }

  /**
   * The row that stands for a thing. Where several threads have each added one, all of them get the same answer, and
   * those that lost give theirs up.
   */
  find(owner: number, kind: RowKind, key: number): Row | undefined {
    const matches = (): Row[] => this.rows(owner, kind).filter((row) => row.key === key);
    const seen = matches();
    if (seen.length === 0) return undefined;
    // Once these have tickets, any row that the second look misses can only get a later one.
    for (const row of seen) row.ticket();
    return matches().sort((a, b) => a.ticket() - b.ticket())[0];
  }

  noteFree(index: number): void {
    if (this.#hints.length < maxHints) this.#hints.push(index);
  }

  #rowsUsed(): number {
    return Math.min(Atomics.load(this.#ints, header.rowsUsed), this.#capacity);
  }

  #tryClaim(index: number): boolean {
    return Atomics.compareExchange(this.#ints, index * ints.stride + ints.holders, 0, busy) === 0;
  }

  #claim(): number {
    for (let hint = this.#hints.pop(); hint; hint = this.#hints.pop()) {
      if (this.#tryClaim(hint)) return hint;
    }
    for (;;) {
      const used = this.#rowsUsed();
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
      const fresh = Atomics.add(this.#ints, header.rowsUsed, 1) + 1;
      if (fresh <= this.#capacity && this.#tryClaim(fresh)) return fresh;
    }
  }
}
