import type { Rule } from '../options/faults.ts';
import { refuse } from './common/refusal.ts';
import type { Allocation } from './memory/allocation.ts';
import { Batch } from './races/batch.ts';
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
  /**
   * The `path:line:column` of the program's call that made it. Absent with `checks: false`.
   *
   * It is the innermost call outside the `@cu` packages and Node. It follows source maps under vitest and
   * `--enable-source-maps`.
   */
  readonly site?: string;
}

/** All that is still allocated on a machine. What a queued free will give back does not count. */
function inventoryOf({ space, arrays, registrations }: State): LiveAllocation[] {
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

/** What can be asked of a machine besides the driver's calls. Arguments and results survive structured clone. */
export const controls = {
  fail: ({ injections }: State, rule: Rule) => injections.add(rule),
  occupyMemory: ({ injections, devices }: State, ordinal: number, leaveBytes: number) =>
    injections.occupy(devices[ordinal] ?? refuse('INVALID_DEVICE', `Device ${ordinal} is not visible.`), leaveBytes),
  restore: ({ injections }: State) => injections.clear(),
  allocations: inventoryOf,
  trace: ({ backlog }: State) => backlog.trace?.toTrace(),
  expectThread: ({ scheduler }: State) => scheduler.expectThread(),
  declareIndependent: ({ streams }: State, handle: number) => {
    const stream = streams.get(handle);
    if (stream) stream.batch = new Batch();
  },
};

/** The name of a control. */
export type ControlName = keyof typeof controls;

/** Uses a control of some machine. */
export type Control = <Name extends ControlName>(
  name: Name,
  ...args: Parameters<(typeof controls)[Name]> extends [State, ...infer Args] ? Args : never
) => ReturnType<(typeof controls)[Name]>;
