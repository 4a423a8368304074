// A store to a thread's own stack, or of an argument, is no use of a value: under `-G` nearly every value goes that way.

import type { Sanitizer } from '../checks/sanitizer.ts';
import type { View } from './storage.ts';
import type { Thread } from './thread.ts';

/** The taints of the values in one thread's local memory, by the byte. */
export class LocalTaints extends Map<number, number> {
  put(offset: number, taint: number): void {
    if (taint === 0) this.delete(offset);
    else this.set(offset, taint);
  }

  copy(from: number, to: number, byteCount: number): void {
    for (let byte = 0; byte < byteCount; byte++) this.put(to + byte, this.get(from + byte) ?? 0);
  }
}

const isLocal = ({ local }: Thread, view: View) =>
  view === local.words || view === local.halves || view === local.bytes;
const taintsOf = (thread: Thread) => (thread.block.grid.sanitizer as Sanitizer).taints;

/** Notes that a value with a taint, or with none, has been stored at an index of a view. */
export function storeTaint(thread: Thread, view: View, index: number, byteCount: number, taint: number): void {
  if (isLocal(thread, view)) {
    thread.localTaints ??= new LocalTaints();
    thread.warp.isUsed = true;
    for (let byte = 0; byte < byteCount; byte++) thread.localTaints.put(index * view.BYTES_PER_ELEMENT + byte, taint);
  } else if (taint !== 0) taintsOf(thread).confirm(thread, taint);
}

/** The taint that was stored with the value at an index of a view, or 0. */
export function loadTaint(thread: Thread, view: View, index: number, isOnlyCopied: boolean): number {
  const taint = isLocal(thread, view) ? (thread.localTaints?.get(index * view.BYTES_PER_ELEMENT) ?? 0) : 0;
  return taint === 0 || isOnlyCopied ? taint : taintsOf(thread).computedWith(taint);
}
