// Fills and copies of boxes that stay on the devices.

import type { Backend, StreamHandle } from '@cu/driver';
import { Allocation } from './allocation.ts';
import type { Box } from './box.ts';
import { fill, orderCopy } from './device-copy.ts';
import { Span } from './span.ts';
import { noteCopy } from './taint.ts';
import type { Timeline } from './timeline.ts';
import { Access } from './usage.ts';

/** What the driver cannot fill is copied from a filled buffer of at most this size. */
const maxPatternBytes = 4 << 20;

/** Sets every element of a box to these bytes. */
export function fillBox(box: Box, element: Uint8Array, timeline: Timeline): void {
  const { allocation, start, end } = box;
  const unit = Buffer.from(element.every((byte) => byte === element[0]) ? element.subarray(0, 1) : element);
  allocation.beforeCopy(timeline, Access.Write, start, end);
  if (box.isArray || unit.length > 4) copyPattern(box, unit, timeline);
  else timeline.enqueue((cu, stream) => fillRows(cu, stream, box, unit));
  allocation.afterCopy(timeline, { wrote: true });
  noteCopy(timeline, box);
}

function fillRows(cu: Backend, stream: StreamHandle | null, { pointer, placement }: Box, unit: Buffer): void {
  const { pitch, sliceRows, size } = placement;
  const [rowBytes, height, depth] = size;
  const [rows, slices] = height === sliceRows ? [height * depth, 1] : [height, depth];
  const name = `cuMemsetD2D${(8 * unit.length) as 8 | 16 | 32}Async` as const;
  for (let slice = 0; slice < slices; slice++) {
    cu[name](
      pointer + slice * sliceRows * pitch,
      pitch,
      unit.readUintLE(0, unit.length),
      rowBytes / unit.length,
      rows,
      stream,
    );
  }
}

function copyPattern(box: Box, unit: Uint8Array, timeline: Timeline): void {
  const { byteLength } = box;
  const patternBytes = Math.min(byteLength, maxPatternBytes);
  const pattern = Allocation.create(timeline, patternBytes).track();
  try {
    fill(new Span(pattern, 0, patternBytes), unit, timeline);
    pattern.beforeCopy(timeline, Access.Read, 0, patternBytes);
    timeline.enqueue((cu, stream) => {
      for (let offset = 0; offset < byteLength; offset += patternBytes) {
        box.unpack(cu, stream, offset, pattern.pointer, Math.min(patternBytes, byteLength - offset));
      }
    });
  } finally {
    pattern.end();
  }
}

/** Copies between boxes of one size that do not overlap. They may be in different contexts of one backend. */
export function copyBox(to: Box, from: Box, timeline: Timeline): void {
  const [dstContext, srcContext] = [to.allocation.context.handle, from.allocation.context.handle];
  orderCopy(to, from, timeline, (cu, stream, isLocal) => {
    if (isLocal) cu.cuMemcpy3DAsync(to.copyFrom(from), stream);
    else cu.cuMemcpy3DPeerAsync({ ...to.copyFrom(from), dstContext, srcContext }, stream);
  });
}
