// Copies within host memory. `TypedArray.set` is a third slower than memcpy when either side is shared memory, and one
// core cannot keep up with the bus, so large copies are split among threads.

import { type BufferDType, checkHostLength, cudaError, formatBytes, type HostArray, viewAs } from '@cu/base';
import { hostAddress, hostPageBytes, libc, type NativeFunction } from '../native/koffi.ts';
import { CopyPool } from './copy-pool.ts';

/** Below this, handing work to another thread costs more than it saves. */
const minPartBytes = 256 << 10;
/** A blocking copy of this size is worth starting Workers for. */
const minPoolBytes = 8 << 20;
const partCount = 4;
/** koffi allows 256 async calls at once, and the program may want some. */
const maxCallsInFlight = 64;

/** No host's huge pages are so small that a shorter array is sure to hold one. */
const minHugeBytes = 4 << 20;
const MADV_HUGEPAGE = 14;

let pool: CopyPool | undefined;
let callsInFlight = 0;

/** Copies `source` to the start of `destination`. */
export function copyHostSync(destination: Uint8Array, source: Uint8Array): void {
  if (source.length < minPartBytes || destination.length < source.length) {
    destination.set(source);
    return;
  }
  pool ??= new CopyPool();
  if (source.length >= minPoolBytes) pool.startWorkers();
  pool.copy(hostAddress(destination), hostAddress(source), source.length);
}

/** Copies `source` to the start of `destination`, on libuv's threads if it is large. */
export async function copyHost(destination: Uint8Array, source: Uint8Array): Promise<void> {
  const { length } = source;
  // A resizable buffer could lose its pages under the other thread.
  const mayShrink = [destination, source].some(({ buffer }) => (buffer as { resizable?: boolean }).resizable);
  if (length <= minPartBytes || destination.length < length || mayShrink || callsInFlight >= maxCallsInFlight) {
    return copyHostSync(destination, source);
  }
  const { memcpy } = libc();
  const partBytes = Math.max(minPartBytes, Math.ceil(length / partCount));
  const parts: Promise<void>[] = [];
  for (let start = 0; start < length; start += partBytes) {
    const part = source.subarray(start, start + partBytes);
    parts.push(offThread(memcpy, destination.subarray(start), part, part.length));
  }
  await Promise.all(parts);
}

/** Takes a new array's page faults on another thread. */
export async function touch(array: Uint8Array): Promise<void> {
  if (callsInFlight < maxCallsInFlight) await offThread(libc().memset, array, 0, array.length);
}

function offThread(native: NativeFunction, ...args: unknown[]): Promise<void> {
  return new Promise((resolve) => {
    native.async(...args, () => {
      callsInFlight--;
      resolve();
    });
    callsInFlight++;
  });
}

/** Asks Linux for huge pages behind a new array that is about to be filled: small pages' faults cost more than the copy. */
export function expectWrites(array: ArrayBufferView): void {
  if (array.byteLength < minHugeBytes) return;
  // A huge page takes the place of one page table, which is a page of 8-byte entries.
  const hugePageBytes = hostPageBytes() ** 2 / 8;
  const address = hostAddress(array);
  const start = Math.ceil(address / hugePageBytes) * hugePageBytes;
  const end = Math.floor((address + array.byteLength) / hugePageBytes) * hugePageBytes;
  if (end > start) libc().madvise?.(start, end - start, MADV_HUGEPAGE);
}

/** A new array for a buffer's elements, which are about to be copied to it. */
export function newHostArray<D extends BufferDType>(
  call: string,
  buffer: { length: number; byteLength: number; dtype: D },
): HostArray<D> {
  checkHostLength(call, buffer.length);
  let memory: ArrayBuffer;
  try {
    memory = new ArrayBuffer(buffer.byteLength);
  } catch {
    throw cudaError(
      'CUDA_ERROR_OUT_OF_MEMORY',
      `${call} found no ${formatBytes(buffer.byteLength)} on the host.`,
      'Read subarrays.',
    );
  }
  const array = viewAs(buffer.dtype, memory, 0, buffer.length);
  expectWrites(array);
  return array;
}
