import { borrow, type ContextState } from '@cu/context/internal';
import type { Place } from '../core/place.ts';

/** What kernels are sized by. */
export interface Limits {
  readonly multiprocessors: number;
  readonly threadsPerMultiprocessor: number;
  /** The most that a block can have, as a launch's `sharedBytes`. */
  readonly sharedBytes: number;
  readonly sharedBytesPerMultiprocessor: number;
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
      threadsPerMultiprocessor: device.attribute('MAX_THREADS_PER_MULTIPROCESSOR'),
      sharedBytes: device.attribute('MAX_SHARED_MEMORY_PER_BLOCK_OPTIN'),
      sharedBytesPerMultiprocessor: device.attribute('MAX_SHARED_MEMORY_PER_MULTIPROCESSOR'),
      l2Bytes: device.attribute('L2_CACHE_SIZE'),
      architecture: 10 * device.attribute('COMPUTE_CAPABILITY_MAJOR') + device.attribute('COMPUTE_CAPABILITY_MINOR'),
    };
    limits.set(context, known);
  }
  return known;
}
