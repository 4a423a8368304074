// A record of an access is two words. `threadId` numbers the thread within the launch, from 1, or an asynchronous agent, from -1
// downwards. `stamp` has the time of its warp above the id of its site, and the lowest bit of that id is set for a write.

import type { Access, Site } from '../interface.ts';

const SITE_BITS = 12;
const SITE_MASK = (1 << SITE_BITS) - 1;
/** Stamps stop here while clocks run on, so a warp's accesses after a million barriers seem ordered, never racing. */
const LAST_TIME = 2 ** (32 - SITE_BITS) - 1;

/** PTX's scope of an access or a fence. An access that has one is "strong": atomic, volatile, or with a memory order. */
export const MemoryScope = { none: 0, block: 1, cluster: 2, device: 3 } as const;

/** An instruction that touches memory, and how it does. */
interface SiteTraits {
  readonly line: number;
  readonly kind: Access['kind'];
  readonly memoryScope: number;
  /** Whether it is strong only by `.volatile`, `.cg` or `.cv`, which code puts on its data as well as on its flags. */
  readonly isVolatile: boolean;
  /** The scope at which its thread has acquired a lock that it holds. */
  readonly lockScope: number;
  /** Whether it is a store that repeats the value of an unordered one. */
  readonly agrees: boolean;
}

/** What a record refers to. */
export interface AccessSite extends SiteTraits {
  readonly id: number;
  /** The instruction's bit in `WarpOrder.stored`, the mask of the instructions at which a warp has stored. */
  readonly bit: number;
  /** For a store that repeats the value of an unordered store, which is no race: the bits of all such stores. */
  agreement: number;
  /** Whether an atomic operation on the same address has followed this plain read, as in a compare-and-swap loop. */
  isGuess: boolean;
  /** Whether it is a `cp.async`, whose data asynchronous units see with no proxy fence. */
  isCopy: boolean;
}

/** Where a thread, given by its number in the launch, was at a line of the PTX. */
export type SiteFinder = (threadId: number, line: number) => Site;

/** The upper part of a stamp. */
export function stampOf(time: number): number {
  return Math.min(time, LAST_TIME) << SITE_BITS;
}

/** The time in a stamp. */
export function timeIn(stamp: number): number {
  return stamp >>> SITE_BITS;
}

/** The sites of one kernel. */
export class Sites {
  readonly #byId: AccessSite[] = [];
  readonly #byKey = new Map<string, AccessSite>();
  readonly #nextId = [0, 1];

  /** The site in a stamp. */
  in(stamp: number): AccessSite {
    return this.#byId[stamp & SITE_MASK] as AccessSite;
  }

  /** Finds or adds a site. When the ids run out, the rest share a few that have no line, and the mildest traits. */
  find(traits: SiteTraits): AccessSite {
    const { line, kind, memoryScope, isVolatile, lockScope, agrees } = traits;
    const key = `${line} ${kind} ${memoryScope} ${isVolatile} ${lockScope} ${agrees}`;
    const known = this.#byKey.get(key);
    if (known) return known;
    const parity = kind === 'read' ? 0 : 1;
    const id = this.#nextId[parity] as number;
    if (line !== 0 && id > SITE_MASK - 32) {
      return this.find({ ...traits, line: 0, isVolatile: false, lockScope: MemoryScope.device });
    }
    this.#nextId[parity] = id + 2;
    const bit = 1 << (line % 32);
    const state = { agreement: agrees ? bit : 0, isGuess: false, isCopy: false };
    const site = { id, line, kind, memoryScope, isVolatile, lockScope, agrees, bit, ...state };
    this.#byKey.set(key, site);
    this.#byId[id] = site;
    return site;
  }
}
