import { Limit } from '@cu/driver';
import { describeSite } from '../../executor/errors.ts';
import type { Region, Site } from '../../executor/interface.ts';
import type { Heap } from '../../executor/services.ts';
import { hex } from '../common/refusal.ts';
import type { Context } from '../contexts/context.ts';
import { fixLimit } from '../contexts/limits.ts';
import type { AddressSpace } from '../memory/address-space.ts';
import type { Report } from '../scheduling/operation.ts';
import { DeviceHeap } from './device-heap.ts';

const heaps = new WeakMap<Context, DeviceHeap>();

/** What follows "made on" or "freed on" in a message. */
function nameOf(site: Site): string {
  return describeSite(site).replace(/^T/, 't').replace(/,$/, '');
}

/** The heap as one launch sees it, and the judge of its calls of `free`. */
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
    const heap = heaps.get(context) ?? new DeviceHeap(this.#space, context, fixLimit(context, Limit.MALLOC_HEAP_SIZE));
    heaps.set(context, heap);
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
