// PTX has no structs, so padding is known by how it lies among written bytes and by who copies it.

import { alignUp } from '../address-space.ts';
import type { WrittenBytes } from '../written-bytes.ts';
import { MAX_CELL_SHIFT, PAGE_SHIFT } from './page.ts';
import type { Shadow } from './shadow.ts';

const MAX_PADDING_BYTES = 32;
/** For structs that several threads copy between them. A longer period is more likely a row of a matrix. */
const MAX_STRUCT_BYTES = 64;

/** Whether an unwritten byte that thread `threadId` has copied is likely to be padding. */
export function isPadding(shadow: Shadow, offset: number, threadId: number): boolean {
  const limit = Math.max(offset - MAX_PADDING_BYTES, 0);
  let member = offset - 1;
  while (member >= limit && !shadow.written.has(member)) member--;
  return member >= limit && (hasRead(shadow, member, threadId) || recurs(shadow.written, member + 1, offset));
}

/** A thread that copies a struct also reads the member before the padding. */
function hasRead(shadow: Shadow, offset: number, threadId: number): boolean {
  const { reads, others, shift } = shadow.pageAt(offset, MAX_CELL_SHIFT);
  const at = ((offset % 2 ** PAGE_SHIFT) >> shift) << 1;
  // Where several have read it, this thread's record may be gone.
  return reads?.[at] === threadId || Boolean(others?.[at]);
}

/** Whether the gap from `start` that holds `offset` ends where alignment would, and is in the next or last struct too. */
function recurs(written: WrittenBytes, start: number, offset: number): boolean {
  const isWritten = (at: number) => at >= 0 && at < written.byteCount && written.has(at);
  const isGap = (from: number, to: number) => {
    for (let at = from; at < to; at++) if (isWritten(at)) return false;
    return isWritten(from - 1);
  };
  for (let align = 2; align <= 16; align *= 2) {
    const end = alignUp(start, align);
    if (offset >= end || !isGap(start, end)) continue;
    // A struct with padding has a member as long as its alignment, besides the one before the gap.
    for (let period = align; period <= MAX_STRUCT_BYTES; period += align) {
      const isBelow = isGap(start - period, end - period) && isWritten(end - period);
      if (isBelow || (isGap(start + period, end + period) && isWritten(end))) return period > align;
    }
  }
  return false;
}
