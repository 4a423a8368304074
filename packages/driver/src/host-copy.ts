// Copies within host memory. `TypedArray.set` is a third slower than memcpy when either side is shared memory, and one
// core cannot keep up with the bus, so large copies are split among libuv's threads.

import { hostAddress, libcFunction } from './native.ts';

type NativeFunction = ReturnType<typeof libcFunction>;

/** Below this, handing work to another thread costs more than it saves. */
const minPartBytes = 256 << 10;
const partCount = 4;
/** koffi allows 256 async calls at once, and the program may want some. */
const maxCallsInFlight = 64;

const hugePageBytes = 2 << 20;
const MADV_HUGEPAGE = 14;
const MADV_POPULATE_WRITE = 23;

let memcpy: NativeFunction | undefined;
let madvise: NativeFunction | undefined;
let callsInFlight = 0;

function nativeCopy(): NativeFunction {
  memcpy ??= libcFunction('void memcpy(void *, const void *, size_t)');
  return memcpy;
}

function onAnotherThread(native: NativeFunction, ...args: unknown[]): Promise<void> {
  return new Promise((resolve) => {
    native.async(...args, () => {
      callsInFlight--;
      resolve();
    });
    callsInFlight++;
  });
}

/** Copies `source` to the start of `destination`. */
export function copyHostSync(destination: Uint8Array, source: Uint8Array): void {
  if (source.length < minPartBytes || destination.length < source.length) destination.set(source);
  else nativeCopy()(destination, source, source.length);
}

/** Copies `source` to the start of `destination`, off this thread if it is large. */
export async function copyHost(destination: Uint8Array, source: Uint8Array): Promise<void> {
  const { length } = source;
  // A resizable buffer could lose its pages under the other thread.
  const mayShrink = [destination, source].some(({ buffer }) => (buffer as { resizable?: boolean }).resizable);
  if (length <= minPartBytes || destination.length < length || mayShrink || callsInFlight >= maxCallsInFlight) {
    return copyHostSync(destination, source);
  }
  const partBytes = Math.max(minPartBytes, Math.ceil(length / partCount));
  const parts: Promise<void>[] = [];
  for (let start = 0; start < length; start += partBytes) {
    const part = source.subarray(start, start + partBytes);
    parts.push(onAnotherThread(nativeCopy(), destination.subarray(start), part, part.length));
  }
  await Promise.all(parts);
}

/**
 * Tells Linux that all of a new array is about to be written, since page faults would otherwise cost more than the
 * copy. With `ahead`, other threads take the faults while this one writes. Neither changes the array's contents.
 */
export function expectWrites(array: ArrayBufferView, { ahead }: { ahead: boolean }): void {
  if (process.platform !== 'linux' || array.byteLength < 2 * hugePageBytes) return;
  madvise ??= libcFunction('int madvise(uintptr_t, size_t, int)');
  const address = hostAddress(array);
  const start = Math.ceil(address / hugePageBytes) * hugePageBytes;
  const end = Math.floor((address + array.byteLength) / hugePageBytes) * hugePageBytes;
  madvise(start, end - start, MADV_HUGEPAGE);
  if (!ahead) return;

  const stepBytes = Math.ceil((end - start) / 16 / hugePageBytes) * hugePageBytes;
  for (let at = start; at < end && callsInFlight < maxCallsInFlight; at += stepBytes) {
    // The closure keeps the array's pages mapped until the call is over.
    onAnotherThread(madvise, at, Math.min(stepBytes, end - at), MADV_POPULATE_WRITE).then(() => array);
  }
}
