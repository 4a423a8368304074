import type { ContextState, StreamState } from '@cu/context/internal';

/** What kernels are sized by. */
export interface Limits {
  readonly multiprocessors: number;
  readonly l2Bytes: number;
  /** The most shared memory that a block can have. */
  readonly sharedBytes: number;
  /** 90 for sm_90. */
  readonly architecture: number;
}

const limits = new WeakMap<ContextState, Limits>();

/** The limits of the device that `stream` is on. */
export function limitsOf({ context }: StreamState): Limits {
  let known = limits.get(context);
  if (!known) {
    const { device } = context.borrowed;
    known = {
      multiprocessors: device.attribute('MULTIPROCESSOR_COUNT'),
      l2Bytes: device.attribute('L2_CACHE_SIZE'),
      sharedBytes: device.attribute('MAX_SHARED_MEMORY_PER_BLOCK_OPTIN'),
      architecture: context.architecture,
    };
    limits.set(context, known);
  }
  return known;
}
