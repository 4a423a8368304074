import { FunctionAttribute, FunctionCache } from '@cu/driver';
import { refuse } from '../common/refusal.ts';
import { limitOf, setLimit } from '../contexts/limits.ts';
import { blocksPerMultiprocessor, optInSharedBytesOf } from '../modules/module.ts';
import type { Handlers } from './handlers.ts';

function checkCacheConfig(config: number): void {
  if (config < 0 || config > FunctionCache.PREFER_EQUAL) refuse('INVALID_VALUE', 'There is no such configuration.');
}

/** Limits and preferences. Those that only tune a GPU's speed are kept and answered, and have no effect. */
export const settingCalls = {
  cuCtxGetLimit: (call, limit) => limitOf(call.current(), limit),

  cuCtxSetLimit: (call, limit, value) => setLimit(call.current(), limit, value),

  cuCtxGetCacheConfig: (call) => call.current().cacheConfig,

  cuCtxSetCacheConfig(call, config) {
    const context = call.current();
    checkCacheConfig(config);
    context.cacheConfig = config;
  },

  cuFuncSetCacheConfig(call, handle, config) {
    call.requireInit();
    const fn = call.function(handle);
    checkCacheConfig(config);
    fn.cacheConfig = config;
  },

  cuFuncSetAttribute(call, handle, attribute, value) {
    call.requireInit();
    const fn = call.function(handle);
    const ranges: Record<number, [min: number, max: number]> = {
      [FunctionAttribute.MAX_DYNAMIC_SHARED_SIZE_BYTES]: [0, optInSharedBytesOf(fn)],
      [FunctionAttribute.PREFERRED_SHARED_MEMORY_CARVEOUT]: [-1, 100],
      [FunctionAttribute.NON_PORTABLE_CLUSTER_SIZE_ALLOWED]: [-(2 ** 31), 2 ** 31],
      [FunctionAttribute.CLUSTER_SCHEDULING_POLICY_PREFERENCE]: [0, 2],
    };
    const [min, max] = ranges[attribute] ?? refuse('INVALID_VALUE', 'That attribute cannot be set here.');
    if (value < min || value > max) refuse('INVALID_VALUE', `For ${fn.kernel.name}, it must be from ${min} to ${max}.`);
    const isSwitch = attribute === FunctionAttribute.NON_PORTABLE_CLUSTER_SIZE_ALLOWED;
    fn.attributes.set(attribute, isSwitch ? Number(value !== 0) : value);
  },

  cuOccupancyMaxActiveBlocksPerMultiprocessor(call, handle, threads, sharedBytes) {
    const context = call.current();
    const fn = call.function(handle);
    if (threads <= 0) refuse('INVALID_VALUE', 'A block has at least one thread.');
    return blocksPerMultiprocessor(fn, threads, sharedBytes, context);
  },

  // With no profiler attached, the driver does nothing either.
  cuProfilerStart: (call) => void call.current(),
  cuProfilerStop: (call) => void call.current(),
} satisfies Partial<Handlers>;
