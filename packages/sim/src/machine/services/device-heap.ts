import { BoundedCache } from '@cu/base';
import { alignUp } from '../../executor/address-space.ts';
import type { Context } from '../contexts/context.ts';
import type { AddressSpace } from '../memory/address-space.ts';
import { Allocation } from '../memory/allocation.ts';

/** How many freed blocks keep their addresses, so that a stale pointer does not find a new block there. */
const quarantineLength = 4096;

/** What a block takes of the heap. */
const heapBytesOf = (byteCount: number): number => alignUp(byteCount, 16) + 16;

/** What a context's kernels have from `malloc`. Each block is an allocation of its own, and is checked as one. */
export class DeviceHeap {
  /** By address. */
  readonly #blocks = new Map<number, Allocation>();
  readonly #freed = new BoundedCache<number, Allocation>(quarantineLength, (block) => this.space.release(block));
  #freeBytes: number;

  constructor(
    readonly space: AddressSpace,
    readonly context: Context,
    byteCount: number,
  ) {
    this.#freeBytes = byteCount;
    context.own(this, (by) => {
      for (const block of this.#blocks.values()) this.free(block, by);
      this.#freed.clear();
    });
  }

  /** A new block, if there is room. */
  allocate(byteCount: number, by: string): Allocation | undefined {
    if (heapBytesOf(byteCount) > this.#freeBytes) return undefined;
    this.#freeBytes -= heapBytesOf(byteCount);
    const make = (base: number) => new Allocation(base, byteCount, { kind: 'heap' }, this.context, { name: by });
    const block = this.space.place(byteCount, make);
    this.#blocks.set(block.address, block);
    return block;
  }

  /** The block that starts at `address`, also if it was freed a short while ago. */
  blockAt(address: number): Allocation | undefined {
    return this.#blocks.get(address) ?? this.#freed.get(address);
  }

  /** Frees a live block. */
  free(block: Allocation, by: string): void {
    this.#freeBytes += heapBytesOf(block.byteCount);
    this.#blocks.delete(block.address);
    this.#freed.set(block.address, block);
    block.freedBy = by;
    block.release();
  }
}
