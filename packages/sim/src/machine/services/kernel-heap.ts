import { BoundedCache } from '@cu/base';
import { Limit } from '@cu/driver';
import { alignUp } from '../../executor/address-space.ts';
import { describeSite } from '../../executor/errors.ts';
import type { Region, Site } from '../../executor/interface.ts';
import type { Heap } from '../../executor/services.ts';
import { getOrInsert } from '../../util/collections.ts';
import { hex } from '../common/refusal.ts';
import type { Context } from '../contexts/context.ts';
import { fixLimit } from '../contexts/limits.ts';
import type { AddressSpace } from '../memory/address-space.ts';
import { Allocation } from '../memory/allocation.ts';
import type { Report } from '../scheduling/operation.ts';

/** How many freed blocks keep their addresses, so that a stale pointer does not find a new block there. */
const quarantineLength = 4096;

/** What a block takes of the heap. */
const footprintOf = (byteCount: number): number => alignUp(byteCount, 16) + 16;

/** What a context's kernels have from `malloc`. Each block is an allocation of its own, and is checked as one. */
class DeviceHeap {
  readonly #space: AddressSpace;
  readonly #context: Context;
  /** By address. */
  readonly #blocks = new Map<number, Allocation>();
  readonly #freed = new BoundedCache<number, Allocation>(quarantineLength, (block) => this.#space.release(block));
  #freeBytes: number;

  constructor(space: AddressSpace, context: Context, byteCount: number) {
    this.#space = space;
    this.#context = context;
    this.#freeBytes = byteCount;
    context.own(this, (by) => {
      for (const block of this.#blocks.values()) this.free(block, by);
      this.#freed.clear();
    });
  }

  /** A new block, if there is room. */
  allocate(byteCount: number, by: string): Allocation | undefined {
    if (footprintOf(byteCount) > this.#freeBytes) return undefined;
    this.#freeBytes -= footprintOf(byteCount);
    const make = (base: number) => new Allocation(base, byteCount, { kind: 'heap' }, this.#context, { name: by });
    const block = this.#space.place(byteCount, make);
    this.#blocks.set(block.address, block);
    return block;
  }

  /** The block that starts at `address`, also if it was freed a short while ago. */
  blockAt(address: number): Allocation | undefined {
    return this.#blocks.get(address) ?? this.#freed.get(address);
  }

  /** Frees a live block. */
  free(block: Allocation, by: string): void {
    this.#freeBytes += footprintOf(block.byteCount);
    this.#blocks.delete(block.address);
    this.#freed.set(block.address, block);
    block.freedBy = by;
    block.release();
  }
}

const heaps = new WeakMap<Context, DeviceHeap>();

/** What follows "made on" or "freed on" in a message. */
function nameOf(site: Site): string {
  return describeSite(site).replace(/^T/, 't').replace(/,$/, '');
}

/** The heap as one launch sees it, with the checks of its calls of `free`. */
export class KernelHeap implements Heap {
  readonly #space: AddressSpace;
  readonly #context: Context;
  /** Absent when checks are off, and after the first finding: the launch's other threads would only repeat it. */
  #report: Report | undefined;

  constructor(space: AddressSpace, context: Context, report: Report | undefined) {
    this.#space = space;
    this.#context = context;
    this.#report = report;
  }

  allocate(byteCount: number, site: Site): number {
    const context = this.#context;
    const heap = getOrInsert(
      heaps,
      context,
      () => new DeviceHeap(this.#space, context, fixLimit(context, Limit.MALLOC_HEAP_SIZE)),
    );
    return heap.allocate(byteCount, nameOf(site))?.address ?? 0;
  }

  free(address: number, site: Site): Region | undefined {
    const heap = heaps.get(this.#context);
    const block = heap?.blockAt(address);
    if (block && !block.released) {
      const { region } = block;
      heap?.free(block, nameOf(site));
      return region;
    }
    const deed = `${describeSite(site)} freed ${hex(address)}`;
    if (block)
      this.#report?.('CU_SIM_USE_AFTER_FREE', `${deed} again: it is ${block}.\nFree a block once, from one thread.`);
    else {
      const near = this.#space.nearest(address);
      const problem = `${deed}, which malloc did not give${near ? `; the nearest is ${near}` : ''}.`;
      this.#report?.(
        'CU_SIM_INVALID_FREE',
        `${problem}\nIn a kernel, free only the very pointers that kernels have from malloc or new.`,
      );
    }
    this.#report = undefined;
    return undefined;
  }
}
