// A store to a thread's own stack, or of an argument, is no use of a value: under `-G` nearly every value goes that way.

import type { Inspector } from '../checks/sanitizer.ts';
import type { View } from './storage.ts';
import type { Thread } from './thread.ts';

/** The doubts of the values in one thread's local memory, by the byte. */
export class LocalDoubts extends Map<number, number> {
  put(offset: number, doubt: number): void {
    if (doubt === 0) this.delete(offset);
    else this.set(offset, doubt);
  }

  copy(from: number, to: number, byteCount: number): void {
    for (let byte = 0; byte < byteCount; byte++) this.put(to + byte, this.get(from + byte) ?? 0);
  }
}

const isLocal = ({ local }: Thread, view: View) =>
  view === local.words || view === local.halves || view === local.bytes;
const doubtsOf = (thread: Thread) => (thread.block.grid.inspector as Inspector).doubts;

/** Notes that a value with a doubt, or with none, has been stored at an index of a view. */
export function storeDoubt(thread: Thread, view: View, index: number, byteCount: number, doubt: number): void {
  if (isLocal(thread, view)) {
    thread.localDoubts ??= new LocalDoubts();
    thread.warp.isUsed = true;
    for (let byte = 0; byte < byteCount; byte++) thread.localDoubts.put(index * view.BYTES_PER_ELEMENT + byte, doubt);
  } else if (doubt !== 0) doubtsOf(thread).confirm(thread, doubt);
}

/** The doubt that was stored with the value at an index of a view, or 0. */
export function loadDoubt(thread: Thread, view: View, index: number, isOnlyCopied: boolean): number {
  const doubt = isLocal(thread, view) ? (thread.localDoubts?.get(index * view.BYTES_PER_ELEMENT) ?? 0) : 0;
  return doubt === 0 || isOnlyCopied ? doubt : doubtsOf(thread).computedWith(doubt);
}
