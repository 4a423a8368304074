import type { Kernel, Program } from '../executor/interface.ts';
import type { Context } from './context.ts';

/** A `CUmodule`. */
export interface Module {
  readonly handle: number;
  readonly context: Context;
  /** Absent once it has ended. */
  program: Program | undefined;
  /** The architecture that its PTX was written for. */
  readonly target: number;
  readonly constBytes: number;
  /** Those that have been asked for, by name. */
  readonly functions: Map<string, LoadedFunction>;
}

/** A `CUfunction`. */
export interface LoadedFunction {
  readonly handle: number;
  readonly module: Module;
  readonly kernel: Kernel;
}

/** The most threads that a block of this function may have. */
export function maxThreadsOf({ kernel, module }: LoadedFunction): number {
  const limit = module.context.device.profile.attributes.MAX_THREADS_PER_BLOCK;
  return kernel.requiredBlock ? limit : Math.min(limit, kernel.maxThreads ?? limit);
}

/** The most dynamic shared memory that a launch of this function may ask for. */
export function maxDynamicSharedBytesOf({ kernel, module }: LoadedFunction): number {
  return Math.max(0, module.context.device.profile.attributes.MAX_SHARED_MEMORY_PER_BLOCK - kernel.staticSharedBytes);
}
