import { formatBytes } from '@cu/base';
import type { Allocation, ContextState } from '@cu/context/internal';
import type { NDArray } from '../core/ndarray.ts';
import type { LazyStorage, Storage } from '../core/storage.ts';
import { compute } from './flush.ts';
import type { Recipient, Value } from './value.ts';
import type { Window } from './window.ts';

/** The storage of a recorded result and its views. It has a value until that is computed, and memory from then on. */
export class LazyArray implements LazyStorage, Recipient {
  readonly context: ContextState;
  /** The window that it was recorded in, until it has been computed. */
  window: Window | undefined;
  value: Value | undefined;
  computed: Storage | undefined = undefined;
  readonly #byteLength: number;
  #allocation: Allocation | undefined = undefined;
  #arrayCount = 0;

  constructor(window: Window, context: ContextState, value: Value) {
    this.context = context;
    this.window = window;
    this.value = value;
    this.#byteLength = value.form.byteLength;
    value.array = this;
    value.retain();
  }

  describe(): string {
    return `The buffer of ${formatBytes(this.#byteLength)}`;
  }

  resolve(): Allocation {
    if (this.value) compute([this.value]);
    if (this.value?.failure) throw this.value.failure.error;
    return this.#allocation as Allocation;
  }

  receive(storage: Storage): void {
    this.value = this.window = undefined;
    this.computed = storage;
    this.#allocation = storage.allocation;
    storage.acquire();
  }

  /** Gives it other contents, as a write to all its elements does. */
  replace(value: Value): void {
    const old = this.value as Value;
    this.value = value;
    value.array = this;
    value.retain();
    old.disown();
  }

  acquire(): void {
    this.#arrayCount++;
  }

  release(): void {
    if (--this.#arrayCount > 0) return;
    const { computed, value } = this;
    // The storage may be reused by another array, which a disposed one must not keep from being collected.
    this.computed = this.value = this.window = undefined;
    if (computed) computed.release();
    else value?.disown();
  }
}

/** What an array has in place of storage, unless it has been computed. */
export function lazyOf(x: NDArray): LazyArray | undefined {
  return x.lazy as LazyArray | undefined;
}

/** The values of those of `arrays` that have not been computed. */
export function valuesOf(arrays: readonly NDArray[]): Value[] {
  const values: Value[] = [];
  for (let index = 0; index < arrays.length; index++) {
    const value = lazyOf(arrays[index] as NDArray)?.value;
    if (value) values.push(value);
  }
  return values;
}
