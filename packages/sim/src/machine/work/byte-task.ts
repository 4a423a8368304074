import { MemoryType } from '@cu/driver';
import type { Span } from '../../executor/interface.ts';
import { whereabouts } from '../common/whereabouts.ts';
import type { Work } from '../graphs/graph.ts';
import type { Allocation } from '../memory/allocation.ts';
import { type Box, extent, isPacked, line, type Place, rowStart, volume } from '../memory/box.ts';
import { inCurrentLife } from '../memory/graph-memory.ts';
import type { Activity, Touch } from '../races/activity.ts';
import type { Task } from '../scheduling/operation.ts';
import type { Call } from '../state/call.ts';

/** How fast bytes move, in simulated time. */
export const bytesPerNs = { host: 50, device: 1500 } as const;

const memoryNames: Readonly<Record<number, string>> = {
  [MemoryType.HOST]: 'host memory',
  [MemoryType.DEVICE]: 'device memory',
  [MemoryType.ARRAY]: 'an array',
};

const latencyNs = 2000;
const bytesPerInstruction = 8;

/** A copy or a fill. */
export interface ByteWork {
  readonly kind: 'copy' | 'fill';
  readonly box: Box;
  /** Absent for pageable memory, as `from` is too. */
  readonly to?: Place;
  readonly from?: Place;
  readonly bytesPerNs: number;
  readonly weight?: number;
  /** The `MemoryType` by which the call of a copy names its source, and its destination. */
  readonly memoryTypes?: readonly [number | undefined, number | undefined];
  /** Does the bytes from `start`, a multiple of 8, to `end`. A graph's memory is new at each launch, so it is told where. */
  move(start: number, end: number, places: Pick<ByteWork, 'to' | 'from'>): void;
}

/** The task of a copy or a fill, which runs in slices as a kernel does. */
export function byteTask(
  { state, caller }: Pick<Call, 'state' | 'caller'>,
  work: ByteWork,
  by = whereabouts(caller),
): Task {
  const { kind, box, to, from } = work;
  const byteCount = volume(box);
  const touches = [to && touchOf(to, box, 'write'), from && touchOf(from, box, 'read')].filter((touch) => !!touch);
  const allocations = touches.map(({ allocation }) => allocation as Allocation);
  const name = kind === 'copy' ? `copy from ${sideOf(from)} to ${sideOf(to)}` : kind;
  const activity: Activity = { kind, name, by, details: { bytes: byteCount }, allocations, touches };

  return {
    weight: work.weight,
    activity,
    start(_, report, point) {
      // Any other call would have been refused such an address.
      const gone = activity.node && allocations.find((allocation) => allocation.isFreedBefore(point));
      if (gone) {
        touches.length = 0;
        const message = `A graph's ${kind}, recorded by ${by}, used ${gone}.\nFree memory only after the graphs that use it.`;
        if (state.settings.checks) report('CU_SIM_USE_AFTER_FREE', message);
        return undefined;
      }
      let position = 0;
      return {
        elapsedNs: latencyNs + Math.round(byteCount / work.bytesPerNs),
        get instructions() {
          return Math.ceil(position / bytesPerInstruction);
        },
        run(budget) {
          // That is a race with the free, which is found like any other.
          if (allocations.some(({ released }) => released)) return true;
          // All at once, since memory that is written whole needs no bits.
          if (position === 0 && state.settings.checks) noteWritten(work);
          const start = position;
          position = Math.min(byteCount, start + Math.ceil(budget) * bytesPerInstruction);
          work.move(start, position, work);
          return position === byteCount;
        },
      };
    },
  };
}

/** A copy or a fill that a capture can record. */
export function byteWork({ state, caller }: Call, work: ByteWork): Work {
  const { kind, box, to, from } = work;
  const by = whereabouts(caller);
  return {
    kind,
    by,
    fixed: () => ({ PARAMETERS_CHANGED: formOf(work) }),
    describeSize: () => `${volume(box)} bytes`,
    tasks: () => [byteTask({ state, caller }, { ...work, to: inCurrentLife(to), from: inCurrentLife(from) }, by)],
  };
}

/** What an update of a graph cannot change: the shape of more than one row, and whose memory a copy uses. */
function formOf({ box, to, from, memoryTypes }: ByteWork): string {
  const { rowBytes, height, depth } = box;
  const shape = height * depth === 1 ? 'one row' : `${height * depth} rows of ${rowBytes} bytes, ${to?.pitch} apart`;
  if (!memoryTypes) return shape;
  const [source, destination] = [from, to].map((place, side) => {
    const { origin, context } = (place as Place).allocation;
    const owner = { pool: 'a pool', graph: 'a graph' }[origin.kind as string] ?? `context ${context.id}`;
    return `${memoryNames[memoryTypes[side] as number]} of ${owner} on ${context.device}`;
  });
  return `${shape}, from ${source} to ${destination}`;
}

function sideOf(place: Place | undefined): string {
  return !place || place.allocation.origin.kind === 'host' ? 'the host' : `${place.allocation.context.device}`;
}

function touchOf(place: Place, given: Box, kind: 'read' | 'write'): Touch {
  const { allocation } = place;
  const start = place.start - allocation.base;
  function* spans(): Generator<Span> {
    const box = isPacked(place, given) ? line(volume(given)) : given;
    for (let row = 0; row < box.height * box.depth; row++) {
      const offset = rowStart(place, box, row) - allocation.base;
      yield { start: offset, end: offset + box.rowBytes, kind, isStrong: false };
    }
  }
  return { allocation, footprint: { start, end: start + extent(place, given), writes: kind === 'write', spans } };
}

/** What comes from the host counts as written. Between devices, a copy is as written as its source. */
function noteWritten({ box: given, to, from }: ByteWork): void {
  if (!to) return;
  const box = isPacked(to, given) && (!from || isPacked(from, given)) ? line(volume(given)) : given;
  const offset = (place: Place, row: number): number => rowStart(place, box, row) - place.allocation.base;
  const { written } = to.allocation.region;
  for (let row = 0; row < box.height * box.depth; row++) {
    if (from) written.copy(offset(to, row), from.allocation.region.written, offset(from, row), box.rowBytes);
    else written.add(offset(to, row), offset(to, row) + box.rowBytes);
  }
}
