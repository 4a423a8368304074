import type { ContextOptions, DeviceBuffer, StreamOptions } from '@cu/context';
import {
  borrow,
  type ContextState,
  canAccess,
  checkOptions,
  chosenTimeline,
  currentContext,
  holdKey,
  invalid,
  isHolder,
  namedTimeline,
  offsetKey,
  scopedTimeline,
  shareOf,
  type Timeline,
} from '@cu/context/internal';
import { CudaError, FunctionAttribute, type FunctionHandle, type ModuleHandle } from '@cu/driver';
import { cudaError, hasCode } from '@cu/driver/internal';
import type { KernelSignature } from '@cu/ptx';
import { ArgumentPacker, type KernelArgument } from './arguments.ts';
import { Dimensions, type Geometry } from './geometry.ts';
import type { Module } from './module.ts';

/** The size of a launch, and where it runs. */
export type LaunchOptions = Geometry &
  StreamOptions &
  ContextOptions & {
    /** The size of the kernel's `extern __shared__` array. */
    readonly sharedBytes?: number;
  };

/** The kernel in one context. */
interface Loaded {
  readonly context: ContextState;
  readonly handle: FunctionHandle;
  readonly maxThreads: number;
}

const optionNames = ['grid', 'block', 'threads', 'stream', 'sharedBytes', 'context'];

const isBuffer = (value: unknown): value is DeviceBuffer =>
  typeof value === 'object' && isHolder<DeviceBuffer>(value, 'DeviceBuffer');
const contextOf = (buffer: DeviceBuffer): ContextState => buffer[holdKey].share.context;

/** A kernel of a `Module`. Like its module, it belongs to no context. */
export class Kernel {
  readonly name: string;
  readonly module: Module;
  readonly #call: string;
  readonly #arguments: ArgumentPacker;
  readonly #dimensions = new Dimensions();
  readonly #loaded = new WeakMap<ContextState, Loaded>();
  #last: Loaded | undefined;

  /** Not for users: see `module.kernel`. */
  constructor(module: Module, signature: KernelSignature) {
    this.name = signature.name;
    this.module = module;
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
    checkOptions(call, options ?? null, optionNames);
    const { sharedBytes = 0 } = options;
    if (sharedBytes >>> 0 !== sharedBytes) throw invalid(call, 'a whole number for "sharedBytes"', sharedBytes);
    this.#arguments.pack(args);

    const timeline = namedTimeline(call, options) ?? scopedTimeline() ?? this.#timelineOfBuffers(args);
    const { context } = timeline;
    for (let index = 0; index < args.length; index++) {
      const arg = args[index];
      if (isBuffer(arg) && !canAccess(context, contextOf(arg)))
        throw this.#wrongContext(index, contextOf(arg), context);
    }
    const loaded = this.#last?.context === context ? this.#last : this.#loadIn(context);
    if (!this.#dimensions.set(call, options, loaded.maxThreads)) return;

    for (let index = 0; index < args.length; index++) {
      const arg = args[index];
      if (isBuffer(arg)) arg[holdKey].share.beforeLaunch(timeline, arg[offsetKey], arg[offsetKey] + arg.byteLength);
    }
    this.#enqueue(loaded, timeline, sharedBytes);
  }

  #enqueue(loaded: Loaded, timeline: Timeline, sharedBytes: number): void {
    const { context, handle: stream } = timeline;
    const { gridX, gridY, gridZ, blockX, blockY, blockZ } = this.#dimensions;
    const params = this.#arguments.bytes;
    timeline.beforeWork();
    // A stream says which context it means; only the default one needs its context to be current.
    if (stream === null) context.enter();
    else context.open();
    try {
      context.cu.cuLaunchKernel(
        loaded.handle,
        gridX,
        gridY,
        gridZ,
        blockX,
        blockY,
        blockZ,
        sharedBytes,
        stream,
        params,
      );
    } catch (error) {
      throw this.#explain(error, loaded, sharedBytes);
    } finally {
      if (stream === null) context.leave();
      else context.close();
    }
  }

  #timelineOfBuffers(args: readonly unknown[]): Timeline {
    let context: ContextState | undefined;
    for (let index = 0; index < args.length; index++) {
      const arg = args[index];
      if (!isBuffer(arg)) continue;
      context ??= contextOf(arg);
      if (contextOf(arg) !== context) return contextForMix(args.filter(isBuffer).map(contextOf)).defaultTimeline;
    }
    return context?.defaultTimeline ?? chosenTimeline(this.#call, undefined);
  }

  #loadIn(context: ContextState): Loaded {
    let loaded = this.#loaded.get(context);
    if (!loaded) {
      const module = shareOf(this.module).loadedIn(context).handle as ModuleHandle;
      loaded = context.within((cu) => {
        const handle = cu.cuModuleGetFunction(module, this.name);
        return { context, handle, maxThreads: cu.cuFuncGetAttribute(FunctionAttribute.MAX_THREADS_PER_BLOCK, handle) };
      });
      this.#loaded.set(context, loaded);
    }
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
      `${this.name} cannot use ${this.#arguments.nameOf(index)}.`,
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
function contextForMix(contexts: readonly ContextState[]): ContextState {
  const able = contexts.filter((context) => contexts.every((owner) => canAccess(context, owner)));
  const current = able.length > 0 ? currentContext() : undefined;
  return able.find((context) => current?.is(context)) ?? able[0] ?? (contexts[0] as ContextState);
}
