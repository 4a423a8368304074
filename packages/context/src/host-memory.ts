import { HostRegisterFlag } from '@cu/driver';
import { cudaError, hasCode, hostAddress } from '@cu/driver/internal';
import type { ContextState } from './context-state.ts';
import { keep, letGo } from './keeper.ts';
import type { Row } from './ledger.ts';
import { formatBytes } from './pool.ts';
import { reclaimNow } from './reclaim.ts';
import { tidyBeforeGrowth } from './retirement.ts';

/** Registered host memory. It is shared memory, so no array over it can outlive its bytes. */
export interface Pinned {
  readonly row: Row;
  readonly memory: SharedArrayBuffer;
  readonly byteOffset: number;
}

const pageBytes = 4096;
const maxAttempts = 8;

/** Memory at addresses that the driver takes for registered, which is kept so that they are not handed out again. */
const plugs: SharedArrayBuffer[] = [];

/** Allocates zeroed host memory and registers it for every context. */
export function pin(context: ContextState, kind: 'pinnedMemory' | 'stagingMemory', byteLength: number): Pinned {
  tidyBeforeGrowth(context);
  for (let attempts = 1; ; attempts++) {
    // Whole pages of its own, since the driver pins by the page.
    const registeredBytes = Math.max(1, Math.ceil(byteLength / pageBytes)) * pageBytes;
    const memory = allocateShared(registeredBytes + pageBytes);
    const start = hostAddress(new Uint8Array(memory, 0, 1));
    const byteOffset = (pageBytes - (start % pageBytes)) % pageBytes;
    const address = start + byteOffset;
    keep(address, memory);
    try {
      return context.within((cu) => {
        const flags = HostRegisterFlag.PORTABLE | HostRegisterFlag.DEVICEMAP;
        cu.cuMemHostRegister(wholePages(memory, byteOffset, registeredBytes), registeredBytes, flags);
        return { row: context.own(kind, address, { size: byteLength }), memory, byteOffset };
      });
    } catch (error) {
      letGo(address);
      // Left by a terminated Worker whose memory nothing kept.
      const isStale = hasCode(error, 'CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED');
      if (isStale && attempts < maxAttempts) plugs.push(memory);
      else if (hasCode(error, 'CUDA_ERROR_OUT_OF_MEMORY') && attempts === 1) reclaimNow();
      else throw error;
      tidyBeforeGrowth(context);
    }
  }
}

/** Of the widest elements, since a typed array's limit is in elements. */
function wholePages(memory: SharedArrayBuffer, byteOffset: number, byteLength: number): ArrayBufferView {
  return new Float64Array(memory, byteOffset, byteLength / 8);
}

function allocateShared(byteLength: number): SharedArrayBuffer {
  try {
    return new SharedArrayBuffer(byteLength);
  } catch {
    throw cudaError(
      'CUDA_ERROR_OUT_OF_MEMORY',
      `The host has no ${formatBytes(byteLength)} to pin.`,
      'Work in smaller parts.',
    );
  }
}
