import { Limit } from '@cu/driver';
import { alignUp, MAX_LOCAL_BYTES } from '../../executor/address-space.ts';
import { refuse } from '../common/refusal.ts';
import type { Context } from './context.ts';

/** A limit of an sm_90 card: what it is as a context starts, and how a new value is raised, rounded up or refused. */
interface LimitRule {
  readonly initial: number;
  readonly min?: number;
  readonly step?: number;
  readonly max?: number;
}

const limitRules: Readonly<Record<number, LimitRule>> = {
  [Limit.STACK_SIZE]: { initial: 1024, step: 16, max: MAX_LOCAL_BYTES },
  [Limit.PRINTF_FIFO_SIZE]: { initial: 8650752, min: 512 << 10, step: 256 },
  [Limit.MALLOC_HEAP_SIZE]: { initial: 8 << 20, min: 4 << 20, step: 64 << 10 },
  [Limit.DEV_RUNTIME_PENDING_LAUNCH_COUNT]: { initial: 2048, min: 32 },
  [Limit.MAX_L2_FETCH_GRANULARITY]: { initial: 64, max: 128 },
  [Limit.PERSISTING_L2_CACHE_SIZE]: { initial: 0, max: 30 << 20 },
};

function ruleOf(limit: number): LimitRule {
  if (limit === Limit.DEV_RUNTIME_SYNC_DEPTH) refuse('UNSUPPORTED_LIMIT', 'From sm_90 on, kernels cannot synchronize.');
  return limitRules[limit] ?? refuse('INVALID_VALUE', 'There is no such limit.');
}

/** The value of a `CUlimit`. */
export function limitOf({ limits }: Context, limit: number): number {
  return limits.get(limit) ?? ruleOf(limit).initial;
}

/** The size of a buffer that a kernel is about to use, after which that limit cannot be set. */
export function fixLimit(context: Context, limit: number): number {
  context.fixedLimits.add(limit);
  return limitOf(context, limit);
}

/** Sets a `CUlimit`, rounded as the driver rounds it. */
export function setLimit(context: Context, limit: number, value: number): void {
  const { min = 0, step = 1, max = value } = ruleOf(limit);
  if (value > max) refuse('INVALID_VALUE', `That limit can be at most ${max}.`);
  if (context.fixedLimits.has(limit)) refuse('INVALID_VALUE', 'Set that limit before the first kernel that uses it.');
  const round = (asked: number): number => alignUp(Math.max(min, asked), step);
  // The driver rounds a stack's size only as it makes a new stack.
  const keepsStack = limit === Limit.STACK_SIZE && round(value) === round(limitOf(context, limit));
  context.limits.set(limit, keepsStack ? value : round(value));
}
