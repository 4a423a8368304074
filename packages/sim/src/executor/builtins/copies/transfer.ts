import type { Access } from '../../interface.ts';
import { Accessor } from '../../runtime/accessor.ts';
import type { View } from '../../runtime/storage.ts';
import type { Thread } from '../../runtime/thread.ts';

/** Bytes of memory, from `at` in `view`, that go with those of a transfer's data from `position`. */
interface Run {
  readonly view: View;
  readonly at: number;
  readonly position: number;
  length: number;
}

/** The spaces between which bulk copies go. */
export type CopySpace = 'global' | 'shared';

/** Changes each element of `target` by the one of `source`. */
export type Reduction = (target: DataView, source: DataView) => void;

const viewOf = ({ buffer, byteOffset }: ArrayBufferView, at: number, length: number): DataView =>
  new DataView(buffer, byteOffset + at, length);

/** What a bulk copy moves. Its accesses are checked as it is issued, and its bytes move when it lands. */
export class Transfer {
  readonly data: Int8Array;
  readonly sources: Run[] = [];
  readonly targets: Run[] = [];
  /** Changes what is read from memory. The rest of the data stays as it is. */
  convert: ((data: DataView) => void) | undefined;

  constructor(
    byteCount: number,
    readonly reduction: Reduction | undefined,
  ) {
    this.data = new Int8Array(byteCount);
  }

  read(): void {
    for (const { view, at, position, length } of this.sources) {
      this.data.set(view.subarray(at, at + length), position);
      this.convert?.(viewOf(this.data, position, length));
    }
  }

  write(): void {
    const { data, reduction } = this;
    for (const { view, at, position, length } of this.targets) {
      if (reduction) reduction(viewOf(view, at, length), viewOf(data, position, length));
      else view.set(data.subarray(position, position + length), at);
    }
  }
}

/** One instruction's accesses to ranges of any length, in one space. */
export class RangeAccessor {
  /** For 16, 8, 4, 2 and 1 bytes. */
  readonly #accessors: Accessor[];

  constructor(
    readonly kind: Access['kind'],
    readonly space: CopySpace,
    line: number,
  ) {
    const traits = { observes: false };
    this.#accessors = [16, 8, 4, 2, 1].map((byteCount) => new Accessor(kind, byteCount, 0, 0, line, traits));
  }

  /** Checks the range, and adds it to the transfer's sources or targets. */
  add(transfer: Transfer, thread: Thread, address: number, position: number, length: number): void {
    const runs = this.kind === 'read' ? transfer.sources : transfer.targets;
    for (let done = 0; done < length; ) {
      const start = address + done;
      const fits = ({ byteCount }: Accessor): boolean => byteCount <= length - done && start % byteCount === 0;
      const accessor = this.#accessors.find(fits) as Accessor;
      const at = accessor.reach(this.space, thread, start | 0, Math.floor(start / 2 ** 32), 0);
      const { view, byteCount } = accessor;
      const last = runs.at(-1);
      const follows =
        last?.view === view && last.at + last.length === at && last.position + last.length === position + done;
      if (follows) last.length += byteCount;
      else runs.push({ view, at, position: position + done, length: byteCount });
      done += byteCount;
    }
  }
}
