import type { ContextState } from './context-state.ts';
import { floats, type Row } from './row.ts';

/** How much device memory a context's buffers and arrays have, and may have. All threads count in one row of the ledger. */
export class MemoryAccount {
  readonly #row: Row;
  readonly #words: BigInt64Array;
  readonly #usedAt: number;
  /** Holds the limit plus 1, since a new row has 0 there. */
  readonly #limitAt: number;

  /** Call it while the context is open. */
  constructor(context: ContextState) {
    const { ledger, row } = context;
    const find = (): Row | undefined => ledger.find(row.identity, 'memoryAccount', 0);
    // Threads that each add a row at once all find the same one afterwards.
    const added = find() ? undefined : context.own('memoryAccount', 0);
    this.#row = find() ?? (added as Row);
    this.#words = ledger.words;
    this.#usedAt = this.#row.index * floats.stride + floats.handle;
    this.#limitAt = this.#row.index * floats.stride + floats.size;
  }

  get limitBytes(): number {
    const stored = Number(Atomics.load(this.#words, this.#limitAt));
    return stored === 0 ? Number.POSITIVE_INFINITY : stored - 1;
  }

  set limitBytes(byteLength: number) {
    if (this.#row.isLive)
      Atomics.store(this.#words, this.#limitAt, BigInt(Number.isFinite(byteLength) ? byteLength + 1 : 0));
  }

  /** Counts memory that is about to be allocated, unless that would pass the limit. */
  tryCharge(byteLength: number): boolean {
    if (this.#add(byteLength) <= this.limitBytes) return true;
    this.refund(byteLength);
    return false;
  }

  /** Undoes `tryCharge`. */
  refund(byteLength: number): void {
    this.#add(-byteLength);
  }

  #add(byteLength: number): number {
    return this.#row.isLive ? Number(Atomics.add(this.#words, this.#usedAt, BigInt(byteLength))) + byteLength : 0;
  }
}
