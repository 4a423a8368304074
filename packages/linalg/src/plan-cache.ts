// Planning a small product or transform takes several times as long as enqueuing it, and does not depend on addresses.

import type { NDArray } from '@cu/array';
import { LayoutCache, mixHash } from '@cu/array/internal';

const capacity = 512;

/**
 * A `LayoutCache` whose key also has the arrays' dtypes, and `settings`: any values, or lists of them, which need not have
 * been checked. A plan must not refer to an array, which it would keep from being collected.
 */
export class PlanCache<Plan> {
  readonly #entries = new LayoutCache<{ dtypes: readonly string[]; settings: readonly unknown[]; plan: Plan }>(
    capacity,
  );

  get(arrays: readonly NDArray[], settings: readonly unknown[]): Plan | undefined {
    const entry = this.#entries.get(arrays, variantOf(arrays, settings));
    if (!entry || !isSame(entry.settings, settings)) return undefined;
    for (let index = 0; index < arrays.length; index++) {
      if ((arrays[index] as NDArray).dtype !== entry.dtypes[index]) return undefined;
    }
    return entry.plan;
  }

  /** Returns `plan`. */
  set(arrays: readonly NDArray[], settings: readonly unknown[], plan: Plan): Plan {
    // The program may change a list that it gave as an option.
    const copies = settings.map((setting) => (Array.isArray(setting) ? [...setting] : setting));
    const entry = { dtypes: arrays.map(({ dtype }) => dtype), settings: copies, plan };
    return this.#entries.set(arrays, entry, variantOf(arrays, settings)).plan;
  }
}

function isSame(known: readonly unknown[], given: readonly unknown[]): boolean {
  if (known.length !== given.length) return false;
  for (let index = 0; index < known.length; index++) {
    const [one, other] = [known[index], given[index]];
    if (one !== other && !(Array.isArray(one) && Array.isArray(other) && isSame(one, other))) return false;
  }
  return true;
}

function variantOf(arrays: readonly NDArray[], settings: readonly unknown[]): number {
  let hash = 0;
  for (let index = 0; index < arrays.length; index++) hash = mixValue(hash, (arrays[index] as NDArray).dtype);
  for (let index = 0; index < settings.length; index++) {
    const setting = settings[index];
    hash = Array.isArray(setting) ? setting.reduce(mixValue, hash) : mixValue(hash, setting);
  }
  return hash;
}

/** The names of dtypes, transforms and norms all differ in their length, or in their first or last letter. */
function mixValue(hash: number, value: unknown): number {
  if (typeof value !== 'string') return mixHash(hash, typeof value === 'number' ? value : 0x5bd1e995);
  return mixHash(hash, (value.length << 16) | (value.charCodeAt(0) << 8) | value.charCodeAt(value.length - 1));
}
