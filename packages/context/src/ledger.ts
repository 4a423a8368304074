// The ledger is a table in shared memory with a row for each context and for each thing that a context owns. It is how
// threads agree on who holds what, and how ending a context finds what other threads made, terminated ones too.
// It uses atomics and no locks, because a Worker can be terminated between any two instructions.

import { cudaError } from '@cu/base';
import type { SharedState } from '@cu/driver/internal';
import { busy, floats, header, ints, Row, type RowFields, type RowKind, rowBytes, rowKinds, rowLimit } from './row.ts';

const probeCount = 8;
const maxHints = 1024;

/** This thread's view of a ledger. */
export class Ledger {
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
