import { FunctionAttribute, FunctionCache } from '@cu/driver';
import type { Kernel, Program } from '../../executor/interface.ts';
import type { Context } from '../contexts/context.ts';
import { architectureOf } from '../contexts/profile.ts';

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
  /** Those that have been set. */
  readonly attributes: Map<number, number>;
  cacheConfig?: number;
}

/** The most threads that a block of this function may have. */
export function maxThreadsOf({ kernel, module }: LoadedFunction): number {
  const limit = module.context.device.profile.attributes.MAX_THREADS_PER_BLOCK;
  return kernel.requiredBlock ? limit : Math.min(limit, kernel.maxThreads ?? limit);
}

/** The most dynamic shared memory that a launch of this function may ask for. */
export function maxDynamicSharedBytesOf({ kernel, module, attributes }: LoadedFunction): number {
  return (
    attributes.get(FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES) ??
    Math.max(0, module.context.device.profile.attributes.MAX_SHARED_MEMORY_PER_BLOCK - kernel.staticSharedBytes)
  );
}

/** The most that `maxDynamicSharedBytesOf` can be raised to. */
export function optInSharedBytesOf({ kernel, module }: LoadedFunction): number {
  return module.context.device.profile.attributes.MAX_SHARED_MEMORY_PER_BLOCK_OPTIN - kernel.staticSharedBytes;
}

/** The sizes that a multiprocessor's shared memory can have. The rest of that memory is its L1 cache. */
const carveoutsKiB = [8, 16, 32, 64, 100, 132, 164, 196, 228];
const percentByCacheConfig: Readonly<Record<number, number>> = {
  [FunctionCache.PREFER_L1]: 0,
  [FunctionCache.PREFER_EQUAL]: 50,
};

/** A multiprocessor's shared memory: what is preferred, but enough for one block. */
function carveoutBytes(fn: LoadedFunction, context: Context, blockBytes: number): number {
  const { profile } = fn.module.context.device;
  const maxBytes = profile.attributes.MAX_SHARED_MEMORY_PER_MULTIPROCESSOR;
  const asked = fn.attributes.get(FunctionAttribute.PREFERRED_SHARED_MEMORY_CARVEOUT) ?? -1;
  const percent = asked >= 0 ? asked : (percentByCacheConfig[fn.cacheConfig || context.cacheConfig] ?? 100);
  const bytes = Math.max(blockBytes, (maxBytes * percent) / 100, architectureOf(profile) === 75 ? 32 << 10 : 0);
  return Math.min(maxBytes, (carveoutsKiB.find((size) => size << 10 >= bytes) ?? Infinity) * 1024);
}

/** How many blocks a multiprocessor holds at once. Nothing allocates registers here, so they set no limit. */
export function blocksPerMultiprocessor(
  fn: LoadedFunction,
  threads: number,
  dynamicSharedBytes: number,
  context = fn.module.context,
): number {
  const { attributes: limits, sharedGranuleBytes } = fn.module.context.device.profile;
  // A limit that has been lowered refuses launches, but is not heeded here.
  const maxBytes = Math.max(
    maxDynamicSharedBytesOf(fn),
    limits.MAX_SHARED_MEMORY_PER_BLOCK - fn.kernel.staticSharedBytes,
  );
  if (threads > limits.MAX_THREADS_PER_BLOCK || dynamicSharedBytes > maxBytes) return 0;
  const sharedBytes = fn.kernel.staticSharedBytes + dynamicSharedBytes + limits.RESERVED_SHARED_MEMORY_PER_BLOCK;
  const fitting = (room: number, need: number, unit: number): number =>
    Math.floor(room / unit / Math.ceil(need / unit));
  return Math.min(
    limits.MAX_BLOCKS_PER_MULTIPROCESSOR,
    fitting(limits.MAX_THREADS_PER_MULTIPROCESSOR, threads, limits.WARP_SIZE),
    fitting(carveoutBytes(fn, context, sharedBytes), sharedBytes, sharedGranuleBytes),
  );
}
