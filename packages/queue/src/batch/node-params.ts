// A launch, less its arguments. Launches of a kernel with equal sizes share one object, which the driver encodes once.

import { BoundedCache } from '@cu/base';
import type { ContextState } from '@cu/context/internal';
import type { FunctionHandle, KernelNodeParams } from '@cu/driver';
import { Dimensions, type Geometry, type Launcher, type LoadedKernel } from '@cu/module/internal';

/** How many of a kernel's sizes are remembered, and how many of its blocks. */
const [maxSizes, maxBlocks] = [64, 8];

/** A kernel in one batch. */
export class BatchKernel {
  readonly kernel: object;
  readonly moduleHold: LoadedKernel['code']['hold'];
  readonly launcher: Launcher;
  readonly packer: Launcher['packer'];
  readonly loaded: LoadedKernel;
  /** Where its arguments are laid out for the driver. The kernel's own may be in use: a launch can send a batch. */
  readonly words: Int32Array;
  readonly bytes: Uint8Array;
  readonly #paramsByHash = new BoundedCache<number, NodeParams>(maxSizes);
  readonly #seed: number;
  /** A checked size for each recent block. Another grid costs far less to check than another block. */
  readonly #sizes: Dimensions[] = [];
  /** What `paramsFor` last gave, and the size that it gave it for. */
  #last: NodeParams | undefined;
  #lastSize: Dimensions | undefined;

  constructor(kernel: object, launcher: Launcher, context: ContextState) {
    const { words, bytes } = launcher.packer;
    this.kernel = kernel;
    this.launcher = launcher;
    this.packer = launcher.packer;
    this.loaded = launcher.loadedIn(context);
    this.#seed = mix(0, this.loaded.handle);
    this.moduleHold = this.loaded.code.hold;
    this.words = new Int32Array(new ArrayBuffer(words.byteLength));
    this.bytes = new Uint8Array(this.words.buffer, 0, bytes.length);
  }

  /** Checks a size, and gives the parameters of a node for it. */
  paramsFor(geometry: Geometry): NodeParams {
    const size = this.#sizeOf(geometry);
    this.#lastSize = size;
    if (!this.#last?.hasSize(size)) this.#last = this.#lookUp(size);
    return this.#last;
  }

  /** As `paramsFor`, for a geometry that has passed `isPlainSize`. */
  paramsForPlain(geometry: Geometry): NodeParams {
    return this.#lastSize?.isUnchangedBy(geometry) ? (this.#last as NodeParams) : this.paramsFor(geometry);
  }

  #sizeOf(geometry: Geometry): Dimensions {
    const sizes = this.#sizes;
    for (let i = 0; i < sizes.length; i++) if (sizes[i]?.setGridOnly(geometry)) return sizes[i] as Dimensions;
    if (sizes.unshift(new Dimensions('batch.add', geometry, this.loaded.capacity)) > maxBlocks) sizes.pop();
    return sizes[0] as Dimensions;
  }

  #lookUp(size: Dimensions): NodeParams {
    const ofGrid = mix(mix(mix(this.#seed, size.gridX), size.gridY), size.gridZ);
    const hash = mix(mix(mix(mix(ofGrid, size.blockX), size.blockY), size.blockZ), size.sharedBytes) >> 2;
    const known = this.#paramsByHash.get(hash);
    return known?.hasSize(size) ? known : this.#paramsByHash.set(hash, new NodeParams(this, size, hash));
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
