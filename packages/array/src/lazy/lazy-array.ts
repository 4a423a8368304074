import { formatBytes } from '@cu/base';
import type { Allocation, ContextState } from '@cu/context/internal';
import type { LazyStorage, Storage } from '../core/storage.ts';
import { compute } from './flush.ts';
import type { Owner, Value } from './value.ts';

/** The storage of a recorded result and its views. It has a value until that is computed, and memory from then on. */
export class LazyArray implements LazyStorage, Owner {
  readonly context: ContextState;
  value: Value | undefined;
  computed: Storage | undefined = undefined;
  readonly #byteLength: number;
  #allocation: Allocation | undefined;
  #arrayCount = 0;

  constructor(context: ContextState, value: Value) {
    this.context = context;
    this.#byteLength = value.form.byteLength;
    this.#own(value);
  }

  describe(): string {
    return `The buffer of ${formatBytes(this.#byteLength)}`;
  }

  resolve(): Allocation {
    if (this.value) compute([this.value]);
    return this.#allocation as Allocation;
  }

  receive(storage: Storage): void {
    this.value = undefined;
    this.computed = storage;
    this.#allocation = storage.allocation;
    storage.acquire();
  }

  /** Gives it other contents, as a write to all its elements does. */
  replace(value: Value): void {
    this.#disown();
    this.#own(value);
  }

  acquire(): void {
    this.#arrayCount++;
  }

  release(): void {
    if (--this.#arrayCount > 0) return;
    const { computed } = this;
    // The storage may be reused by another array, which a disposed one must not keep from being collected.
    this.computed = undefined;
    if (computed) computed.release();
    else this.#disown();
  }

  #own(value: Value): void {
    this.value = value;
    value.owner = this;
    value.retain();
  }

  #disown(): void {
    const value = this.value as Value;
    this.value = value.owner = undefined;
    value.release();
  }
}
