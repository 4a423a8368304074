import { ints, type Row } from './row.ts';

const counterStep = ints.counter - ints.generation;

/**
 * Counts the driver calls that one thread is inside of, in a row of its own, so that a context's end can wait for them.
 * It is on the path of every call, so it uses plain loads and stores: other threads see them a moment later.
 */
export class Gate {
  readonly #ints: Int32Array;
  readonly #guardedAt: number;
  readonly #guardedGeneration: number;
  readonly #ownAt: number;
  readonly #ownGeneration: number;

  constructor(guarded: Row, own: Row) {
    this.#ints = own.ledger.ints;
    this.#guardedAt = guarded.index * ints.stride + ints.generation;
    this.#guardedGeneration = guarded.generation;
    this.#ownAt = own.index * ints.stride + ints.generation;
    this.#ownGeneration = own.generation;
  }

  /** Counts a call in, unless the guarded row has ended. */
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
