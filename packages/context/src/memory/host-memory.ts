import { cudaError, formatBytes, hasCode } from '@cu/base';
import { type Backend, type DevicePointer, HostRegisterFlag } from '@cu/driver';
import { expectWrites, hostAddress, hostPageBytes } from '@cu/driver/internal';
import type { ContextState } from '../context/context-state.ts';
import { withReclaim } from '../context/out-of-memory.ts';
import type { LedgerEntry } from '../ownership/ledger-entry.ts';
import { collectIfDue } from '../ownership/pacing.ts';
import { type MemoryKind, pinnedMemoryKind, stagingMemoryKind } from './kinds.ts';
import { forgetPinned, rememberPinned } from './pinned-registry.ts';

/** Registered host memory. It is shared memory, so no array over it can outlive its bytes. */
export interface Pinned {
  readonly entry: LedgerEntry;
  readonly memory: SharedArrayBuffer;
  readonly byteOffset: number;
}

const maxAttempts = 8;

/** Memory at addresses that the driver takes for registered, which is kept so that they are not handed out again. */
const quarantined: SharedArrayBuffer[] = [];

/** As `newPages`, after collecting garbage if that is due. */
export function allocatePages(byteLength: number): Float64Array<SharedArrayBuffer> {
  collectIfDue();
  return newPages(byteLength);
}

/** Zeroed host memory that has whole pages to itself, since the driver pins by the page. */
export function newPages(byteLength: number): Float64Array<SharedArrayBuffer> {
  const pageBytes = hostPageBytes();
  const pagesBytes = Math.max(1, Math.ceil(byteLength / pageBytes)) * pageBytes;
  let memory: SharedArrayBuffer;
  try {
    memory = new SharedArrayBuffer(pagesBytes + pageBytes);
  } catch {
    throw cudaError(
      'CUDA_ERROR_OUT_OF_MEMORY',
      `The host has no ${formatBytes(byteLength)} to pin.`,
      'Work in smaller parts.',
    );
  }
  const start = hostAddress(new Uint8Array(memory, 0, 1));
  // Of the widest elements, since a typed array's limit is in elements.
  const pages = new Float64Array(memory, (pageBytes - (start % pageBytes)) % pageBytes, pagesBytes / 8);
  expectWrites(pages);
  return pages;
}

/** Registers new host memory for every context. `first` is the memory to try first, if it has been allocated already. */
export function pin(
  context: ContextState,
  kind: MemoryKind,
  byteLength: number,
  first = allocatePages(byteLength),
): Pinned {
  for (let attempts = 1, pages = first; ; attempts++, pages = allocatePages(byteLength)) {
    context.deferred.releaseBeforeGrowth();
    try {
      return register(context, kind, pages, byteLength);
    } catch (error) {
      forgetPinned(hostAddress(pages));
      // Left by a terminated Worker whose memory nothing kept.
      const isStale = hasCode(error, 'CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED');
      if (!isStale || attempts === maxAttempts) throw error;
      quarantined.push(pages.buffer);
    }
  }
}

/** As `pin`, for the library's own use. The thread gives the memory back when it ends, if not before. */
export function pinInternal(
  context: ContextState,
  byteLength: number,
  first?: Float64Array<SharedArrayBuffer>,
): Pinned {
  const pinned = pin(context, stagingMemoryKind, byteLength, first);
  context.keepInternal(pinned.entry);
  return pinned;
}

/** The address at which kernels find pinned memory. */
export function devicePointerOf({ memory, byteOffset }: Pinned, context: ContextState): DevicePointer {
  return context.within((cu) => cu.cuMemHostGetDevicePointer(new Uint8Array(memory, byteOffset, 1), 0));
}

/** Registers all of the program's own memory for every context. */
export function pinExisting(context: ContextState, memory: SharedArrayBuffer): Pinned {
  const whole = new DataView(memory);
  const address = hostAddress(whole);
  context.deferred.releaseNow(({ handle }) => handle === address);
  context.deferred.releaseBeforeGrowth();
  try {
    return register(context, pinnedMemoryKind, whole, memory.byteLength);
  } catch (error) {
    // If it is registered already, it is being kept for that.
    if (hasCode(error, 'CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED')) {
      throw cudaError(
        error.code,
        "PinnedBuffer.register cannot pin this array's SharedArrayBuffer, which is pinned already.",
        'Use the PinnedBuffer that has it, which is good in every context; send another thread its share().',
      );
    }
    forgetPinned(address);
    throw error;
  }
}

function register(
  context: ContextState,
  kind: MemoryKind,
  host: ArrayBufferView<SharedArrayBuffer>,
  byteLength: number,
): Pinned {
  const { buffer: memory, byteOffset } = host;
  const address = hostAddress(host);
  rememberPinned(address, memory, context);
  const make = (cu: Backend): LedgerEntry => {
    cu.cuMemHostRegister(host, host.byteLength, HostRegisterFlag.PORTABLE | HostRegisterFlag.DEVICEMAP);
    return context.own(kind, address, { byteLength });
  };
  return { entry: withReclaim(context, () => context.withinSlow(make)), memory, byteOffset };
}
