import { borrow, type ContextState } from '@cu/context/internal';
import type { Place } from '../core/place.ts';

/** What kernels are sized by. */
export interface Limits {
  readonly multiprocessors: number;
  readonly l2Bytes: number;
  /** 90 for sm_90. */
  readonly architecture: number;
}

const limits = new WeakMap<ContextState, Limits>();

/** The limits of the device that `place` is on. */
export function limitsOf({ context }: Place): Limits {
  let known = limits.get(context);
  if (!known) {
    const { device } = borrow(context);
    known = {
      multiprocessors: device.attribute('MULTIPROCESSOR_COUNT'),
      l2Bytes: device.attribute('L2_CACHE_SIZE'),
      architecture: 10 * device.attribute('COMPUTE_CAPABILITY_MAJOR') + device.attribute('COMPUTE_CAPABILITY_MINOR'),
    };
    limits.set(context, known);
  }
  return known;
}
