import { refuse } from '../common/refusal.ts';
import type { Steps } from '../common/steps.ts';
import { whereabouts } from '../common/whereabouts.ts';
import type { Context, Stream } from '../contexts/context.ts';
import type { Capture } from '../graphs/capture.ts';
import { captureOf } from '../graphs/capture.ts';
import { type Allocation, paddedBytes } from '../memory/allocation.ts';
import { GraphMemory } from '../memory/graph-memory.ts';
import type { Pool } from '../memory/pool.ts';
import { defaultPoolOf } from '../memory/pool.ts';
import {
  activityOf,
  allocatePlain,
  freeNow,
  freeTask,
  maxAllocationBytes,
  memoryWork,
  outOfMemory,
  place,
  reclaim,
} from '../state/allocating.ts';
import type { Call } from '../state/call.ts';
import { requireUnsafeAllowed } from '../state/capture-rules.ts';
import type { Handlers } from './handlers.ts';

/** Copies find a module's variable from any context. Fills and questions about an address do so only from its own. */
export function requireKnown(allocation: Allocation, context: Context, code: 'INVALID_VALUE' | 'NOT_FOUND'): void {
  if (allocation.origin.kind !== 'variable' || allocation.context === context) return;
  refuse(code, `That is ${allocation}, which is not known in ${context}.`);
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
  if (captureOf(stream)) {
    const memory = new GraphMemory(call.state.space, byteCount, stream.context, { ...call.caller });
    call.submit(stream, memoryWork(call, 'allocation', memory));
    return memory.life.address;
  }
  requireUnsafeAllowed(call);
  if (!pool.take(byteCount, stream)) {
    yield* reclaim(call, pool.device, paddedBytes(byteCount));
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
    call.current();
    if (byteCount === 0) refuse('INVALID_VALUE', 'cuMemAlloc needs at least one byte.');
    return (yield* allocatePlain(call, byteCount)).address;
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
    return allocateFrom(call, defaultPoolOf(stream.context.device), byteCount, stream);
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
    const capture = captureOf(stream);
    if (capture) return freeInCapture(call, capture, allocation, stream);
    requireUnsafeAllowed(call);
    requireLaunched(allocation);
    allocation.context.disown(allocation);
    const free = call.enqueue(stream, freeTask(call.state, allocation, whereabouts(call.caller)));
    if (allocation.origin.kind === 'pool') allocation.origin.pool.giveBackLater(allocation, stream, free);
  },
} satisfies Partial<Handlers>;
