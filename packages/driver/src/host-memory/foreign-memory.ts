// Host memory that V8 does not own. A buffer over it must be detached before the memory is freed.

import { koffi, libc } from '../native/koffi.ts';

/** V8 aborts the process when it is asked for a larger buffer over foreign memory. */
export const maxForeignBytes = 2 ** 32;

/** Zeroed memory that lasts until `freeForeign`, whichever threads end. Its address is 0 if the host has none. */
export function allocateForeign(byteLength: number): number {
  return Number(libc().calloc(byteLength, 1));
}

/** Frees memory from `allocateForeign`. */
export function freeForeign(address: number): void {
  libc().free(address);
}

/** A buffer over the memory at `address`, of 1 to `maxForeignBytes` bytes. */
export function foreignBuffer(address: number, byteLength: number): ArrayBuffer {
  return koffi().view(BigInt(address), byteLength);
}

/**
 * Empties a buffer from `foreignBuffer` and every array over it, and says whether its memory is now out of
 * JavaScript's reach. It is not if the buffer was already empty: whoever detached it may have moved the bytes to another.
 */
export function detach(buffer: ArrayBuffer): boolean {
  if (buffer.byteLength === 0) return false;
  // structuredClone copies such a buffer, and Node 20 has no `transfer`. A byte stream takes over what it is given.
  new ReadableStream({ type: 'bytes', start: (controller) => controller.enqueue(new Uint8Array(buffer, 0, 1)) });
  return buffer.byteLength === 0;
}
