import { Limit } from '@cu/driver';
import { describeSite, hex } from '../../executor/errors.ts';
import type { Region, Services, Site } from '../../executor/interface.ts';
import { getOrInsert } from '../../util/collections.ts';
import type { Context } from '../contexts/context.ts';
import { fixLimit } from '../contexts/limits.ts';
import type { TexelView } from '../memory/texel-store.ts';
import type { Report } from '../scheduling/operation.ts';
import { PrintfBuffer } from '../state/printf-buffer.ts';
import type { State } from '../state/state.ts';
import { DeviceHeap } from './device-heap.ts';
import type { KernelMemory } from './kernel-memory.ts';

const descriptors = { stdout: 1, stderr: 2 } as const;

const heaps = new WeakMap<Context, DeviceHeap>();

/** What follows "made on" or "freed on" in a message. */
function nameOf(site: Site): string {
  return describeSite(site).replace(/^T/, 't').replace(/,$/, '');
}

/** What the driver does for one launch while it runs, with the checks of how that uses textures and `free`. */
export class KernelServices implements Services {
  readonly gridId: number;
  readonly warpsPerMultiprocessor: number;
  readonly #buffers: { stdout?: PrintfBuffer; stderr?: PrintfBuffer } = {};
  // Each is absent when checks are off, and after its first finding: the launch's other threads would only repeat it.
  #reportTexels: Report | undefined;
  #reportFree: Report | undefined;

  constructor(
    readonly state: State,
    readonly memory: KernelMemory,
  ) {
    const { context, report } = memory;
    const { attributes } = context.device.profile;
    this.gridId = ++context.launchCount;
    this.warpsPerMultiprocessor = attributes.MAX_THREADS_PER_MULTIPROCESSOR / attributes.WARP_SIZE;
    this.#reportTexels = this.#reportFree = report;
  }

  findTexels(kind: 'texture' | 'surface', handle: number, site: () => Site): TexelView | undefined {
    const { context } = this.memory;
    const view = this.state[`${kind}s`].get(handle);
    if (view?.context === context) {
      this.memory.usedTexels(view.texels, site);
      if (!view.texels.allocation.released) return view;
    }
    if (!this.#reportTexels) return undefined;

    let problem = `which is none, or has been destroyed.\nDestroy a ${kind} only after the work that uses it.`;
    const isForeign = view && view.context !== context;
    const code = isForeign ? 'CU_SIM_WRONG_CONTEXT' : 'CU_SIM_USE_AFTER_FREE';
    if (this.memory.isWaived(code, [site()])) return undefined;
    if (isForeign) {
      problem = `which belongs to ${view.context}.\nThe kernel ran in ${context}. Make the ${kind} there.`;
    } else if (view) {
      problem = `whose texels were in ${view.texels.allocation}.\nKeep the memory for as long as the ${kind} is used.`;
    }
    const deed = `${describeSite(site())} used ${hex(handle)} as a ${kind}`;
    this.#reportTexels(code, `${deed}, ${problem}`);
    this.#reportTexels = undefined;
    return undefined;
  }

  allocate(byteCount: number, site: Site): number {
    const { space, context } = this.memory;
    const newHeap = () => new DeviceHeap(space, context, fixLimit(context, Limit.MALLOC_HEAP_SIZE));
    return getOrInsert(heaps, context, newHeap).allocate(byteCount, nameOf(site))?.address ?? 0;
  }

  free(address: number, site: Site): Region | undefined {
    const heap = heaps.get(this.memory.context);
    const block = heap?.blockAt(address);
    if (block && !block.released) {
      const { region } = block;
      heap?.free(block, nameOf(site));
      return region;
    }

    const code = block ? 'CU_SIM_USE_AFTER_FREE' : 'CU_SIM_INVALID_FREE';
    if (this.memory.isWaived(code, [site])) return undefined;
    const deed = `${describeSite(site)} freed ${hex(address)}`;
    if (block) {
      const remedy = 'Free a block once, from one thread.';
      this.#reportFree?.(code, `${deed} again: it is ${block}.\n${remedy}`);
    } else {
      const near = this.state.space.nearest(address);
      const problem = `${deed}, which malloc did not give${near ? `; the nearest is ${near}` : ''}.`;
      const remedy = 'In a kernel, free only the very pointers that kernels have from malloc or new.';
      this.#reportFree?.(code, `${problem}\n${remedy}`);
    }
    this.#reportFree = undefined;
    return undefined;
  }

  print(stream: 'stdout' | 'stderr', text: string): void {
    const { context } = this.memory;
    this.#buffers[stream] ??= new PrintfBuffer(descriptors[stream], fixLimit(context, Limit.PRINTF_FIFO_SIZE));
    this.#buffers[stream].add(text);
  }

  end(): void {
    if (this.#buffers.stdout) this.state.pendingOutput.add(this.#buffers.stdout);
    this.#buffers.stderr?.flush();
  }
}
