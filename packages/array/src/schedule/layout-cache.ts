// Working out a launch costs as much as the launch itself, and it depends only on the layouts of the arrays.

import { BoundedCache } from '@cu/base';
import { type Form, mixHash } from '../core/layout.ts';
import type { NDArray } from '../core/ndarray.ts';

interface Entry<Value> {
  readonly forms: readonly Form[];
  readonly misalignments: readonly number[];
  readonly variant: number;
  readonly value: Value;
}

/** Values by the shapes, strides and alignments of a list of arrays, and by a 32-bit `variant` of the caller's. */
export class LayoutCache<Value> {
  /** By a hash of the layouts. Two entries with one hash replace each other. */
  readonly #entries: BoundedCache<number, Entry<Value>>;
  /** Tried first, since most calls repeat the one before. */
  #last: Entry<Value> | undefined;

  constructor(capacity: number) {
    this.#entries = new BoundedCache(capacity);
  }

  get(arrays: readonly NDArray[], variant = 0): Value | undefined {
    if (this.#last?.variant === variant && matches(this.#last, arrays)) return this.#last.value;
    const entry = this.#entries.get(hashOf(arrays, variant));
    if (entry?.variant !== variant || !matches(entry, arrays)) return undefined;
    this.#last = entry;
    return entry.value;
  }

  /** Returns `value`. */
  set(arrays: readonly NDArray[], value: Value, variant = 0): Value {
    const entry = {
      forms: arrays.map(({ form }) => form),
      misalignments: arrays.map((x) => x.misalignment),
      variant,
      value,
    };
    this.#last = this.#entries.set(hashOf(arrays, variant), entry);
    return value;
  }
}

function matches({ forms, misalignments }: Entry<unknown>, arrays: readonly NDArray[]): boolean {
  if (arrays.length !== forms.length) return false;
  for (let index = 0; index < forms.length; index++) {
    const x = arrays[index] as NDArray;
    const form = forms[index] as Form;
    if (x.form.size !== form.size || x.misalignment !== misalignments[index]) return false;
    if (!x.form.isLike(form)) return false;
  }
  return true;
}

function hashOf(arrays: readonly NDArray[], variant: number): number {
  let hash = mixHash(0, variant);
  for (const x of arrays) hash = mixHash(hash, x.form.hash + x.misalignment);
  return hash;
}
