import { MemoryType } from '@cu/driver';
import type { Copy2D, Copy3D, PeerCopy3D } from '@cu/driver/internal';
import type { Call } from '../call.ts';
import type { Allocation } from '../memory/allocation.ts';
import { refuse } from '../refusal.ts';
import type { HostArray, Steps, Transfer } from '../steps.ts';
import { bytesPerNs, byteTask, runsOf } from '../work/byte-task.ts';
import { enqueue, maxStagedBytes, pinned, routeOf } from './copies.ts';
import type { Handlers } from './handlers.ts';

/** The size of a copy. */
interface Box {
  readonly rowBytes: number;
  readonly height: number;
  readonly depth: number;
}

/** One end of a copy. */
interface End {
  /** Absent for pageable memory, which only the caller can touch. */
  readonly allocation?: Allocation;
  /** Its first byte: a device address, or an offset into the host array. */
  readonly start: number;
  readonly pitch: number;
  readonly slicePitch: number;
}

const rowStart = ({ start, pitch, slicePitch }: End, { height }: Box, row: number): number =>
  start + Math.floor(row / height) * slicePitch + (row % height) * pitch;

function endOf(call: Call, copy: Copy3D, side: 'src' | 'dst', box: Box): End {
  const { rowBytes, height, depth } = box;
  const [x, y, z] = [copy[`${side}XInBytes`] ?? 0, copy[`${side}Y`] ?? 0, copy[`${side}Z`] ?? 0];
  const type = copy[`${side}MemoryType`];

  if (type === MemoryType.ARRAY) {
    const { allocation, address, pitch, size } = call.array(copy[`${side}Array`] ?? 0);
    if (x + rowBytes > pitch || y + height > size[1] || z + depth > size[2]) {
      refuse('INVALID_VALUE', `The copy goes outside ${side}Array, which is ${size.join(' x ')}.`);
    }
    return { allocation, start: address + (z * size[1] + y) * pitch + x, pitch, slicePitch: pitch * size[1] };
  }

  const pitch = copy[`${side}Pitch`] || rowBytes;
  const sliceRows = copy[`${side}Height`] || height;
  if (copy[`${side}Pitch`] && pitch < x + rowBytes) refuse('INVALID_VALUE', `The rows run past ${side}Pitch.`);
  if (depth > 1 && sliceRows < y + height) refuse('INVALID_VALUE', `The slices run past ${side}Height.`);
  const end = { start: (z * sliceRows + y) * pitch + x, pitch, slicePitch: pitch * sliceRows };
  const extent = rowStart(end, box, height * depth - 1) + rowBytes - end.start;

  if (type === MemoryType.DEVICE) {
    const start = (copy[`${side}Device`] ?? 0) + end.start;
    return { ...end, start, allocation: call.allocation(start, extent) };
  }
  if (type !== MemoryType.HOST) refuse('INVALID_VALUE', `${side}MemoryType is ${type}, which is no type of memory.`);
  const { address } = copy[`${side}Host`] as unknown as HostArray;
  const mapped = pinned(call, { address: address + end.start }, extent, side === 'src' ? 'upload' : 'download');
  return mapped ? { ...end, start: mapped.address, allocation: mapped.allocation } : end;
}

/** Moves the rows of pageable memory to or from `packed`, where they lie end to end. */
function* transfer(kind: Transfer['kind'], host: End, box: Box, packed: Uint8Array): Steps<void> {
  const isPacked = host.pitch === box.rowBytes && host.slicePitch === box.rowBytes * box.height;
  const step = isPacked ? packed.length : box.rowBytes;
  for (let at = 0; at < packed.length; at += step) {
    yield { kind, bytes: packed.subarray(at, at + step), hostOffset: rowStart(host, box, at / box.rowBytes) };
  }
}

function* copyBox(call: Call, copy: Copy3D, handle?: number): Steps<void> {
  const route = routeOf(call, handle ?? 0, copy.srcDevice ?? 0, copy.dstDevice ?? 0);
  const box = { rowBytes: copy.WidthInBytes ?? 0, height: copy.Height ?? 0, depth: copy.Depth ?? 0 };
  const byteCount = box.rowBytes * box.height * box.depth;
  if (byteCount === 0) return;
  const [from, to] = [endOf(call, copy, 'src', box), endOf(call, copy, 'dst', box)];
  const touches = [from, to].flatMap(({ allocation }) => allocation ?? []);
  const staged = new Uint8Array(touches.length < 2 ? byteCount : 0);
  if (!from.allocation) yield* transfer('upload', from, box, staged);
  call.usable(route.stream.context, "The stream's context");

  const move = (start: number, end: number): void => {
    for (const { row, column, length } of runsOf(box.rowBytes, start, end)) {
      const at = row * box.rowBytes + column;
      const bytesAt = (side: End): Uint8Array =>
        side.allocation?.bytesAt(rowStart(side, box, row) + column, length) ?? staged.subarray(at, at + length);
      bytesAt(to).set(bytesAt(from));
    }
  };
  const hasHost = copy.srcMemoryType === MemoryType.HOST || copy.dstMemoryType === MemoryType.HOST;
  const work = { what: 'A copy', byteCount, bytesPerNs: hasHost ? bytesPerNs.host : bytesPerNs.device, touches, move };
  const operation = enqueue(call, route, byteTask(work, call.state.settings.checks));
  if ((hasHost && handle === undefined) || !to.allocation || staged.length > maxStagedBytes)
    yield* call.wait(operation);
  if (!to.allocation) yield* transfer('download', to, box, staged);
}

const copyRows = (call: Call, copy: Copy2D, stream?: number): Steps<void> =>
  copyBox(call, { ...copy, Depth: 1 }, stream);

function copyBetweenPeers(call: Call, copy: PeerCopy3D, stream?: number): Steps<void> {
  for (const handle of [copy.srcContext, copy.dstContext]) if (handle) call.usable(call.anyContext(handle), 'A peer');
  return copyBox(call, copy, stream);
}

/** 2D and 3D copies. */
export const boxCopyCalls = {
  cuMemcpy2D: copyRows,
  cuMemcpy2DUnaligned: copyRows,
  cuMemcpy2DAsync: copyRows,
  cuMemcpy3D: copyBox,
  cuMemcpy3DAsync: copyBox,
  cuMemcpy3DPeer: copyBetweenPeers,
  cuMemcpy3DPeerAsync: copyBetweenPeers,
} satisfies Partial<Handlers>;
