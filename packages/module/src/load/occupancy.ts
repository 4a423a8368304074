// How much of a device a kernel can fill, and the block that fills most.

import type { ContextState } from '@cu/context/internal';
import { type Backend, FunctionAttribute, type FunctionHandle } from '@cu/driver';

/** A size in all three dimensions. */
export type Dim3 = readonly [x: number, y: number, z: number];

/** How many of a kernel's blocks a device runs at once. */
export interface Occupancy {
  /** The threads in each block. */
  readonly blockThreads: number;
  /** 0 if not even one fits. */
  readonly blocksPerMultiprocessor: number;
  /** Over the whole device: the grid that just fills it, and the largest that a cooperative launch can have. */
  readonly residentBlocks: number;
  /** The part of the device's room for warps that they take, from 0 to 1. */
  readonly fraction: number;
}

// Of those that fill the device equally, the first wins: a large block leaves multiprocessors idle in a small launch and
// at the end of any. They are powers of two because many kernels count on that.
const usualThreads = 256;
const otherThreads = [128, 512, 1024, 64];

/** What one device has room for of one kernel. */
export class Capacity {
  /** The most that a block may have. */
  readonly maxThreads: number;
  /** From `.reqntid`. */
  readonly requiredBlock: Dim3 | undefined;
  readonly #context: ContextState;
  readonly #kernel: FunctionHandle;
  #allowedSharedBytes = 0;
  #requiredCluster: Dim3 | undefined;
  #maxSharedBytes: number | undefined;
  #maxSizes: Readonly<Record<'grid' | 'block', Dim3>> | undefined;
  #best: { readonly sharedBytes: number; readonly threads: number } | undefined;

  constructor(context: ContextState, kernel: FunctionHandle, requiredBlock: Dim3 | undefined) {
    this.#context = context;
    this.#kernel = kernel;
    this.requiredBlock = requiredBlock;
    this.maxThreads = this.attribute('MAX_THREADS_PER_BLOCK');
  }

  attribute(name: keyof typeof FunctionAttribute): number {
    return this.#context.within((cu) => cu.cuFuncGetAttribute(FunctionAttribute[name], this.#kernel));
  }

  /** The most dynamic shared memory that a block can be allowed. */
  get maxSharedBytes(): number {
    const { device } = this.#context.borrowed;
    this.#maxSharedBytes ??=
      device.attribute('MAX_SHARED_MEMORY_PER_BLOCK_OPTIN') - this.attribute('SHARED_SIZE_BYTES');
    return this.#maxSharedBytes;
  }

  /** The device's limits along each axis. */
  get maxSizes(): Readonly<Record<'grid' | 'block', Dim3>> {
    this.#maxSizes ??= { grid: this.#limitsOf('GRID'), block: this.#limitsOf('BLOCK') };
    return this.#maxSizes;
  }

  /** From `__cluster_dims__`, or one block. */
  get requiredCluster(): Dim3 {
    const along = (axis: 'WIDTH' | 'HEIGHT' | 'DEPTH'): number => this.attribute(`REQUIRED_CLUSTER_${axis}`) || 1;
    this.#requiredCluster ??= [along('WIDTH'), along('HEIGHT'), along('DEPTH')];
    return this.#requiredCluster;
  }

  /** Opts in to large shared memory if need be: to all of it, so that no thread can lower what another counts on. */
  allowShared(sharedBytes: number): void {
    if (sharedBytes <= this.#allowedSharedBytes) return;
    this.#allowedSharedBytes = this.attribute('MAX_DYNAMIC_SHARED_SIZE_BYTES');
    if (sharedBytes <= this.#allowedSharedBytes) return;
    const most = this.maxSharedBytes;
    this.#context.within((cu) =>
      cu.cuFuncSetAttribute(this.#kernel, FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, most),
    );
    this.#allowedSharedBytes = most;
  }

  /** The size of block with which the device holds the most threads. */
  bestThreads(sharedBytes: number): number {
    if (this.requiredBlock) return volumeOf(this.requiredBlock);
    if (this.#best?.sharedBytes === sharedBytes) return this.#best.threads;
    const held = (threads: number): number => threads * this.#blocksPerMultiprocessor(threads, sharedBytes);
    let threads = Math.min(usualThreads, this.maxThreads);
    let most = held(threads);
    for (const other of otherThreads.filter((size) => size <= this.maxThreads)) {
      const count = held(other);
      if (count > most) [threads, most] = [other, count];
    }
    this.#best = { sharedBytes, threads };
    return threads;
  }

  /** Makes a driver call that changes a setting of the kernel, on which its occupancy can depend. */
  adjust(call: (cu: Backend, kernel: FunctionHandle) => void): void {
    this.#best = undefined;
    this.#context.within((cu) => call(cu, this.#kernel));
  }

  occupancy(blockThreads: number, sharedBytes: number): Occupancy {
    const { device } = this.#context.borrowed;
    const blocks = blockThreads > this.maxThreads ? 0 : this.#blocksPerMultiprocessor(blockThreads, sharedBytes);
    const warpSize = device.attribute('WARP_SIZE');
    const warps = blocks * Math.ceil(blockThreads / warpSize);
    return {
      blockThreads,
      blocksPerMultiprocessor: blocks,
      residentBlocks: blocks * device.attribute('MULTIPROCESSOR_COUNT'),
      fraction: (warps * warpSize) / device.attribute('MAX_THREADS_PER_MULTIPROCESSOR'),
    };
  }

  #limitsOf(what: 'GRID' | 'BLOCK'): Dim3 {
    const { device } = this.#context.borrowed;
    const along = (axis: 'X' | 'Y' | 'Z'): number => device.attribute(`MAX_${what}_DIM_${axis}`);
    return [along('X'), along('Y'), along('Z')];
  }

  #blocksPerMultiprocessor(threads: number, sharedBytes: number): number {
    this.allowShared(sharedBytes);
    if (sharedBytes > this.#allowedSharedBytes) return 0;
    return this.#context.within((cu) =>
      cu.cuOccupancyMaxActiveBlocksPerMultiprocessor(this.#kernel, threads, sharedBytes),
    );
  }
}

/** How many threads or blocks a size has. */
export function volumeOf(size: Dim3): number {
  return size[0] * size[1] * size[2];
}
