import type { BlockOrder, ThreadOrder } from './happens-before.ts';
import type { CheckedThread } from './sanitizer.ts';
import { join, type VectorClock } from './vector-clock.ts';

/** A synchronization object: what a thread did before it released happens before what follows a later acquire. */
export class SyncPoint {
  #known: VectorClock;

  /** A relaxed arrival, which does not `release`, passes on only what the thread knew at its last fence. */
  release({ order, block }: CheckedThread, releases = true): void {
    if (!order) return;
    const fenced = block.grid.clusterBlocks > 1 ? order.forCluster : order.forBlock;
    this.pass(releases ? order.snapshot() : fenced);
  }

  pass(clock: VectorClock): void {
    this.#known = join(clock, this.#known);
  }

  acquire({ order }: CheckedThread): void {
    order?.acquire(this.#known);
  }
}

const clusterKey = ({ peers }: BlockOrder): number => -(peers[0] as BlockOrder).first;

/** A word of memory used as a flag: a strong write releases the clock that its thread had at its last fence. */
export class Flag {
  #forDevice: VectorClock;
  /** The clocks that narrower fences have released: by a block's first thread, and by its negative for a cluster. */
  #forGroups: Map<number, VectorClock> | undefined;

  write({ forBlock, forCluster, forDevice, block }: ThreadOrder): void {
    this.#forDevice = join(forDevice, this.#forDevice);
    if (forBlock === forDevice) return;
    this.#forGroups ??= new Map();
    this.#forGroups.set(block.first, join(forBlock, this.#forGroups.get(block.first)));
    if (forCluster !== forDevice)
      this.#forGroups.set(clusterKey(block), join(forCluster, this.#forGroups.get(clusterKey(block))));
  }

  /** The reader needs no fence: working code, NVIDIA's samples among it, often has only the writer's. */
  read(order: ThreadOrder): void {
    order.acquire(this.#forDevice);
    order.acquire(this.#forGroups?.get(order.block.first));
    order.acquire(this.#forGroups?.get(clusterKey(order.block)));
  }
}
