// Fills and copies that stay on the devices.

import { cannot } from '@cu/base';
import type { Backend, DevicePointer, StreamHandle } from '@cu/driver';
import type { Span } from '../memory/span.ts';
import { Access } from '../stream/access.ts';
import { current } from '../stream/current.ts';
import { copyWork } from '../stream/profiling.ts';
import type { StreamState } from '../stream/stream-state.ts';

/** Sets every element of a span to these bytes. */
export function fill(span: Span, element: Uint8Array, stream: StreamState, order = overwrite): void {
  const { pointer, byteLength } = span;
  if (byteLength === 0) return;
  order(span, stream, () =>
    stream.enqueue(
      (cu, handle) => enqueueFill(cu, handle, pointer, byteLength, Buffer.from(element)),
      copyWork('fill', byteLength),
    ),
  );
}

/** Orders the work that `enqueue` gives `stream`, which overwrites a span with constants. */
export function overwrite(span: Span, stream: StreamState, enqueue: () => void): void {
  span.allocation.beforeCopy(stream, Access.Write, span.start, span.end);
  enqueue();
  span.allocation.afterCopy(stream, { wrote: true });
  span.noteCopy(stream);
}

function enqueueFill(
  cu: Backend,
  stream: StreamHandle | null,
  to: DevicePointer,
  byteLength: number,
  element: Buffer,
): void {
  if (element.every((byte) => byte === element[0])) cu.cuMemsetD8Async(to, element.readUint8(), byteLength, stream);
  else if (element.length === 2) cu.cuMemsetD16Async(to, element.readUint16LE(), byteLength / 2, stream);
  else if (element.length === 4) cu.cuMemsetD32Async(to, element.readUint32LE(), byteLength / 4, stream);
  else {
    // The driver has no 64-bit fill, so one element is written and then doubled.
    cu.cuMemsetD32Async(to, element.readUint32LE(0), 1, stream);
    cu.cuMemsetD32Async(to + 4, element.readUint32LE(4), 1, stream);
    for (let filled = 8; filled < byteLength; filled *= 2) {
      cu.cuMemcpyDtoDAsync(to + filled, to, Math.min(filled, byteLength - filled), stream);
    }
  }
}

/** Copies between spans of one size that do not overlap. They may be in different contexts of one backend. */
export function copy(to: Span, from: Span, stream: StreamState): void {
  const { byteLength } = from;
  if (byteLength === 0) return;
  const [toContext, fromContext] = [to.allocation.context.handle, from.allocation.context.handle];
  orderCopy(to, from, stream, (cu, stream, isLocal) => {
    if (isLocal) cu.cuMemcpyDtoDAsync(to.pointer, from.pointer, byteLength, stream);
    else cu.cuMemcpyPeerAsync(to.pointer, toContext, from.pointer, fromContext, byteLength, stream);
  });
}

/** Puts a copy after the work on both its ends, and later work after it. `isLocal` says that they share a context. */
export function orderCopy(
  to: Span,
  from: Span,
  stream: StreamState,
  enqueue: (cu: Backend, stream: StreamHandle | null, isLocal: boolean) => void,
): void {
  const [target, source] = [to.allocation, from.allocation];
  const isLocal = source.context.is(target.context);
  if (!isLocal && current.capture) {
    // One that names no stream goes to the target's, where it would run before the recorded work on its source.
    const meant = stream.handle === null ? current.streamIn(source.context) : stream;
    meant.checkNotCapturing(
      'A copy between contexts',
      'a graph belongs to one context',
      'Make it outside the capture.',
    );
  }
  source.beforeCopy(stream, Access.Read, from.start, from.end);
  target.beforeCopy(stream, Access.Write, to.start, to.end);
  const visited = stream.context.is(source.context) ? target.context : source.context;
  const work = copyWork(isLocal ? 'copy' : 'peer copy', from.byteLength);
  visited.whileOpen(() => stream.enqueue((cu, handle) => enqueue(cu, handle, isLocal), work));
  source.afterCopy(stream, { wrote: false });
  target.afterCopy(stream, { wrote: true });
  to.noteCopy(stream, from);
}

/** The error for a copy whose ends share memory. */
export function overlapping(call: string): Error {
  return cannot(call, 'copy between views that overlap', 'Copy through a third buffer.');
}
