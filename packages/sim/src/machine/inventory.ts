import type { Allocation } from './memory/allocation.ts';
import type { State } from './state/state.ts';

/** Memory that has been allocated and not freed. */
export interface LiveAllocation {
  /** `pinned` is registered host memory, `array` a CUDA array, and `variable` belongs to a loaded module. */
  readonly kind: 'device' | 'managed' | 'pinned' | 'array' | 'variable';
  /** Its device pointer. For pinned memory, the host's address. */
  readonly address: number;
  readonly byteLength: number;
  /** The ordinal of the device that has it. For pinned and managed memory, that of its context. */
  readonly device: number;
  /** The `path:line:column` of the program's call that made it. Absent with `checks: false`. */
  readonly site?: string;
}

/** All that is still allocated on a machine. What a queued free will give back does not count. */
export function inventoryOf({ space, arrays, registrations }: State): LiveAllocation[] {
  const ofArrays = new Set(Array.from(arrays.values(), ({ allocation }) => allocation));
  const kindOf = (allocation: Allocation): LiveAllocation['kind'] => {
    if (ofArrays.has(allocation)) return 'array';
    if (allocation.isManaged) return 'managed';
    return allocation.origin.kind === 'variable' ? 'variable' : 'device';
  };

  const listed: LiveAllocation[] = [];
  for (const allocation of space.live()) {
    const { origin, address, byteCount, context, maker } = allocation;
    // Not all pinned memory has an address on the devices, so it is listed from its registration.
    if (origin.kind === 'host' && !allocation.isManaged) continue;
    if (origin.kind === 'graph' && !origin.memory.isLive) continue;
    const { ordinal } = origin.kind === 'pool' ? origin.pool.device : context.device;
    listed.push({ kind: kindOf(allocation), address, byteLength: byteCount, device: ordinal, site: maker.site });
  }
  for (const { address, byteCount, context, site, mapping } of registrations.all) {
    if (mapping?.isManaged) continue;
    listed.push({ kind: 'pinned', address, byteLength: byteCount, device: context.device.ordinal, site });
  }
  return listed;
}
