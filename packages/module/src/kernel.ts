import type { ContextOptions, DeviceBuffer, StreamOptions } from '@cu/context';
import {
  borrow,
  type ContextState,
  canAccess,
  checkOptions,
  chosenTimeline,
  currentContext,
  invalid,
  isPushed,
  namedTimeline,
  scopedTimeline,
  shareOf,
  spanKey,
  type Timeline,
} from '@cu/context/internal';
import { CudaError, FunctionAttribute, type StreamHandle } from '@cu/driver';
import { cudaError, hasCode } from '@cu/driver/internal';
import type { KernelSignature } from '@cu/ptx';
import { ArgumentPacker, type KernelArgument, spanOf } from './arguments.ts';
import { Dimensions, type Geometry } from './geometry.ts';
import { type Loaded, loadKernel } from './loaded-kernel.ts';
import type { Module } from './module.ts';

/** The size of a launch, and where it runs. */
export type LaunchOptions = Geometry &
  StreamOptions &
  ContextOptions & {
    /** The size of the kernel's `extern __shared__` array. */
    readonly sharedBytes?: number;
  };

const notCurrentCodes = [
  'CUDA_ERROR_INVALID_HANDLE',
  'CUDA_ERROR_INVALID_CONTEXT',
  'CUDA_ERROR_CONTEXT_IS_DESTROYED',
] as const;

const optionNames = ['grid', 'block', 'threads', 'stream', 'sharedBytes', 'context'];

/** A quick test that `checkOptions` would have nothing to say. */
function looksRight(options: LaunchOptions): boolean {
  let sizeCount = 0;
  for (const key in options) {
    if (key === 'grid' || key === 'block' || key === 'threads') sizeCount++;
    else if (key !== 'stream' && key !== 'sharedBytes' && key !== 'context') return false;
  }
  return sizeCount > 0;
}

/** A kernel of a `Module`. Like its module, it belongs to no context. */
export class Kernel {
  readonly name: string;
  readonly module: Module;
  readonly #signature: KernelSignature;
  readonly #call: string;
  readonly #arguments: ArgumentPacker;
  readonly #dimensions = new Dimensions();
  readonly #loaded = new WeakMap<ContextState, Loaded>();
  #last: Loaded | undefined;

  /** Not for users: see `module.kernel`. */
  constructor(module: Module, signature: KernelSignature) {
    this.name = signature.name;
    this.module = module;
    this.#signature = signature;
    this.#call = `${signature.name}.launch`;
    this.#arguments = new ArgumentPacker(signature);
  }

  /**
   * Checks the arguments against the kernel's parameters, and enqueues it. It runs in its stream's context, else in that
   * of its buffers, else in the current one. The first launch in a context loads the module, which can block.
   */
  launch(options: LaunchOptions, ...args: KernelArgument[]): void {
    const call = this.#call;
    shareOf(this.module);
    if (!looksRight(options)) checkOptions(call, options ?? null, optionNames);
    const { sharedBytes = 0 } = options;
    if (sharedBytes >>> 0 !== sharedBytes) throw invalid(call, 'a whole number for "sharedBytes"', sharedBytes);
    this.#arguments.pack(args);

    const timeline = namedTimeline(call, options) ?? scopedTimeline() ?? this.#timelineOfBuffers(args);
    const { context } = timeline;
    for (let index = 0; index < args.length; index++) {
      const span = spanOf(args[index]);
      if (span && !span.isReadyOn(timeline)) this.#makeReady(index, args[index] as DeviceBuffer, timeline);
    }
    const loaded = this.#last?.context === context ? this.#last : this.#loadIn(context);
    if (!this.#dimensions.set(call, options, loaded.maxThreads)) return;

    timeline.beforeWork();
    context.open();
    try {
      this.#launchOn(timeline.handle, loaded, sharedBytes);
    } catch (error) {
      throw this.#explain(error, loaded, sharedBytes);
    } finally {
      context.close();
    }
  }

  #launchOn(stream: StreamHandle | null, loaded: Loaded, sharedBytes: number): void {
    const { context } = loaded;
    // A stream says which context it means, and the driver refuses a function of any but that one. So a launch is
    // worth trying with the stack as it is.
    if (stream !== null || isPushed(context)) {
      try {
        this.#callDriver(stream, loaded, sharedBytes);
        return;
      } catch (error) {
        if (!hasCode(error, ...notCurrentCodes)) throw error;
      }
    }
    context.cu.cuCtxPushCurrent(context.handle);
    try {
      this.#callDriver(stream, loaded, sharedBytes);
    } finally {
      context.cu.cuCtxPopCurrent();
    }
  }

  #callDriver(stream: StreamHandle | null, { context: { cu }, handle, relocate }: Loaded, sharedBytes: number): void {
    const { gridX, gridY, gridZ, blockX, blockY, blockZ } = this.#dimensions;
    const params = relocate ? relocate(this.#arguments.bytes) : this.#arguments.bytes;
    cu.cuLaunchKernel(handle, gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes, stream, params);
  }

  #timelineOfBuffers(args: readonly unknown[]): Timeline {
    let context: ContextState | undefined;
    for (let index = 0; index < args.length; index++) {
      const owner = spanOf(args[index])?.allocation.context;
      context ??= owner;
      if (owner && owner !== context) return contextForMix(args).defaultTimeline;
    }
    return context?.defaultTimeline ?? chosenTimeline(this.#call, undefined);
  }

  #makeReady(index: number, buffer: DeviceBuffer, timeline: Timeline): void {
    let owner: ContextState;
    try {
      owner = shareOf(buffer).context;
    } catch (error) {
      throw cudaError('CU_DISPOSED', this.#arguments.refusal(index), (error as Error).message);
    }
    if (!canAccess(timeline.context, owner)) throw this.#wrongContext(index, owner, timeline.context);
    buffer[spanKey].makeReadyOn(timeline);
  }

  #loadIn(context: ContextState): Loaded {
    const loaded = this.#loaded.get(context) ?? loadKernel(shareOf(this.module), this.#signature, context);
    this.#loaded.set(context, loaded);
    this.#last = loaded;
    return loaded;
  }

  #wrongContext(index: number, owner: ContextState, context: ContextState): CudaError {
    const remedy =
      owner.machine !== context.machine
        ? 'They are on different backends: move the data through the host.'
        : `Copy it with buffer.copyTo()${owner.row.device === context.row.device ? '' : ', or call context.enablePeerAccess()'}.`;
    return cudaError(
      'CU_WRONG_CONTEXT',
      this.#arguments.refusal(index),
      `The buffer belongs to ${owner.describe()}; the launch is in ${context.describe()}.`,
      remedy,
    );
  }

  /** Says which limit a refused launch broke, which the driver does not. */
  #explain(error: unknown, { context, handle, maxThreads }: Loaded, sharedBytes: number): unknown {
    if (!hasCode(error, 'CUDA_ERROR_INVALID_VALUE', 'CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES', 'CU_INVALID_ARGUMENT'))
      return error;
    const reasons = this.#dimensions.excesses(borrow(context).device, maxThreads);
    const maxSharedBytes = context.cu.cuFuncGetAttribute(FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES, handle);
    if (sharedBytes > maxSharedBytes)
      reasons.push(`sharedBytes is ${sharedBytes}, and this kernel can have ${maxSharedBytes}.`);
    const lines = [
      `Cannot launch ${this.name} in ${context.describe()}.`,
      ...(reasons.length > 0 ? reasons : [error.message]),
    ];
    return new CudaError(error.code, lines.join('\n  '), { cause: error });
  }
}

/** Of the contexts of a launch's buffers, one that can reach them all; the current one if it can. Else the first. */
function contextForMix(args: readonly unknown[]): ContextState {
  const contexts = args.flatMap((arg) => spanOf(arg)?.allocation.context ?? []);
  const able = contexts.filter((context) => context.isLive && contexts.every((owner) => canAccess(context, owner)));
  const current = able.length > 0 ? currentContext() : undefined;
  return able.find((context) => current?.is(context)) ?? able[0] ?? (contexts[0] as ContextState);
}
