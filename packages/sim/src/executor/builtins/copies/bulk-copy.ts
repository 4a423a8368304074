// `cp.async.bulk`, `cp.reduce.async.bulk`, and the stores of `st.async` and `red.async`.

import { addressInPeer } from '../../runtime/cluster-address.ts';
import type { Thread } from '../../runtime/thread.ts';
import { issueInGroup } from './bulk-groups.ts';
import { MemoryBarrierAccess } from './memory-barrier.ts';
import { RangeAccessor, type Reduction, Transfer } from './transfer.ts';

type Space = RangeAccessor['space'];

/** Adds a transfer's targets, which in shared memory start at `address`. */
type AddTargets = (address: number) => void;

/** In place of a multicast's mask of blocks: the addresses are those of the one target. */
export const NO_MULTICAST = -1;

/** What all bulk copies share. One to shared memory completes at a barrier, and one to global memory in a group. */
export class BulkUnit {
  readonly reader: RangeAccessor;
  readonly writer: RangeAccessor;
  readonly #barrier: MemoryBarrierAccess;

  constructor(
    to: Space,
    from: Space,
    reduces: boolean,
    readonly line: number,
  ) {
    this.reader = new RangeAccessor('read', from, line);
    this.writer = new RangeAccessor(reduces ? 'atomic' : 'write', to, line);
    this.#barrier = new MemoryBarrierAccess('read', line);
  }

  /** Starts the transfer that `make` gives, once for each block of a multicast. */
  protected start(
    thread: Thread,
    make: () => [transfer: Transfer, addSources: () => void, addTargets: AddTargets],
    target: number,
    barrier: number,
    mask: number,
  ): void {
    const { block } = thread;
    if (this.writer.space === 'global') {
      const [transfer, addSources, addTargets] = make();
      issueInGroup(thread, transfer, addSources, () => addTargets(target));
      return;
    }
    if (mask !== NO_MULTICAST && mask >>> block.peers.length !== 0) {
      const deed = `sent a copy to the blocks 0x${mask.toString(16)} of a cluster of ${block.peers.length}.`;
      thread.fail(
        'CUDA_ERROR_LAUNCH_FAILED',
        this.line,
        `${deed}\n  Launch it with the cluster that it was written for.`,
      );
    }
    const ranks =
      mask === NO_MULTICAST ? [undefined] : block.peers.map(({ rank }) => rank).filter((rank) => (mask >> rank) & 1);
    for (const rank of ranks) {
      const there = (address: number): number => (rank === undefined ? address : addressInPeer(block, address, rank));
      const [transfer, addSources, addTargets] = make();
      this.#barrier.deliver(thread, there(barrier), transfer, () => {
        addSources();
        addTargets(there(target));
      });
    }
  }

  protected checkAligned(thread: Thread, what: string, value: number, alignment: number): void {
    if (value % alignment === 0) return;
    const deed = `started an asynchronous copy whose ${what} is not a multiple of ${alignment} bytes.`;
    thread.fail('CUDA_ERROR_MISALIGNED_ADDRESS', this.line, `${deed}\n  Align its memory, and its offsets into that.`);
  }
}

/** One instruction that copies a plain range of bytes. */
export class BulkCopy extends BulkUnit {
  constructor(
    to: Space,
    from: Space,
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
    this.#send(thread, byteCount - (byteCount % 16), addSources, target, barrier, mask);
  }

  /** Sends words that the thread has in its registers. */
  store(thread: Thread, target: number, barrier: number, ...words: number[]): void {
    this.checkAligned(thread, 'target', target, 4 * words.length);
    const fill = ({ data }: Transfer): void => new Int32Array(data.buffer).set(words);
    this.#send(thread, 4 * words.length, fill, target, barrier, NO_MULTICAST);
  }

  #send(
    thread: Thread,
    byteCount: number,
    fill: (transfer: Transfer) => void,
    target: number,
    barrier: number,
    mask: number,
  ): void {
    // No range that is longer fits in shared memory, so the rest would only be more of the same finding.
    const length = Math.min(byteCount, thread.block.shared.bytes.length + 16);
    const make = (): [Transfer, () => void, AddTargets] => {
      const transfer = Object.assign(new Transfer(length), { reduction: this.reduction });
      return [transfer, () => fill(transfer), (address) => this.writer.add(transfer, thread, address, 0, length)];
    };
    this.start(thread, make, target, barrier, mask);
  }
}
