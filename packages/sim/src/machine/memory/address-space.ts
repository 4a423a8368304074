// Addresses come from arenas of equal slots, one arena for each power of two, so finding the allocation at an
// address is arithmetic. A slot is at least twice its allocation: an overrun lands in a gap, not in the neighbour.

import type { Allocation } from './allocation.ts';

const arenaBytes = 2 ** 42;
const minSlotBytes = 512;
/** With more vacant slots than this in an arena, the last is given out in any case. */
const maxVacant = 1024;
/** The driver maps memory in pieces of this size, so an access that misses by less seldom faults. */
export const pageBytes = 2 << 20;

interface Slot {
  /** What calls find at this address. */
  latest: Allocation;
  /** What running work finds there, which lags while a free is queued. */
  resident: Allocation;
  /** Whether a graph keeps the address for its next launch. */
  isReserved?: boolean;
}

interface Arena {
  readonly start: number;
  readonly slotBytes: number;
  readonly slots: Slot[];
  readonly vacant: number[];
}

/** Allocations of one size class can take each other's addresses. */
export function sizeClass(byteCount: number): number {
  return Math.max(0, Math.ceil(Math.log2((2 * byteCount) / minSlotBytes)));
}

/** The one address space of all devices. */
export class AddressSpace {
  /** By the top bits of an address. The first is left empty, so that small numbers are never addresses. */
  readonly #arenas: (Arena | undefined)[] = [];

  /**
   * Gives an allocation the address of `predecessor`, whose free is still queued, or else the one that was vacated last
   * if its old occupant `isOver`.
   */
  place(
    byteCount: number,
    make: (base: number) => Allocation,
    predecessor?: Allocation,
    isOver: (occupant: Allocation) => boolean = () => true,
  ): Allocation {
    if (predecessor) {
      predecessor.successor = make(predecessor.base);
      (this.#slotAt(predecessor.base) as Slot).latest = predecessor.successor;
      return predecessor.successor;
    }
    const { start, slotBytes, slots, vacant } = this.#arenaFor(byteCount);
    const occupant = slots[vacant.at(-1) ?? slots.length]?.resident;
    const index = occupant && (vacant.length > maxVacant || isOver(occupant)) ? (vacant.pop() as number) : slots.length;
    const allocation = make(start + index * slotBytes);
    slots[index] = { latest: allocation, resident: allocation };
    return allocation;
  }

  /** Makes a free take effect. */
  release(allocation: Allocation): void {
    allocation.release();
    const arena = this.#arenaAt(allocation.base) as Arena;
    const index = indexIn(arena, allocation.base);
    const slot = arena.slots[index] as Slot;
    while (slot.resident.released && slot.resident.successor) {
      const { successor } = slot.resident;
      slot.resident.successor = undefined;
      slot.resident = successor;
    }
    if (slot.resident.released && !slot.isReserved) arena.vacant.push(index);
  }

  /** Gives an allocation an address that only `renew` gives out again, until `unreserve`. */
  reserve(byteCount: number, make: (base: number) => Allocation): Allocation {
    // An occupant that was freed in stream order may still be named by work that races with its free.
    const allocation = this.place(
      byteCount,
      make,
      undefined,
      ({ lifetime, origin }) => origin.kind === 'graph' || !lifetime.free?.stream,
    );
    (this.#slotAt(allocation.base) as Slot).isReserved = true;
    return allocation;
  }

  /** Puts an allocation at a reserved address. Running work finds it once the one before it has been released. */
  renew(allocation: Allocation): Allocation {
    const slot = this.#slotAt(allocation.base) as Slot;
    if (slot.resident.released) slot.resident = allocation;
    else slot.latest.successor = allocation;
    slot.latest = allocation;
    return allocation;
  }

  unreserve({ base }: Allocation): void {
    const arena = this.#arenaAt(base) as Arena;
    const slot = this.#slotAt(base) as Slot;
    slot.isReserved = false;
    if (slot.resident.released) arena.vacant.push(indexIn(arena, base));
  }

  /** The allocation, freed or not, that calls last knew in the slot of `address`. */
  latestAt(address: number): Allocation | undefined {
    return this.#slotAt(address)?.latest;
  }

  /** The allocation that a call may name by `address`. */
  liveAt(address: number): Allocation | undefined {
    const latest = this.latestAt(address);
    return latest && isNameable(latest) && distance(latest, address) === 0 ? latest : undefined;
  }

  /** Every allocation that a call may name. */
  *live(): Generator<Allocation> {
    for (const arena of this.#arenas) for (const { latest } of arena?.slots ?? []) if (isNameable(latest)) yield latest;
  }

  /** The allocation, released or not, that running work finds at `address` or within a page of it. */
  nearest(address: number): Allocation | undefined {
    const arena = this.#arenaAt(address);
    if (!arena) return undefined;
    const index = Math.max(0, Math.min(indexIn(arena, address), arena.slots.length - 1));
    const below = (arena.slots[index] as Slot).resident;
    const above = arena.slots[index + 1]?.resident;
    const nearer = above && !above.released && distance(above, address) < distance(below, address) ? above : below;
    return distance(nearer, address) <= pageBytes ? nearer : undefined;
  }

  #arenaFor(byteCount: number): Arena {
    const size = sizeClass(byteCount);
    // The margin puts an underrun of the first slot in the same arena.
    const start = (size + 1) * arenaBytes + 2 * pageBytes;
    const arena = this.#arenas[size + 1] ?? { start, slotBytes: minSlotBytes * 2 ** size, slots: [], vacant: [] };
    this.#arenas[size + 1] = arena;
    return arena;
  }

  #arenaAt(address: number): Arena | undefined {
    return this.#arenas[Math.floor(address / arenaBytes)];
  }

  #slotAt(address: number): Slot | undefined {
    const arena = this.#arenaAt(address);
    return arena?.slots[indexIn(arena, address)];
  }
}

/** The host can neither copy nor free what a kernel has from `malloc`. */
function isNameable({ freedBy, origin }: Allocation): boolean {
  return !freedBy && origin.kind !== 'heap';
}

function indexIn({ start, slotBytes }: Arena, address: number): number {
  return Math.floor((address - start) / slotBytes);
}

/** How far `address` is from the nearest byte of `allocation`. */
export function distance(allocation: Allocation, address: number): number {
  return Math.max(0, allocation.address - address, address - allocation.end + 1);
}
