import type { CheckedThread } from './checked-thread.ts';
import type { ThreadOrder } from './happens-before.ts';
import { join, type VectorClock } from './vector-clock.ts';

/** A place where threads meet: what any did before its release is known to all who acquire later. */
export class SyncPoint {
  #known: VectorClock;

  release({ order }: CheckedThread): void {
    if (order) this.#known = join(order.snapshot(), this.#known);
  }

  acquire({ order }: CheckedThread): void {
    order?.acquire(this.#known);
  }
}

/** A word of memory through which threads hand over: a strong write passes on what its thread knew at its last fence. */
export class Flag {
  #forDevice: VectorClock;
  /** What fences of a block's reach have passed on, by the block. */
  #forBlocks: Map<number, VectorClock> | undefined;

  write({ forBlock, forDevice, block }: ThreadOrder): void {
    this.#forDevice = join(forDevice, this.#forDevice);
    if (forBlock === forDevice) return;
    this.#forBlocks ??= new Map();
    this.#forBlocks.set(block.first, join(forBlock, this.#forBlocks.get(block.first)));
  }

  /** The reader needs no fence: working code, NVIDIA's samples among it, often has only the writer's. */
  read(order: ThreadOrder): void {
    order.acquire(this.#forDevice);
    order.acquire(this.#forBlocks?.get(order.block.first));
  }
}
