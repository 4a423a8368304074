import { ints, type LedgerEntry } from './ledger-entry.ts';

const counterStep = ints.cells - ints.generation;

/**
 * Counts the driver calls that one thread is inside of, in the first cell of an entry of its own, so that a context's
 * end can wait for them. It is on the path of every call, so it uses plain loads and stores, which others see a moment later.
 */
export class Gate {
  readonly #ints: Int32Array;
  readonly #guardedAt: number;
  readonly #guardedGeneration: number;
  readonly #ownAt: number;
  readonly #ownGeneration: number;

  constructor(guarded: LedgerEntry, own: LedgerEntry) {
    this.#ints = own.ledger.ints;
    this.#guardedAt = guarded.index * ints.stride + ints.generation;
    this.#guardedGeneration = guarded.generation;
    this.#ownAt = own.index * ints.stride + ints.generation;
    this.#ownGeneration = own.generation;
  }

  /** Counts a call in, unless the guarded entry has ended. */
  open(): boolean {
    this.count(1);
    if (this.#ints[this.#guardedAt] === this.#guardedGeneration) return true;
    this.count(-1);
    return false;
  }

  count(step: number): void {
    const cells = this.#ints;
    const at = this.#ownAt;
    if (cells[at] === this.#ownGeneration) (cells[at + counterStep] as number) += step;
  }
}
