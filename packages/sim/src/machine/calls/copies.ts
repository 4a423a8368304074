import { MemoryType } from '@cu/driver';
import { Refusal, refuse } from '../common/refusal.ts';
import type { HostArray, Steps, Transfer } from '../common/steps.ts';
import type { Context, Stream } from '../contexts/context.ts';
import { captureOf } from '../graphs/capture.ts';
import { line, type Place, placeAt } from '../memory/box.ts';
import type { Operation, Task } from '../scheduling/operation.ts';
import type { Call } from '../state/call.ts';
import { type ByteWork, bytesPerNs, byteTask, byteWork } from '../work/byte-task.ts';
import type { Handlers } from './handlers.ts';

/** The driver sets aside this much of a pageable upload and returns; for more, it waits for the stream. */
export const maxStagedBytes = 2 << 20;
const stagedBytesPerWeight = 8 << 10;

const { HOST, DEVICE } = MemoryType;
const directions = { upload: [HOST, DEVICE], download: [DEVICE, HOST], within: [DEVICE, DEVICE] } as const;

/** Where and how a copy is queued. */
interface Route {
  readonly stream: Stream;
  /** Whether the call returns only when the copy is done. */
  readonly waits: boolean;
  /** Contexts whose NULL streams it is ordered with, besides. */
  readonly others: readonly Context[];
}

function onDevice(call: Call, address: number, byteCount: number): Place {
  return placeAt(call.allocation(address, byteCount), address);
}

/** Where the devices reach this host memory, if they do. */
export function pinned(
  call: Call,
  { address }: HostArray,
  byteCount: number,
  kind: Transfer['kind'],
): Place | undefined {
  const registration = call.state.registrations.overlapping(address);
  if (!registration) return undefined;
  const offset = address - registration.address;
  if (offset + byteCount > registration.byteCount) {
    refuse('INVALID_VALUE', `The host range starts in ${registration.byteCount} registered bytes, and runs past them.`);
  }
  if (kind === 'download' && registration.readOnly) refuse('INVALID_VALUE', 'The host memory is registered READ_ONLY.');
  const { mapping } = registration;
  return mapping && placeAt(mapping, mapping.address + offset);
}

function bytesOf(place: Place, start: number, end: number): Uint8Array {
  return place.allocation.bytesAt(place.start + start, end - start);
}

const moveLine: ByteWork['move'] = (start, end, { to, from }) =>
  bytesOf(to as Place, start, end).set(bytesOf(from as Place, start, end));

function lineCopy(to: Place, from: Place, byteCount: number, memoryTypes: ByteWork['memoryTypes']): ByteWork {
  const staysOnDevice =
    to.allocation.context.device === from.allocation.context.device &&
    [to, from].every(({ allocation }) => allocation.origin.kind !== 'host');
  const rate = staysOnDevice ? bytesPerNs.device : bytesPerNs.host;
  return { kind: 'copy', box: line(byteCount), to, from, bytesPerNs: rate, move: moveLine, memoryTypes };
}

/** Queues a copy, in order with the NULL streams of the route's other contexts. */
function enqueue(call: Call, { stream, others }: Route, task: Task): Operation {
  const foreign = others.filter((other) => other !== stream.context && !other.destroyedBy);
  const before = foreign.map((other) => other.workOf(other.nullStream));
  const copy = call.enqueue(stream, task, before);
  for (const other of foreign) call.enqueue(other.nullStream, undefined, [copy]);
  return copy;
}

/** Queues a copy, or adds it to the stream's capture, which leaves nothing to wait for. */
export function submit(call: Call, route: Route, work: ByteWork): Operation | undefined {
  const { stream } = route;
  if (!captureOf(stream)) return enqueue(call, route, byteTask(call, work));
  call.submit(stream, byteWork(call, work));
  return undefined;
}

/** Pageable memory is reached only through the call that names it, and a graph's launch names none. */
export function requireNoCapture({ stream }: Route): void {
  if (!captureOf(stream)) return;
  throw new Refusal(
    'CU_SIM_UNSUPPORTED',
    'A captured copy uses the host memory at each launch, and the simulator reaches only pinned memory then.\n' +
      'Register a SharedArrayBuffer, and copy to or from that.',
  );
}

/** The route of a copy on a stream. On the NULL stream it also keeps order with the contexts that own its memory. */
export function routeOf(call: Call, handle: number, ...addresses: number[]): Route {
  const stream = call.streamForWork(handle);
  call.requireNoDeadContext();
  const owned = stream === stream.context.nullStream ? addresses.map((at) => call.state.space.liveAt(at)) : [];
  const others = owned.flatMap((allocation) => (allocation?.origin.kind === 'plain' ? [allocation.context] : []));
  return { stream, waits: false, others };
}

function waitingRoute(call: Call, address: number): Route {
  return { ...routeOf(call, 0, address), waits: true };
}

function* withHost(
  call: Call,
  route: Route,
  kind: Transfer['kind'],
  pointer: number,
  host: HostArray,
  byteCount: number,
): Steps<void> {
  if (byteCount === 0) return;
  const device = onDevice(call, pointer, byteCount);
  const mapped = pinned(call, host, byteCount, kind);
  if (mapped) {
    const [to, from] = kind === 'upload' ? [device, mapped] : [mapped, device];
    const copy = submit(call, route, lineCopy(to, from, byteCount, directions[kind]));
    if (route.waits) yield* call.wait(copy);
    return;
  }

  requireNoCapture(route);
  const end = kind === 'upload' ? { to: device } : { from: device };
  const work = { kind: 'copy', box: line(byteCount), ...end, bytesPerNs: bytesPerNs.host } as const;
  if (kind === 'upload' && !route.waits && byteCount <= maxStagedBytes) {
    const staged = new Uint8Array(byteCount);
    yield { kind, bytes: staged };
    call.usable(route.stream.context, "The stream's context");
    const move = (start: number, end: number): void => bytesOf(device, start, end).set(staged.subarray(start, end));
    enqueue(call, route, byteTask(call, { ...work, weight: Math.ceil(byteCount / stagedBytesPerWeight), move }));
    return;
  }

  // Only the caller can touch pageable memory. The queue gives the copy its place and its time, and the bytes move
  // afterwards, so that a caller who dies half-way holds up no stream.
  const turn = byteTask(call, { ...work, move() {} });
  let bytes: Uint8Array | undefined;
  const start: Task['start'] = (...args) => {
    if (!device.allocation.released) bytes = bytesOf(device, 0, byteCount);
    return turn.start(...args);
  };
  yield* call.wait(enqueue(call, route, { ...turn, start }));
  if (bytes) yield { kind, bytes };
}

function betweenDevices(call: Call, route: Route, to: number, from: number, byteCount: number): void {
  if (byteCount === 0) return;
  const [target, source] = [onDevice(call, to, byteCount), onDevice(call, from, byteCount)];
  submit(call, route, lineCopy(target, source, byteCount, directions.within));
}

/** The addresses say where the memory is, so the driver takes any live context, or none. */
function checkPeers(call: Call, byteCount: number, ...handles: number[]): void {
  for (const handle of handles) if (byteCount > 0 && handle !== 0) call.usable(call.anyContext(handle), 'A peer');
}

/** Copies. Those between device addresses never wait, whatever their name. */
export const copyCalls = {
  cuMemcpyHtoD: (call, to, from, byteCount) => withHost(call, waitingRoute(call, to), 'upload', to, from, byteCount),

  cuMemcpyDtoH: (call, to, from, byteCount) =>
    withHost(call, waitingRoute(call, from), 'download', from, to, byteCount),

  cuMemcpyHtoDAsync: (call, to, from, byteCount, stream) =>
    withHost(call, routeOf(call, stream, to), 'upload', to, from, byteCount),

  cuMemcpyDtoHAsync: (call, to, from, byteCount, stream) =>
    withHost(call, routeOf(call, stream, from), 'download', from, to, byteCount),

  cuMemcpyDtoD: (call, to, from, byteCount) => betweenDevices(call, routeOf(call, 0, to, from), to, from, byteCount),

  cuMemcpyDtoDAsync: (call, to, from, byteCount, stream) =>
    betweenDevices(call, routeOf(call, stream, to, from), to, from, byteCount),

  cuMemcpyPeer(call, to, toContext, from, fromContext, byteCount) {
    const route = routeOf(call, 0, to, from);
    checkPeers(call, byteCount, toContext, fromContext);
    const named = [toContext, fromContext].flatMap((handle) => call.state.contexts.get(handle) ?? []);
    betweenDevices(call, { ...route, others: [...route.others, ...named] }, to, from, byteCount);
  },

  cuMemcpyPeerAsync(call, to, toContext, from, fromContext, byteCount, stream) {
    call.uncapturedStream(stream);
    const route = routeOf(call, stream, to, from);
    checkPeers(call, byteCount, toContext, fromContext);
    betweenDevices(call, route, to, from, byteCount);
  },
} satisfies Partial<Handlers>;
