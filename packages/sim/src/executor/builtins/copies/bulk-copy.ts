// `cp.async.bulk`, `cp.reduce.async.bulk`, and the stores of `st.async` and `red.async`.

import { hex } from '../../errors.ts';
import { addressInPeer } from '../../runtime/cluster-address.ts';
import type { Thread } from '../../runtime/thread.ts';
import { issueInGroup } from './bulk-groups.ts';
import { MemoryBarrierAccess } from './memory-barrier.ts';
import { type CopySpace, RangeAccessor, type Reduction, Transfer } from './transfer.ts';

/** What one issue of a copy moves. A multicast makes a `Transfer` of it for each block. */
interface Copy {
  readonly byteCount: number;
  readonly reduction: Reduction | undefined;
  addSources(transfer: Transfer): void;
  /** Targets in shared memory, and those of a plain copy, start at `address`. */
  addTargets(transfer: Transfer, address: number): void;
}

/** In place of a multicast's mask of blocks: the addresses are those of the one target. */
export const NO_MULTICAST = -1;

/** What all bulk copies share. One to shared memory completes at a barrier, and one to global memory in a group. */
export class BulkUnit {
  readonly reader: RangeAccessor;
  readonly writer: RangeAccessor;
  readonly #barrier: MemoryBarrierAccess;

  constructor(
    to: CopySpace,
    from: CopySpace,
    reduces: boolean,
    readonly line: number,
  ) {
    this.reader = new RangeAccessor('read', from, line);
    this.writer = new RangeAccessor(reduces ? 'atomic' : 'write', to, line);
    this.#barrier = new MemoryBarrierAccess('read', line);
  }

  /** Starts a copy, once for each block of a multicast. */
  protected start(thread: Thread, copy: Copy, target: number, barrier: number, mask: number): void {
    const { block } = thread;
    const { byteCount, reduction, addSources, addTargets } = copy;
    if (this.writer.space === 'global') {
      const transfer = new Transfer(byteCount, reduction);
      issueInGroup(
        thread,
        transfer,
        () => addSources(transfer),
        () => addTargets(transfer, target),
      );
      return;
    }
    if (mask !== NO_MULTICAST && mask >>> block.peers.length !== 0) {
      const deed = `sent a copy to the blocks ${hex(mask)} of a cluster of ${block.peers.length}.`;
      thread.fail('CUDA_ERROR_LAUNCH_FAILED', this.line, deed, 'Launch it with the cluster that it was written for.');
    }
    const ranks =
      mask === NO_MULTICAST ? [undefined] : block.peers.map(({ rank }) => rank).filter((rank) => (mask >> rank) & 1);
    for (const rank of ranks) {
      const there = (address: number): number => (rank === undefined ? address : addressInPeer(block, address, rank));
      const transfer = new Transfer(byteCount, reduction);
      this.#barrier.deliver(thread, there(barrier), transfer, () => {
        addSources(transfer);
        addTargets(transfer, there(target));
      });
    }
  }

  protected checkAligned(thread: Thread, what: string, value: number, alignment: number): void {
    if (value % alignment === 0) return;
    const deed = `started an asynchronous copy whose ${what} is not a multiple of ${alignment} bytes.`;
    thread.fail('CUDA_ERROR_MISALIGNED_ADDRESS', this.line, deed, 'Align its memory, and its offsets into that.');
  }
}

/** One instruction that copies a plain range of bytes. */
export class BulkCopy extends BulkUnit {
  constructor(
    to: CopySpace,
    from: CopySpace,
    readonly reduction: Reduction | undefined,
    line: number,
  ) {
    super(to, from, reduction !== undefined, line);
  }

  copy(thread: Thread, target: number, source: number, byteCount: number, barrier: number, mask: number): void {
    this.checkAligned(thread, 'target', target, 16);
    this.checkAligned(thread, 'source', source, 16);
    const addSources = (transfer: Transfer): void => this.reader.add(transfer, thread, source, 0, transfer.data.length);
    // The engine counts in chunks of 16 bytes, so it drops a remainder with no fault.
    this.start(thread, this.#copyOf(thread, byteCount - (byteCount % 16), addSources), target, barrier, mask);
  }

  /** Sends words that the thread has in its registers. */
  store(thread: Thread, target: number, barrier: number, ...words: number[]): void {
    this.checkAligned(thread, 'target', target, 4 * words.length);
    const fill = ({ data }: Transfer): void => new Int32Array(data.buffer).set(words);
    this.start(thread, this.#copyOf(thread, 4 * words.length, fill), target, barrier, NO_MULTICAST);
  }

  #copyOf(thread: Thread, askedBytes: number, addSources: Copy['addSources']): Copy {
    // No range that is longer fits in shared memory, so the rest would only be more of the same finding.
    const byteCount = Math.min(askedBytes, thread.block.shared.bytes.length + 16);
    const addTargets: Copy['addTargets'] = (transfer, address) =>
      this.writer.add(transfer, thread, address, 0, byteCount);
    return { byteCount, reduction: this.reduction, addSources, addTargets };
  }
}
