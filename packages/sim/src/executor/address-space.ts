// Global memory ends at 2^48. Each other space has a window of 4 GiB above that, so the high word of a generic address
// names its space and the low word is the address within that space. Constant memory is global memory.

/** The high word of generic addresses in each window. */
export const WINDOWS = { shared: 0x10001, local: 0x10002, param: 0x10003, code: 0x10004 } as const;

/** The most local memory that a thread may have, as on every GPU that CUDA 12 supports. */
export const MAX_LOCAL_BYTES = 512 << 10;

/** The first multiple of `align` that is not below `offset`. */
export function alignUp(offset: number, align: number): number {
  return Math.ceil(offset / align) * align;
}

/**
 * Where a swizzle puts a byte of shared memory: it permutes the 16-byte chunks of each `width` bytes, by the number of
 * their 128-byte line less `firstLine`. A width of 16 is no swizzle.
 */
export function swizzled(address: number, width: number, firstLine = 0): number {
  return address ^ ((((address >> 7) - firstLine) << 4) & (width - 1));
}

/** The spaces that an address of a special unit or a system call can be in. */
export type PointerSpace = 'global' | 'shared' | 'generic';

/** The address or the handle with these words. */
export function numberOf(lo: number, hi: number): number {
  return (hi >>> 0) * 2 ** 32 + (lo >>> 0);
}
