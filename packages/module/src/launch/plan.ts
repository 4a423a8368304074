// A driver call evicts our code and data from the processor's caches, so a launch costs by how much of them it touches.
// A plan gathers in one object what a kernel's launches on one stream have in common.

import { CudaError, hasCode } from '@cu/base';
import { type ContextState, current, profiling, type StreamState, withReclaim } from '@cu/context/internal';
import {
  type Backend,
  type FunctionHandle,
  type LaunchAttribute,
  LaunchAttributeId,
  type StreamHandle,
} from '@cu/driver';
import { internals } from '@cu/driver/internal';
import type { LoadedKernel } from '../load/loaded-kernel.ts';
import { Dimensions, type Geometry } from './geometry.ts';

const notCurrentCodes = [
  'CUDA_ERROR_INVALID_HANDLE',
  'CUDA_ERROR_INVALID_CONTEXT',
  'CUDA_ERROR_CONTEXT_IS_DESTROYED',
] as const;
const refusalCodes = [
  'CUDA_ERROR_INVALID_VALUE',
  'CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES',
  'CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE',
  'CUDA_ERROR_INVALID_CLUSTER_SIZE',
  'CU_INVALID_ARGUMENT',
] as const;

/** Preparing costs about as much as it saves over this many launches. */
const prepareAfter = 16;

/**
 * Graphs can start a kernel early from CUDA 12.3 on. An update in place must then be refused if it changes which kernels do. No
 * reference promises that, and this is the first driver that has been seen to refuse.
 */
const firstEarlyStartDriver = 13000;

/** The launches of one kernel on one stream: all but their arguments. It has the size of the last one. */
export class Plan extends Dimensions {
  readonly stream: StreamState;
  readonly #context: ContextState;
  readonly #cu: Backend;
  readonly #kernel: FunctionHandle;
  readonly #streamHandle: StreamHandle | null;
  readonly #loaded: LoadedKernel;
  readonly #globals: LoadedKernel['globals'];
  /** Whether its launches are programmatic dependent launches. */
  readonly #startsEarly: boolean;
  #launchCount = 0;
  /** The context's clock when the stream was last told of a launch. Until that moves, there is nothing new to tell. */
  #notedAt = -1;
  /** Launches in one native call, and returns whether the driver took it. Its `sizes` can be changed in place. */
  #prepared: { (): boolean; readonly sizes?: Uint32Array } | undefined;
  /** Whether `#prepared` pushes the context around the launch. */
  #preparedPushes = false;

  constructor(call: string, geometry: Geometry, loaded: LoadedKernel, stream: StreamState) {
    super(call, geometry, loaded.capacity);
    this.stream = stream;
    this.#context = loaded.context;
    this.#cu = loaded.context.cu;
    this.#kernel = loaded.handle;
    this.#streamHandle = stream.handle;
    this.#loaded = loaded;
    this.#globals = loaded.globals;
    this.#startsEarly =
      loaded.mayStartEarly && stream.isCapturing && this.#cu.cuDriverGetVersion() >= firstEarlyStartDriver;
    // A capture's streams are new, so each kernel that it records has a plan made there.
    stream.attachToGraph(loaded.code);
    stream.nameInGraph(loaded.name);
    stream.beforeEachLaunch(loaded.orderAfterGlobals);
  }

  /** Checks `geometry`, and makes it the size of the launches from now on. */
  resize(call: string, geometry: Geometry): void {
    const { gridX, gridY, gridZ } = this;
    if (!this.setGridOnly(geometry)) this.set(call, geometry, this.#loaded.capacity);
    else if (gridX === this.gridX && gridY === this.gridY && gridZ === this.gridZ) return;
    const sizes = this.#prepared?.sizes;
    if (!sizes || this.hasAttributes || !this.#storeIn(sizes)) this.#prepared = undefined;
  }

  /** Enqueues the kernel, unless the size is empty. `packed` is the same array every time. A profile shows `byteCount`. */
  launch(packed: Uint8Array, byteCount?: number): void {
    if (this.isEmpty) return;
    const context = this.#context;
    if (this.#globals.length > 0) this.#loaded.orderAfterGlobals(this.stream);
    if (this.#preparedPushes && current.stack.isPushed(context)) this.#prepared = undefined;
    this.stream.beforeWork();
    const { clock } = context;
    if (clock !== this.#notedAt) this.stream.beforeLaunch(this.#loaded.name);
    context.open();
    try {
      if (profiling.profiler) this.#launchProfiled(packed, byteCount);
      else if (!this.#prepared?.()) this.#launchUnprepared(packed);
    } finally {
      context.close();
    }
    if (clock === this.#notedAt) return;
    this.stream.afterLaunch(this.#loaded.name);
    this.#notedAt = clock;
  }

  /** Returns whether they all fit. */
  #storeIn(sizes: Uint32Array): boolean {
    sizes[0] = this.gridX;
    sizes[1] = this.gridY;
    sizes[2] = this.gridZ;
    sizes[3] = this.blockX;
    sizes[4] = this.blockY;
    sizes[5] = this.blockZ;
    sizes[6] = this.sharedBytes;
    return this.gridX + this.gridY + this.gridZ + this.blockX + this.blockY + this.blockZ < 2 ** 32;
  }

  #launchProfiled(packed: Uint8Array, byteCount: number | undefined): void {
    const grid = [this.gridX, this.gridY, this.gridZ] as const;
    const block = [this.blockX, this.blockY, this.blockZ] as const;
    const work = { kind: 'kernel', name: this.#loaded.name, byteCount, grid, block } as const;
    this.stream.perform(work, () => this.#launchUnprepared(packed));
  }

  #launchUnprepared(packed: Uint8Array): void {
    // A stream other than the default one names its context, so a launch there is first tried without a push.
    const needsPush = this.#streamHandle === null && !current.stack.isPushed(this.#context);
    this.#prepared = undefined;
    this.#preparedPushes = false;
    try {
      if (needsPush) this.#pushAndCall(packed);
      else this.#callDriver(packed);
    } catch (error) {
      this.#recover(error, packed);
      return;
    }
    if (++this.#launchCount % prepareAfter === 0) this.#prepare(packed, needsPush);
  }

  #prepare(packed: Uint8Array, needsPush: boolean): void {
    if (this.#loaded.relocate || this.hasAttributes || this.#startsEarly) return;
    const { gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes } = this;
    const context = needsPush ? this.#context.handle : null;
    const sizes = [gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes] as const;
    this.#prepared = this.#cu[internals].prepareLaunch?.(context, this.#kernel, ...sizes, this.#streamHandle, packed);
    this.#preparedPushes = needsPush;
  }

  #callDriver(packed: Uint8Array): void {
    const { gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes } = this;
    const params = this.#loaded.relocate?.(packed) ?? packed;
    if (this.hasAttributes || this.#startsEarly) this.#callWithAttributes(params);
    else
      this.#cu.cuLaunchKernel(
        this.#kernel,
        gridX,
        gridY,
        gridZ,
        blockX,
        blockY,
        blockZ,
        sharedBytes,
        this.#streamHandle,
        params,
      );
  }

  #callWithAttributes(params: Uint8Array): void {
    const attrs: LaunchAttribute[] = [];
    if (this.isCooperative) attrs.push({ id: LaunchAttributeId.COOPERATIVE, value: [1] });
    if (this.cluster) attrs.push({ id: LaunchAttributeId.CLUSTER_DIMENSION, value: this.cluster });
    if (this.#startsEarly) attrs.push({ id: LaunchAttributeId.PROGRAMMATIC_STREAM_SERIALIZATION, value: [1] });
    const { gridX: gridDimX, gridY: gridDimY, gridZ: gridDimZ, sharedBytes: sharedMemBytes } = this;
    const { blockX: blockDimX, blockY: blockDimY, blockZ: blockDimZ } = this;
    const hStream = this.#streamHandle;
    const config = { gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream, attrs };
    this.#cu.cuLaunchKernelEx(config, this.#kernel, params);
  }

  #pushAndCall(packed: Uint8Array): void {
    this.#cu.cuCtxPushCurrent(this.#context.handle);
    try {
      this.#callDriver(packed);
    } finally {
      this.#cu.cuCtxPopCurrent();
    }
  }

  #recover(error: unknown, packed: Uint8Array): void {
    try {
      // A kernel's local memory is allocated at its first launch.
      const failure = hasCode(error, ...notCurrentCodes) ? undefined : error;
      withReclaim(this.#context, () => this.#pushAndCall(packed), { failure });
    } catch (final) {
      throw hasCode(final, ...refusalCodes) ? this.#explain(final) : final;
    }
  }

  /** Says which limit a refused launch broke, which the driver does not. */
  #explain(error: CudaError): CudaError {
    const { name, capacity } = this.#loaded;
    const reasons = this.excesses(this.#context.borrowed.device, capacity);
    const lines = [
      `Cannot launch ${name} in ${this.#context.describe()}.`,
      ...(reasons.length > 0 ? reasons : [error.message]),
    ];
    return new CudaError(error.code, lines.join('\n  '), { cause: error });
  }
}

/**
 * A kernel's plans: one for each stream that it has been launched on, which goes when the stream does. The last one is not kept
 * apart, since each of the library's cached kernels would then hold on to a machine that a test has finished with.
 */
export class PlanCache {
  #plans = new WeakMap<StreamState, Plan>();
  readonly #call: string;
  readonly #loadedIn: (context: ContextState) => LoadedKernel;

  constructor(call: string, loadedIn: (context: ContextState) => LoadedKernel) {
    this.#call = call;
    this.#loadedIn = loadedIn;
  }

  /** The plan for `stream`, with the size `geometry`. The next call for that stream may resize it. */
  get(stream: StreamState, geometry: Geometry): Plan {
    let plan = this.#plans.get(stream);
    if (plan) plan.resize(this.#call, geometry);
    else {
      plan = new Plan(this.#call, geometry, this.#loadedIn(stream.context), stream);
      this.#plans.set(stream, plan);
    }
    return plan;
  }

  clear(): void {
    this.#plans = new WeakMap();
  }
}
