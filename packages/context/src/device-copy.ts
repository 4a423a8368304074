// Fills and copies that stay on the devices.

import { cudaError } from '@cu/base';
import type { Backend, DevicePointer, StreamHandle } from '@cu/driver';
import { checkNotCapturing } from './lane.ts';
import type { Span } from './span.ts';
import { currentTimelineIn } from './stack.ts';
import { noteCopy } from './taint.ts';
import { thread } from './thread.ts';
import type { Timeline } from './timeline.ts';
import { Access } from './usage.ts';

/** Sets every element of a span to these bytes. */
export function fill(span: Span, element: Uint8Array, timeline: Timeline): void {
  const { allocation, start, end } = span;
  if (start === end) return;
  allocation.beforeCopy(timeline, Access.Write, start, end);
  timeline.enqueue((cu, stream) =>
    enqueueFill(cu, stream, allocation.pointer + start, end - start, Buffer.from(element)),
  );
  allocation.afterCopy(timeline, { wrote: true });
  noteCopy(timeline, span);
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
export function copy(to: Span, from: Span, timeline: Timeline): void {
  const { byteLength } = from;
  if (byteLength === 0) return;
  const [toContext, fromContext] = [to.allocation.context.handle, from.allocation.context.handle];
  orderCopy(to, from, timeline, (cu, stream, isLocal) => {
    if (isLocal) cu.cuMemcpyDtoDAsync(to.pointer, from.pointer, byteLength, stream);
    else cu.cuMemcpyPeerAsync(to.pointer, toContext, from.pointer, fromContext, byteLength, stream);
  });
}

/** Puts a copy after the work on both its ends, and later work after it. `isLocal` says that they share a context. */
export function orderCopy(
  to: Span,
  from: Span,
  timeline: Timeline,
  enqueue: (cu: Backend, stream: StreamHandle | null, isLocal: boolean) => void,
): void {
  const [target, source] = [to.allocation, from.allocation];
  const isLocal = source.context.is(target.context);
  if (!isLocal && thread.capture) {
    // One that names no stream goes to the target's, where it would run before the recorded work on its source.
    const meant = timeline.handle === null ? currentTimelineIn(source.context) : timeline;
    checkNotCapturing(
      'A copy between contexts',
      meant,
      'a graph belongs to one context',
      'Make it outside the capture.',
    );
  }
  source.beforeCopy(timeline, Access.Read, from.start, from.end);
  target.beforeCopy(timeline, Access.Write, to.start, to.end);
  const visited = timeline.context.is(source.context) ? target.context : source.context;
  visited.whileOpen(() => timeline.enqueue((cu, stream) => enqueue(cu, stream, isLocal)));
  source.afterCopy(timeline, { wrote: false });
  target.afterCopy(timeline, { wrote: true });
  noteCopy(timeline, to, from);
}

/** The error for a copy whose ends share memory. */
export function overlapping(call: string): Error {
  return cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} cannot copy between views that overlap.`,
    'Copy through a third buffer.',
  );
}
