// A launch, less its arguments. Launches of a kernel with equal sizes share one object, which the driver encodes once.

import { BoundedCache } from '@cu/base';
import type { ContextState, Hold } from '@cu/context/internal';
import type { FunctionHandle, KernelNodeParams } from '@cu/driver';
import { Dimensions, type Geometry, type Launcher, type LoadedKernel } from '@cu/module/internal';

/** How many of a kernel's sizes are remembered. */
const maxSizes = 64;

/** A kernel in one batch. */
export class BatchKernel {
  readonly kernel: object;
  readonly moduleHold: Hold;
  readonly launcher: Launcher;
  readonly packer: Launcher['packer'];
  readonly loaded: LoadedKernel;
  /** Where its arguments are laid out for the driver. The kernel's own may be in use: a launch can send a batch. */
  readonly words: Int32Array;
  readonly bytes: Uint8Array;
  readonly #paramsByHash = new BoundedCache<number, NodeParams>(maxSizes);
  readonly #seed: number;
  /** The size that was last asked about. */
  #size: Dimensions | undefined;

  constructor(kernel: object, launcher: Launcher, context: ContextState) {
    const { words, bytes } = launcher.packer;
    this.kernel = kernel;
    this.launcher = launcher;
    this.packer = launcher.packer;
    this.loaded = launcher.loadedIn(context);
    this.#seed = mix(0, this.loaded.handle);
    this.moduleHold = this.loaded.code.hold as Hold;
    this.words = new Int32Array(new ArrayBuffer(words.byteLength));
    this.bytes = new Uint8Array(this.words.buffer, 0, bytes.length);
  }

  /** Checks a size, and gives the parameters of a node for it. */
  paramsFor(call: string, geometry: Geometry): NodeParams {
    if (!this.#size?.setGridOnly(geometry)) this.#size = new Dimensions(call, geometry, this.loaded.capacity);
    const size = this.#size;
    const ofGrid = mix(mix(mix(this.#seed, size.gridX), size.gridY), size.gridZ);
    const hash = mix(mix(mix(mix(ofGrid, size.blockX), size.blockY), size.blockZ), size.sharedBytes) >> 2;
    const known = this.#paramsByHash.get(hash);
    return known?.hasSize(size) ? known : this.#paramsByHash.set(hash, new NodeParams(this, size, hash));
  }

  /** Whether `geometry` is valid and has the size of `params`. It may miss that if the last call had another block. */
  isSizeOf(params: NodeParams, geometry: Geometry): boolean {
    if (!isPlainSize(geometry)) return false;
    const { grid, block, threads, sharedBytes = 0 } = geometry;
    const isSameRow = params.is1D && grid === params.gridDimX && block === params.blockDimX && threads === undefined;
    if (isSameRow && sharedBytes === params.sharedMemBytes) return true;
    return this.#size?.setGridOnly(geometry) === true && params.hasSize(this.#size);
  }
}

/** What a node of a graph is set to. */
export class NodeParams implements KernelNodeParams {
  readonly func: FunctionHandle;
  readonly gridDimX: number;
  readonly gridDimY: number;
  readonly gridDimZ: number;
  readonly blockDimX: number;
  readonly blockDimY: number;
  readonly blockDimZ: number;
  readonly sharedMemBytes: number;
  readonly params: Uint8Array;

  readonly batchKernel: BatchKernel;
  /** Whether it asks for no threads. */
  readonly isEmpty: boolean;
  /** Whether a node can take it. */
  readonly isOrdinary: boolean;
  /** Whether it is ordinary, and its grid and block each have one dimension. */
  readonly is1D: boolean;
  /** Equal for equal kernels and sizes. */
  readonly hash: number;

  constructor(batchKernel: BatchKernel, size: Dimensions, hash: number) {
    const { capacity, handle, relocate } = batchKernel.loaded;
    this.func = handle;
    this.gridDimX = size.gridX;
    this.gridDimY = size.gridY;
    this.gridDimZ = size.gridZ;
    this.blockDimX = size.blockX;
    this.blockDimY = size.blockY;
    this.blockDimZ = size.blockZ;
    this.sharedMemBytes = size.sharedBytes;
    this.params = relocate?.(batchKernel.bytes) ?? batchKernel.bytes;

    this.batchKernel = batchKernel;
    this.isEmpty = size.isEmpty;
    this.isOrdinary = size.isOrdinary(capacity);
    this.is1D = this.isOrdinary && size.gridY * size.gridZ * size.blockY * size.blockZ === 1;
    this.hash = hash;
  }

  /** Whether it is ordinary, and stands for this size. */
  hasSize(size: Dimensions): boolean {
    const hasGrid = size.gridX === this.gridDimX && size.gridY === this.gridDimY && size.gridZ === this.gridDimZ;
    const hasBlock = size.blockX === this.blockDimX && size.blockY === this.blockDimY && size.blockZ === this.blockDimZ;
    return hasGrid && hasBlock && size.sharedBytes === this.sharedMemBytes && this.isOrdinary && !size.hasAttributes;
  }

  /** Takes on the arguments that start at `words[at]`, until the next call for the same kernel. */
  withArguments(words: Int32Array, at: number): this {
    const { words: own, bytes, loaded } = this.batchKernel;
    for (let i = 0; i < own.length; i++) own[i] = words[at + i] as number;
    loaded.relocate?.(bytes);
    return this;
  }
}

/** A quick test that `geometry` has the usual options of a size, and no others. */
export function isPlainSize(geometry: Geometry): boolean {
  let count = 0;
  for (const key in geometry) {
    if (key !== 'grid' && key !== 'block' && key !== 'threads' && key !== 'sharedBytes') return false;
    count++;
  }
  return count > 0;
}

function mix(hash: number, value: number): number {
  return Math.imul(hash ^ value, 0x9e3779b1);
}
