// Making and ending allocations, for every call that does.

import { refuse } from '../common/refusal.ts';
import type { Steps } from '../common/steps.ts';
import { whereabouts } from '../common/whereabouts.ts';
import type { Context, Stream } from '../contexts/context.ts';
import type { Device } from '../contexts/device.ts';
import type { Work } from '../graphs/graph.ts';
import { Allocation, type Origin, paddedBytes } from '../memory/allocation.ts';
import type { GraphMemory } from '../memory/graph-memory.ts';
import { slackPoolsOf } from '../memory/pool.ts';
import type { Activity } from '../races/activity.ts';
import { knows } from '../races/happens-before.ts';
import type { Task } from '../scheduling/operation.ts';
import type { Call } from './call.ts';
import type { State } from './state.ts';

/** The length of Node 20's largest typed array. Later releases allow more, but answers must not depend on the release. */
export const maxAllocationBytes = 2 ** 32;

/** Gives an allocation its address. One from a pool is made in the order of `stream`. */
export function place(
  call: Pick<Call, 'state' | 'caller'>,
  byteCount: number,
  origin: Origin,
  context: Context,
  stream?: Stream,
): Allocation {
  const { space, backlog } = call.state;
  const make = (base: number): Allocation => new Allocation(base, byteCount, origin, context, { ...call.caller });
  const predecessor = stream && origin.kind === 'pool' ? origin.pool.predecessor(byteCount, stream) : undefined;
  // Whether a free has run is up to the seed, so a stale pointer must not find new memory on the strength of that alone.
  const isOver = ({ lifetime: { free } }: Allocation): boolean =>
    !free?.stream || free.stream === stream || knows(backlog.order.host, free.point);
  return space.place(byteCount, make, predecessor, isOver);
}

/** An allocation or a free, as the checks and the trace know it. */
export function activityOf(kind: 'allocation' | 'free', allocation: Allocation, by: string): Activity {
  return { kind, name: kind, by, details: { bytes: allocation.byteCount }, allocations: [allocation], touches: [] };
}

/** Frees at once, in no stream's order. */
export function freeNow({ backlog, space }: State, allocation: Allocation, by: string): void {
  allocation.freedBy = by;
  backlog.races?.expect({ activity: activityOf('free', allocation, by), point: backlog.order.now() });
  space.release(allocation);
}

/** Makes an allocation end with its context. */
export function ownedByContext({ state }: Call, allocation: Allocation): Allocation {
  return allocation.context.own(allocation, (by) => freeNow(state, allocation, by));
}

/** Allocates memory that belongs to a context and counts against its device. */
export function allocateIn(call: Call, context: Context, byteCount: number, origin: Origin): Allocation {
  const { device } = context;
  const bytes = paddedBytes(byteCount);
  if (bytes > device.freeBytes || byteCount > maxAllocationBytes) outOfMemory(device, byteCount);
  const allocation = place(call, byteCount, origin, context);
  device.takenBytes += bytes;
  allocation.onRelease = () => {
    device.takenBytes -= bytes;
  };
  return ownedByContext(call, allocation);
}

/** Allocates as `cuMemAlloc` does, in the current context. */
export function* allocatePlain(call: Call, byteCount: number): Steps<Allocation> {
  const { device } = call.current();
  if (paddedBytes(byteCount) > device.freeBytes) yield* reclaim(call, device, paddedBytes(byteCount));
  return allocateIn(call, call.current(), byteCount, { kind: 'plain' });
}

/** Refuses an allocation that is too large. */
export function outOfMemory(device: Device, byteCount: number): never {
  refuse(
    'OUT_OF_MEMORY',
    byteCount <= device.freeBytes && byteCount > maxAllocationBytes
      ? `One simulated allocation holds at most ${maxAllocationBytes} bytes, as a typed array does on Node 20.`
      : `Simulated ${device} has ${device.freeBytes} of its ${device.totalBytes} bytes free (memoryBytes sets the size).`,
  );
}

/** Takes back what pools can spare. It runs queued frees if need be, since a GPU would have run them by now. */
export function* reclaim({ state }: Call, device: Device, neededBytes: number): Steps<void> {
  const pools = [...slackPoolsOf(device)];
  for (const pool of pools) pool.trimTo(0);
  if (device.freeBytes >= neededBytes) return;
  if (pools.reduce((bytes, pool) => bytes + pool.slackBytes, device.freeBytes) < neededBytes) return;
  for (const pool of pools) {
    for (const free of pool.queuedFrees()) if (free) yield state.scheduler.wait(free, false);
    pool.trimTo(0);
  }
}

/** A free in stream order. Calls refuse the address from now on. */
export function freeTask({ space }: State, allocation: Allocation, by: string): Task {
  allocation.freedBy = by;
  if (allocation.origin.kind === 'graph') allocation.origin.memory.noteFree();
  return { activity: activityOf('free', allocation, by), start: () => void space.release(allocation) };
}

/** The node that allocates or frees a graph's memory. */
export function memoryWork({ state, caller }: Call, kind: 'allocation' | 'free', memory: GraphMemory): Work {
  const by = whereabouts(caller);
  return {
    kind,
    by,
    memory,
    describeSize: () => `${memory.life.byteCount} bytes`,
    tasks: () => [
      kind === 'free'
        ? freeTask(state, memory.life, by)
        : { activity: activityOf(kind, memory.renew(), by), start: () => undefined },
    ],
  };
}
