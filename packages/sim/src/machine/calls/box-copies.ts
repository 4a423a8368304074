import { MemoryType } from '@cu/driver';
import type { Copy2D, Copy3D, PeerCopy3D } from '@cu/driver/internal';
import { refuse } from '../common/refusal.ts';
import type { HostArray, Steps, Transfer } from '../common/steps.ts';
import { type Box, extent, isPacked, type Layout, type Place, rowStart, runsOf, volume } from '../memory/box.ts';
import type { Call } from '../state/call.ts';
import { type ByteWork, bytesPerNs } from '../work/byte-task.ts';
import { maxStagedBytes, pinned, requireNoCapture, routeOf, submit } from './copies.ts';
import type { Handlers } from './handlers.ts';

/** One end of a copy. Pageable memory, which only the caller can touch, has no allocation. */
type End = Place | (Layout & { readonly allocation?: undefined });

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

  // The address that is given says which memory this is, wherever the offsets lead.
  const reach = end.start + extent(end, box);
  if (type === MemoryType.DEVICE) {
    const base = copy[`${side}Device`] ?? 0;
    return { ...end, start: base + end.start, allocation: call.allocation(base, reach) };
  }
  if (type !== MemoryType.HOST) refuse('INVALID_VALUE', `${side}MemoryType is ${type}, which is no type of memory.`);
  const host = copy[`${side}Host`] as unknown as HostArray;
  const mapped = pinned(call, host, reach, side === 'src' ? 'upload' : 'download');
  return mapped ? { ...end, start: mapped.start + end.start, allocation: mapped.allocation } : end;
}

/** Moves the rows of pageable memory to or from `packed`, where they lie end to end. */
function* transfer(kind: Transfer['kind'], host: End, box: Box, packed: Uint8Array): Steps<void> {
  const step = isPacked(host, box) ? packed.length : box.rowBytes;
  for (let at = 0; at < packed.length; at += step) {
    yield { kind, bytes: packed.subarray(at, at + step), hostOffset: rowStart(host, box, at / box.rowBytes) };
  }
}

function* copyBox(call: Call, copy: Copy3D, handle?: number): Steps<void> {
  const route = routeOf(call, handle ?? 0, copy.srcDevice ?? 0, copy.dstDevice ?? 0);
  const box = { rowBytes: copy.WidthInBytes ?? 0, height: copy.Height ?? 0, depth: copy.Depth ?? 0 };
  const byteCount = volume(box);
  if (byteCount === 0) return;
  const [from, to] = [endOf(call, copy, 'src', box), endOf(call, copy, 'dst', box)];
  const staged = new Uint8Array(from.allocation && to.allocation ? 0 : byteCount);
  if (staged.length > 0) requireNoCapture(route);
  if (!from.allocation) yield* transfer('upload', from, box, staged);
  call.usable(route.stream.context, "The stream's context");

  const move: ByteWork['move'] = (start, end, places) => {
    for (const { row, column, length } of runsOf(box.rowBytes, start, end)) {
      const at = row * box.rowBytes + column;
      const bytesAt = (side: Place | undefined): Uint8Array =>
        side?.allocation.bytesAt(rowStart(side, box, row) + column, length) ?? staged.subarray(at, at + length);
      bytesAt(places.to).set(bytesAt(places.from));
    }
  };
  const hasHost = copy.srcMemoryType === MemoryType.HOST || copy.dstMemoryType === MemoryType.HOST;
  const work: ByteWork = {
    kind: 'copy',
    box,
    to: to.allocation && to,
    from: from.allocation && from,
    bytesPerNs: hasHost ? bytesPerNs.host : bytesPerNs.device,
    memoryTypes: [copy.srcMemoryType, copy.dstMemoryType],
    move,
  };
  const operation = submit(call, route, work);
  if ((hasHost && handle === undefined) || !to.allocation || staged.length > maxStagedBytes)
    yield* call.wait(operation);
  if (!to.allocation) yield* transfer('download', to, box, staged);
}

const copyRows = (call: Call, copy: Copy2D, stream?: number): Steps<void> =>
  copyBox(call, { ...copy, Depth: 1 }, stream);

function copyBetweenPeers(call: Call, copy: PeerCopy3D, stream?: number): Steps<void> {
  if (stream !== undefined) call.uncapturedStream(stream);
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
