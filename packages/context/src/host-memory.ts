import { cudaError, formatBytes, hasCode } from '@cu/base';
import { type Backend, HostRegisterFlag } from '@cu/driver';
import { expectWrites, hostAddress, hostPageBytes } from '@cu/driver/internal';
import { synchronizeAll } from './all-streams.ts';
import type { ContextState } from './context-state.ts';
import { keepRegistered, letGo } from './keeper.ts';
import { withReclaim } from './out-of-memory.ts';
import { collectIfDue } from './pacing.ts';
import { tidy, tidyBeforeGrowth } from './retirement.ts';
import type { Row } from './row.ts';

/** Registered host memory. It is shared memory, so no array over it can outlive its bytes. */
export interface Pinned {
  readonly row: Row;
  readonly memory: SharedArrayBuffer;
  readonly byteOffset: number;
}

const maxAttempts = 8;

/** Memory at addresses that the driver takes for registered, which is kept so that they are not handed out again. */
const plugs: SharedArrayBuffer[] = [];

/** Zeroed host memory that has whole pages to itself, since the driver pins by the page. */
export function allocatePages(byteLength: number): Float64Array<SharedArrayBuffer> {
  collectIfDue();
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
  kind: 'pinnedMemory' | 'stagingMemory',
  byteLength: number,
  first = allocatePages(byteLength),
): Pinned {
  for (let attempts = 1, pages = first; ; attempts++, pages = allocatePages(byteLength)) {
    tidyBeforeGrowth(context);
    try {
      return register(context, kind, pages, byteLength);
    } catch (error) {
      letGo(hostAddress(pages));
      // Left by a terminated Worker whose memory nothing kept.
      const isStale = hasCode(error, 'CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED');
      if (!isStale || attempts === maxAttempts) throw error;
      plugs.push(pages.buffer);
    }
  }
}

/** Registers all of the program's own memory for every context. */
export function pinExisting(context: ContextState, memory: SharedArrayBuffer): Pinned {
  const whole = new DataView(memory);
  const address = hostAddress(whole);
  if (context.rows('retiredHostMemory').some(({ handle }) => handle === address)) {
    synchronizeAll(context);
    tidy(context);
  }
  tidyBeforeGrowth(context);
  try {
    return register(context, 'pinnedMemory', whole, memory.byteLength);
  } catch (error) {
    // If it is registered already, it is being kept for that.
    if (hasCode(error, 'CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED')) {
      throw cudaError(
        error.code,
        "PinnedBuffer.register cannot pin this array's SharedArrayBuffer, which is pinned already.",
        'Use the PinnedBuffer that has it, which is good in every context; send another thread its share().',
      );
    }
    letGo(address);
    throw error;
  }
}

function register(
  context: ContextState,
  kind: 'pinnedMemory' | 'stagingMemory',
  host: ArrayBufferView<SharedArrayBuffer>,
  size: number,
): Pinned {
  const { buffer: memory, byteOffset } = host;
  const address = hostAddress(host);
  keepRegistered(address, memory, context);
  const make = (cu: Backend): Row => {
    cu.cuMemHostRegister(host, host.byteLength, HostRegisterFlag.PORTABLE | HostRegisterFlag.DEVICEMAP);
    return context.own(kind, address, { size });
  };
  return { row: withReclaim(context, () => context.withinSlow(make)), memory, byteOffset };
}
