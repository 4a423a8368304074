import type { ContextState } from '../context/context-state.ts';
import { contextPart } from '../context/parts.ts';
import { defineKind } from '../ownership/kind.ts';
import { floats, type LedgerEntry } from '../ownership/ledger-entry.ts';

/** Its fields are changed in place, as 64-bit integers. `limit` is the limit plus 1, since a new entry has 0 there. */
const accountKind = defineKind({ name: 'memory account', fields: ['used', 'limit'], isBookkeeping: true });

/** How much device memory a context's buffers and arrays have, and may have. All threads count in one entry of the ledger. */
class MemoryAccount {
  readonly #entry: LedgerEntry;
  readonly #words: BigInt64Array;
  readonly #usedAt: number;
  readonly #limitAt: number;

  constructor(context: ContextState) {
    // Threads that each add an entry at once all find the same one afterwards.
    const added = context.find(accountKind) ? undefined : context.own(accountKind, 0);
    this.#entry = context.find(accountKind) ?? (added as LedgerEntry);
    this.#words = context.ledger.words;
    this.#usedAt = this.#entry.index * floats.stride + floats.fields;
    this.#limitAt = this.#usedAt + 1;
  }

  get limitBytes(): number {
    const stored = Number(Atomics.load(this.#words, this.#limitAt));
    return stored === 0 ? Number.POSITIVE_INFINITY : stored - 1;
  }

  set limitBytes(byteLength: number) {
    if (this.#entry.isLive)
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
    return this.#entry.isLive ? Number(Atomics.add(this.#words, this.#usedAt, BigInt(byteLength))) + byteLength : 0;
  }
}

/** What a context's device memory counts against. Use it while the context is open. */
export const accountOf = contextPart('account', (context) => new MemoryAccount(context));
