// Each driver call leaves the processor's caches cold, so what a launch costs us is how much code and data it touches.
// Most launches of a kernel have the size and stream of the one before, and reuse its plan.

import { CudaError, hasCode } from '@cu/base';
import {
  borrow,
  type ContextState,
  type Hold,
  holdKey,
  isPushed,
  retryAfterReclaim,
  type Timeline,
  thread,
  withReclaim,
} from '@cu/context/internal';
import {
  type Backend,
  type FunctionHandle,
  type LaunchAttribute,
  LaunchAttributeId,
  type StreamHandle,
} from '@cu/driver';
import { internals } from '@cu/driver/internal';
import { Dimensions } from './geometry.ts';
import type { LaunchOptions } from './kernel.ts';
import type { Loaded } from './loaded-kernel.ts';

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

/** The stream of the innermost `stream.run`, whatever has been pushed since. */
function streamOfScope(): Timeline | undefined {
  return thread.hasRunAStream ? thread.scopes.getStore()?.timeline : undefined;
}

/** All that there is to a launch but its arguments. */
export class Plan extends Dimensions {
  readonly timeline: Timeline;
  /** Whether the buffers among the arguments chose its stream, so that it holds only for launches that have some. */
  readonly needsBuffers: boolean;
  readonly #context: ContextState;
  readonly #cu: Backend;
  readonly #kernel: FunctionHandle;
  readonly #stream: StreamHandle | null;
  readonly #loaded: Loaded;
  readonly #globals: Loaded['globals'];
  #launchCount = 0;
  #repeat: (() => boolean) | undefined;

  // What it was made from. A `Stream` is known by its hold, which does not keep it from being collected.
  readonly #grid: unknown;
  readonly #block: unknown;
  readonly #threads: unknown;
  readonly #streamHold: Hold | undefined;
  readonly #scopedTimeline: Timeline | undefined;

  constructor(call: string, options: LaunchOptions, loaded: Loaded, timeline: Timeline) {
    super(call, options, loaded.capacity);
    this.timeline = timeline;
    this.#context = loaded.context;
    this.#cu = loaded.context.cu;
    this.#kernel = loaded.handle;
    this.#stream = timeline.handle;
    this.#loaded = loaded;
    this.#globals = loaded.globals;

    this.#grid = options.grid;
    this.#block = options.block;
    this.#threads = options.threads;
    this.#streamHold = options.stream?.[holdKey];
    this.#scopedTimeline = options.stream ? undefined : streamOfScope();
    this.needsBuffers = timeline.handle === null;
    // A capture's timelines are new, so each kernel that it records has a plan made there.
    timeline.capture?.holdings.addCode(loaded.code, loaded.globals);
  }

  /** Whether a later launch could use it. An array can be changed, and a push can end a `stream.run`'s say. */
  static canBeReused({ grid, block, threads, context, stream, cooperative, cluster }: LaunchOptions): boolean {
    if (cooperative || cluster !== undefined) return false;
    if (typeof grid === 'object' || typeof block === 'object' || typeof threads === 'object') return false;
    if (stream !== undefined) return true;
    return context === undefined && (thread.pushes.length === 0 || !streamOfScope());
  }

  /** Whether these options, given now, mean this plan. */
  fits(options: LaunchOptions): boolean {
    for (const key in options) {
      if (key !== 'grid' && key !== 'block' && key !== 'stream' && key !== 'threads' && key !== 'sharedBytes')
        return false;
    }
    const { grid, block, threads, stream, sharedBytes = 0 } = options;
    if (grid !== this.#grid || block !== this.#block || threads !== this.#threads || sharedBytes !== this.sharedBytes)
      return false;
    const hold = this.#streamHold;
    if (hold) return stream?.[holdKey] === hold && hold.ended === undefined;
    const scoped = this.#scopedTimeline;
    if (stream !== undefined || streamOfScope() !== scoped) return false;
    return scoped === undefined || (thread.pushes.length === 0 && scoped.isOpen);
  }

  /** Enqueues the kernel. `packed` is the same array every time. */
  launch(packed: Uint8Array): void {
    const context = this.#context;
    if (this.#globals.length > 0) this.#orderAfterGlobals();
    this.timeline.beforeWork();
    context.open();
    try {
      if (!this.#repeat?.()) this.#launchPlainly(packed);
    } finally {
      context.close();
    }
  }

  #launchPlainly(packed: Uint8Array): void {
    // A stream says which context it means, and the driver refuses a function of any but that one. So a launch is
    // worth trying with the stack as it is.
    const needsPush = this.#stream === null && !isPushed(this.#context);
    this.#repeat = undefined;
    try {
      if (needsPush) this.#pushAndCall(packed);
      else this.#callDriver(packed);
    } catch (error) {
      this.#recover(error, packed);
      return;
    }
    if (++this.#launchCount % prepareAfter !== 0 || this.#loaded.relocate) return;
    this.#repeat = this.#cu[internals].prepareLaunch?.(
      needsPush ? this.#context.handle : null,
      ...this.#driverArguments(packed),
    );
  }

  #orderAfterGlobals(): void {
    for (const { span } of this.#globals) if (!span.isReadyOn(this.timeline)) span.makeReadyOn(this.timeline);
  }

  #driverArguments(packed: Uint8Array): Parameters<Backend['cuLaunchKernel']> {
    const { gridX, gridY, gridZ, blockX, blockY, blockZ } = this;
    const params = this.#loaded.relocate?.(packed) ?? packed;
    return [this.#kernel, gridX, gridY, gridZ, blockX, blockY, blockZ, this.sharedBytes, this.#stream, params];
  }

  #callDriver(packed: Uint8Array): void {
    if (this.isCooperative || this.cluster) this.#callWithAttributes(packed);
    else this.#cu.cuLaunchKernel(...this.#driverArguments(packed));
  }

  #callWithAttributes(packed: Uint8Array): void {
    const [kernel, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream, params] =
      this.#driverArguments(packed);
    const attrs: LaunchAttribute[] = [];
    if (this.isCooperative) attrs.push({ id: LaunchAttributeId.COOPERATIVE, value: [1] });
    if (this.cluster) attrs.push({ id: LaunchAttributeId.CLUSTER_DIMENSION, value: this.cluster });
    const config = { gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY, blockDimZ, sharedMemBytes, hStream, attrs };
    this.#cu.cuLaunchKernelEx(config, kernel, params);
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
      const again = (): void => this.#pushAndCall(packed);
      // A kernel's local memory is allocated at its first launch.
      if (hasCode(error, ...notCurrentCodes)) withReclaim(this.#context, again);
      else retryAfterReclaim(this.#context, error, again);
    } catch (final) {
      throw hasCode(final, ...refusalCodes) ? this.#explain(final) : final;
    }
  }

  /** Says which limit a refused launch broke, which the driver does not. */
  #explain(error: CudaError): CudaError {
    const { name, capacity } = this.#loaded;
    const reasons = this.excesses(borrow(this.#context).device, capacity);
    const lines = [
      `Cannot launch ${name} in ${this.#context.describe()}.`,
      ...(reasons.length > 0 ? reasons : [error.message]),
    ];
    return new CudaError(error.code, lines.join('\n  '), { cause: error });
  }
}
