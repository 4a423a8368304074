// `cp.async`. A copy lands as late as it may, when something waits for it. Until then its target counts as never
// written, so a read that does not wait is a finding.

import { getOrInsert } from '../../../util/collections.ts';
import { Accessor } from '../../runtime/accessor.ts';
import { perBlock } from '../../runtime/block.ts';
import type { Thread } from '../../runtime/thread.ts';
import { CopyQueue } from './copy-queue.ts';

const queuesOf = perBlock(() => new Map<Thread, CopyQueue>());

/** A thread's copies. */
export function copiesOf(thread: Thread): CopyQueue {
  return getOrInsert(queuesOf(thread.block), thread, () => new CopyQueue());
}

/** One `cp.async` from global to shared memory. */
export class AsyncCopy {
  readonly #reader: Accessor;
  readonly #byteReader: Accessor;
  readonly #writer: Accessor;

  constructor(
    readonly byteCount: number,
    line: number,
  ) {
    this.#reader = new Accessor('read', byteCount, 2, 0, line);
    this.#byteReader = new Accessor('read', 1, 0, 0, line);
    this.#writer = new Accessor('write', byteCount, 2, 0, line, { isCopy: true });
  }

  /** Only the first `sourceBytes` are read, and zeros take the place of the rest. */
  issue(thread: Thread, address: number, lo: number, hi: number, sourceBytes: number): void {
    const words: number[] = [];
    if (sourceBytes >>> 0 >= this.byteCount) {
      const at = this.#reader.global(thread, lo, hi);
      for (let word = 0; word < this.byteCount / 4; word++) words.push(this.#reader.view[at + word] as number);
    } else {
      for (let word = 0; word < this.byteCount / 4; word++) words.push(0);
      for (let byte = 0; byte < sourceBytes; byte++) {
        const at = this.#byteReader.reach('global', thread, lo, hi, byte);
        (words[byte >> 2] as number) |= ((this.#byteReader.view[at] as number) & 0xff) << (8 * byte);
      }
    }
    this.#writer.unwrite(thread, address);
    copiesOf(thread).add(() => {
      const at = this.#writer.shared(thread, address);
      this.#writer.view.set(words, at);
    });
  }
}
