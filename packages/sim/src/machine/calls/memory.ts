import type { Call } from '../call.ts';
import type { Context, Stream } from '../context.ts';
import type { Device } from '../device.ts';
import type { Capture } from '../graphs/capture.ts';
import { requireLenience } from '../graphs/conflicts.ts';
import { Allocation, footprint, type Origin } from '../memory/allocation.ts';
import { GraphMemory } from '../memory/graph-memory.ts';
import type { Pool } from '../memory/pool.ts';
import { refuse } from '../refusal.ts';
import type { State } from '../state.ts';
import type { Steps } from '../steps.ts';
import { whereabouts } from '../whereabouts.ts';
import type { Activity } from '../work/activity.ts';
import type { Task } from '../work/operation.ts';
import { knows } from '../work/order.ts';
import type { Work } from '../work/work.ts';
import type { Handlers } from './handlers.ts';

/** The length of Node 20's largest typed array. Later releases allow more, but answers must not depend on the release. */
const maxAllocationBytes = 2 ** 32;

/** Gives an allocation its address. One from a pool is made in the order of `stream`. */
export function place(call: Call, byteCount: number, origin: Origin, context: Context, stream?: Stream): Allocation {
  const { space, backlog } = call.state;
  const make = (base: number): Allocation => new Allocation(base, byteCount, origin, context, { ...call.caller });
  const predecessor = stream && origin.kind === 'pool' ? origin.pool.predecessor(byteCount, stream) : undefined;
  // Whether a free has run is up to the seed, so a stale pointer must not find new memory on the strength of that alone.
  const isOver = ({ lifetime: { free } }: Allocation): boolean =>
    !free?.stream || free.stream === stream || knows(backlog.order.host, free.point);
  return space.place(byteCount, make, predecessor, isOver);
}

function activityOf(kind: 'allocation' | 'free', allocation: Allocation, by: string): Activity {
  return { kind, name: kind, by, details: { bytes: allocation.byteCount }, allocations: [allocation], touches: [] };
}

function freeNow({ backlog, space }: State, allocation: Allocation, by: string): void {
  allocation.freedBy = by;
  backlog.freeNow(activityOf('free', allocation, by));
  space.release(allocation);
}

/** Makes an allocation end with its context. */
export function ownedByContext({ state }: Call, allocation: Allocation): Allocation {
  return allocation.context.own(allocation, (by) => freeNow(state, allocation, by));
}

/** Allocates memory that belongs to a context and counts against its device. */
export function allocateIn(call: Call, context: Context, byteCount: number, origin: Origin): Allocation {
  const { device } = context;
  const bytes = footprint(byteCount);
  if (bytes > device.freeBytes || byteCount > maxAllocationBytes) outOfMemory(device, byteCount);
  const allocation = place(call, byteCount, origin, context);
  device.takenBytes += bytes;
  allocation.onRelease = () => {
    device.takenBytes -= bytes;
  };
  return ownedByContext(call, allocation);
}

/** Copies find a module's variable from any context. Fills and questions about an address do so only from its own. */
export function requireKnown(allocation: Allocation, context: Context, code: 'INVALID_VALUE' | 'NOT_FOUND'): void {
  if (allocation.origin.kind !== 'variable' || allocation.context === context) return;
  refuse(code, `That is ${allocation}, which is not known in ${context}.`);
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

/** Takes back what pools can spare. A GPU would have run the queued frees by now, so lateness must not fail a call. */
export function* reclaim({ state }: Call, device: Device, neededBytes: number): Steps<void> {
  const pools = [...device.slackPools];
  for (const pool of pools) pool.trimTo(0);
  if (device.freeBytes >= neededBytes) return;
  if (pools.reduce((bytes, pool) => bytes + pool.slackBytes, device.freeBytes) < neededBytes) return;
  for (const pool of pools) {
    for (const free of pool.queuedFrees()) if (free) yield state.scheduler.wait(free, false);
    pool.trimTo(0);
  }
}

function freeTask({ space }: State, allocation: Allocation, by: string): Task {
  allocation.freedBy = by;
  if (allocation.origin.kind === 'graph') allocation.origin.memory.noteFree();
  return { activity: activityOf('free', allocation, by), start: () => void space.release(allocation) };
}

/** The node that allocates or frees a graph's memory. */
export function memoryWork(call: Call, kind: 'allocation' | 'free', memory: GraphMemory): Work {
  const by = whereabouts(call.caller);
  return {
    kind,
    by,
    memory,
    describeSize: () => `${memory.life.byteCount} bytes`,
    tasks: ({ state }) => [
      kind === 'free'
        ? freeTask(state, memory.life, by)
        : { activity: activityOf(kind, memory.renew(), by), start: () => undefined },
    ],
  };
}

function freeInCapture(call: Call, capture: Capture, allocation: Allocation, stream: Stream): void {
  const { origin } = allocation;
  if (origin.kind !== 'graph')
    refuse('INVALID_VALUE', `A capture can free only what one allocated, not ${allocation}.`);
  const { memory } = origin;
  if (capture.graph.frees(memory)) refuse('INVALID_VALUE', `A captured call has already freed ${allocation}.`);
  call.submit(stream, memoryWork(call, 'free', memory));
}

function* allocateFrom(call: Call, pool: Pool, byteCount: number, stream: Stream): Steps<number> {
  if (byteCount === 0) return 0;
  if (byteCount > maxAllocationBytes) outOfMemory(pool.device, byteCount);
  if (stream.capture) {
    const memory = new GraphMemory(call.state.space, byteCount, stream.context, { ...call.caller });
    call.submit(stream, memoryWork(call, 'allocation', memory));
    return memory.life.address;
  }
  requireLenience(call);
  if (!pool.take(byteCount, stream)) {
    yield* reclaim(call, pool.device, footprint(byteCount));
    if (!pool.take(byteCount, stream)) outOfMemory(pool.device, byteCount);
  }
  const allocation = place(call, byteCount, { kind: 'pool', pool }, stream.context, stream);
  const activity = activityOf('allocation', allocation, whereabouts(call.caller));
  const { backlog } = call.state;
  const operation = call.enqueue(stream, { activity, start: () => undefined });
  // It has a place in the order, but is no work: an idle stream stays idle. With nothing to wait for, it cannot be given
  // memory that is still in use, and so it is as good as made when the call returns.
  if (backlog.pass(operation) && operation.point.isUnhindered) backlog.order.observe(operation.point);
  return allocation.address;
}

function freeable(call: Call, pointer: number): Allocation {
  const allocation = call.allocation(pointer, 0);
  const { kind } = allocation.origin;
  if (kind === 'variable' || (kind === 'host' && !allocation.isManaged))
    refuse('INVALID_VALUE', `That is ${allocation}, which is not for freeing.`);
  if (allocation.address !== pointer) refuse('INVALID_VALUE', `That is inside ${allocation}, not at its start.`);
  return allocation;
}

function requireLaunched(allocation: Allocation, code: 'INVALID_VALUE' | 'NOT_FOUND' = 'INVALID_VALUE'): void {
  if (allocation.origin.kind !== 'graph' || allocation.origin.memory.isLive) return;
  refuse(code, `That is ${allocation}, which no launch has allocated yet.`);
}

/** Allocating and freeing device memory. */
export const memoryCalls = {
  cuMemGetInfo(call) {
    const { freeBytes, totalBytes } = call.current().device;
    return [freeBytes, totalBytes];
  },

  cuMemGetAddressRange(call, pointer) {
    const context = call.current();
    const allocation = call.state.space.liveAt(pointer) ?? refuse('NOT_FOUND', 'No allocation is there.');
    requireKnown(allocation, context, 'NOT_FOUND');
    requireLaunched(allocation, 'NOT_FOUND');
    return [allocation.address, allocation.byteCount];
  },

  *cuMemAlloc(call, byteCount) {
    const { device } = call.current();
    if (byteCount === 0) refuse('INVALID_VALUE', 'cuMemAlloc needs at least one byte.');
    if (footprint(byteCount) > device.freeBytes) yield* reclaim(call, device, footprint(byteCount));
    return allocateIn(call, call.current(), byteCount, { kind: 'plain' }).address;
  },

  *cuMemFree(call, pointer) {
    call.requireNoDeadContext();
    if (pointer === 0) return;
    const allocation = freeable(call, pointer);
    const { origin, context } = allocation;
    if (origin.kind === 'graph') {
      requireLaunched(allocation);
      origin.memory.noteFree();
      freeNow(call.state, allocation, whereabouts(call.caller));
    } else if (origin.kind === 'pool') {
      // The driver does not wait here: it takes the caller's word that the memory is idle.
      freeNow(call.state, allocation, whereabouts(call.caller));
      origin.pool.giveBack(allocation);
      origin.pool.trimTo(origin.pool.releaseThreshold);
    } else {
      yield* call.wait(context.allWork());
      context.end(allocation, whereabouts(call.caller));
    }
  },

  cuMemAllocAsync(call, byteCount, handle) {
    const stream = call.streamForWork(handle);
    stream.context.device.requirePools();
    return allocateFrom(call, stream.context.device.defaultPool, byteCount, stream);
  },

  cuMemAllocFromPoolAsync(call, byteCount, pool, handle) {
    const stream = call.streamForWork(handle);
    return allocateFrom(call, call.pool(pool), byteCount, stream);
  },

  cuMemFreeAsync(call, pointer, handle) {
    const stream = call.streamForWork(handle);
    if (pointer === 0) return;
    const allocation = freeable(call, pointer);
    if (allocation.isManaged) refuse('NOT_SUPPORTED', `That is ${allocation}. Free it with cuMemFree.`);
    if (stream.capture) return freeInCapture(call, stream.capture, allocation, stream);
    requireLenience(call);
    requireLaunched(allocation);
    allocation.context.disown(allocation);
    const free = call.enqueue(stream, freeTask(call.state, allocation, whereabouts(call.caller)));
    if (allocation.origin.kind === 'pool') allocation.origin.pool.giveBackLater(allocation, stream, free);
  },
} satisfies Partial<Handlers>;
