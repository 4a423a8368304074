// A launch, less its arguments. Most launches of a kernel have one of a few sizes, and share their shapes.

import type { ContextState, Hold } from '@cu/context/internal';
import type { FunctionHandle, KernelNodeParams } from '@cu/driver';
import { Dimensions, type Geometry, type Launcher, type LoadedKernel } from '@cu/module/internal';

/** How many of a kernel's shapes are remembered. */
const maxShapes = 8;

/** A kernel in one batch. */
export class Member {
  readonly kernel: object;
  readonly moduleHold: Hold;
  readonly launcher: Launcher;
  readonly packer: Launcher['packer'];
  readonly loaded: LoadedKernel;
  /** Where its arguments are laid out for the driver. The kernel's own may be in use: a launch can send a batch. */
  readonly words: Int32Array;
  readonly bytes: Uint8Array;
  readonly #shapes: Shape[] = [];
  #shapeCount = 0;

  constructor(kernel: object, launcher: Launcher, context: ContextState) {
    const { words, bytes } = launcher.packer;
    this.kernel = kernel;
    this.launcher = launcher;
    this.packer = launcher.packer;
    this.loaded = launcher.loadedIn(context);
    this.moduleHold = this.loaded.code.hold as Hold;
    this.words = new Int32Array(new ArrayBuffer(words.byteLength));
    this.bytes = new Uint8Array(this.words.buffer, 0, bytes.length);
  }

  /** The shape that these options meant lately, if they did. */
  knownShape(options: Geometry): Shape | undefined {
    return options && this.#shapes.find((shape) => shape.fits(options));
  }

  /** Checks a size, and remembers it. */
  newShape(call: string, options: Geometry): Shape {
    const shape = new Shape(call, options, this);
    this.#shapes[this.#shapeCount++ % maxShapes] = shape;
    return shape;
  }
}

/** What a node of a graph is set to. */
export class Shape implements KernelNodeParams {
  readonly func: FunctionHandle;
  readonly gridDimX: number;
  readonly gridDimY: number;
  readonly gridDimZ: number;
  readonly blockDimX: number;
  readonly blockDimY: number;
  readonly blockDimZ: number;
  readonly sharedMemBytes: number;
  readonly params: Uint8Array;

  readonly member: Member;
  /** Whether it asks for no threads. */
  readonly isEmpty: boolean;
  /** Whether a node can take it. */
  readonly isOrdinary: boolean;
  /** Equal for equal shapes. */
  readonly hash: number;
  readonly #grid: unknown;
  readonly #block: unknown;
  readonly #threads: unknown;

  constructor(call: string, geometry: Geometry, member: Member) {
    const { capacity, handle, relocate } = member.loaded;
    const size = new Dimensions(call, geometry, capacity);
    this.func = handle;
    this.gridDimX = size.gridX;
    this.gridDimY = size.gridY;
    this.gridDimZ = size.gridZ;
    this.blockDimX = size.blockX;
    this.blockDimY = size.blockY;
    this.blockDimZ = size.blockZ;
    this.sharedMemBytes = size.sharedBytes;
    this.params = relocate?.(member.bytes) ?? member.bytes;

    this.member = member;
    this.isEmpty = size.isEmpty;
    this.isOrdinary = size.isOrdinary(capacity);
    const ofGrid = mix(mix(mix(mix(0, handle), size.gridX), size.gridY), size.gridZ);
    this.hash = mix(mix(mix(mix(ofGrid, size.blockX), size.blockY), size.blockZ), size.sharedBytes) >> 2;
    this.#grid = size.isCooperative || size.cluster ? Number.NaN : remembered(geometry.grid);
    this.#block = remembered(geometry.block);
    this.#threads = remembered(geometry.threads);
  }

  /** Whether these options mean this shape. */
  fits(geometry: Geometry): boolean {
    const { grid, block, threads, sharedBytes = 0 } = geometry;
    if (grid !== this.#grid || block !== this.#block || threads !== this.#threads) return false;
    for (const key in geometry) {
      if (key !== 'grid' && key !== 'block' && key !== 'threads' && key !== 'sharedBytes') return false;
    }
    return sharedBytes === this.sharedMemBytes;
  }

  /** Takes on the arguments that start at `words[at]`, until the next call for the same kernel. */
  withArguments(words: Int32Array, at: number): this {
    const { words: own, bytes, loaded } = this.member;
    for (let i = 0; i < own.length; i++) own[i] = words[at + i] as number;
    loaded.relocate?.(bytes);
    return this;
  }
}

/** An array can be changed, so it is remembered as something that equals nothing. */
function remembered(extent: unknown): unknown {
  return typeof extent === 'object' ? Number.NaN : extent;
}

function mix(hash: number, value: number): number {
  return Math.imul(hash ^ value, 0x9e3779b1);
}
