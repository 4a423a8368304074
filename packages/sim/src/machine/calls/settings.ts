import { FunctionAttribute, FunctionCache, Limit } from '@cu/driver';
import { blocksPerMultiprocessor, optInSharedBytesOf } from '../module.ts';
import { refuse } from '../refusal.ts';
import type { Handlers } from './handlers.ts';

/** An H100's limit as a context starts, what a new value is rounded up to, and the most that it may be. */
interface LimitRule {
  readonly initial: number;
  readonly step: number;
  readonly max: number;
}

const unbounded = Number.POSITIVE_INFINITY;

const limitRules: Readonly<Record<number, LimitRule>> = {
  [Limit.STACK_SIZE]: { initial: 1024, step: 16, max: 512 << 10 },
  [Limit.PRINTF_FIFO_SIZE]: { initial: 8650752, step: 256, max: unbounded },
  [Limit.MALLOC_HEAP_SIZE]: { initial: 8 << 20, step: 64 << 10, max: unbounded },
  [Limit.DEV_RUNTIME_PENDING_LAUNCH_COUNT]: { initial: 2048, step: 1, max: unbounded },
  [Limit.MAX_L2_FETCH_GRANULARITY]: { initial: 64, step: 32, max: 128 },
  [Limit.PERSISTING_L2_CACHE_SIZE]: { initial: 0, step: 1, max: 30 << 20 },
};

function ruleOf(limit: number): LimitRule {
  if (limit === Limit.DEV_RUNTIME_SYNC_DEPTH) refuse('UNSUPPORTED_LIMIT', 'From sm_90 on, kernels cannot synchronize.');
  return limitRules[limit] ?? refuse('INVALID_VALUE', 'There is no such limit.');
}

function checkCacheConfig(config: number): void {
  if (config < 0 || config > FunctionCache.PREFER_EQUAL) refuse('INVALID_VALUE', 'There is no such configuration.');
}

/** Limits and preferences. They are kept and answered; only those that decide whether a launch is taken have an effect. */
export const settingCalls = {
  cuCtxGetLimit: (call, limit) => call.current().limits.get(limit) ?? ruleOf(limit).initial,

  cuCtxSetLimit(call, limit, value) {
    const { limits } = call.current();
    const { step, max } = ruleOf(limit);
    if (value > max) refuse('INVALID_VALUE', `That limit can be at most ${max}.`);
    limits.set(limit, Math.ceil(value / step) * step);
  },

  cuCtxGetCacheConfig: (call) => call.current().cacheConfig,

  cuCtxSetCacheConfig(call, config) {
    const context = call.current();
    checkCacheConfig(config);
    context.cacheConfig = config;
  },

  cuFuncSetCacheConfig(call, handle, config) {
    call.function(handle);
    checkCacheConfig(config);
  },

  cuFuncSetAttribute(call, handle, attribute, value) {
    const fn = call.function(handle);
    const ranges: Record<number, [min: number, max: number]> = {
      [FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES]: [0, optInSharedBytesOf(fn)],
      [FunctionAttribute.PREFERRED_SHARED_MEMORY_CARVEOUT]: [-1, 100],
      [FunctionAttribute.NON_PORTABLE_CLUSTER_SIZE_ALLOWED]: [0, 1],
      [FunctionAttribute.CLUSTER_SCHEDULING_POLICY_PREFERENCE]: [0, 2],
    };
    const [min, max] = ranges[attribute] ?? refuse('INVALID_VALUE', 'That attribute cannot be set.');
    if (value < min || value > max) refuse('INVALID_VALUE', `For ${fn.kernel.name}, it must be from ${min} to ${max}.`);
    fn.attributes.set(attribute, value);
  },

  cuOccupancyMaxActiveBlocksPerMultiprocessor(call, handle, threads, sharedBytes) {
    const fn = call.function(handle);
    if (threads <= 0) refuse('INVALID_VALUE', 'A block has at least one thread.');
    return blocksPerMultiprocessor(fn, threads, sharedBytes);
  },

  // With no profiler attached, the driver does nothing either.
  cuProfilerStart: (call) => void call.current(),
  cuProfilerStop: (call) => void call.current(),
} satisfies Partial<Handlers>;
