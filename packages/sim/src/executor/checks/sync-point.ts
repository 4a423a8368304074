import type { ThreadOrder } from './happens-before.ts';
import type { CheckedThread } from './sanitizer.ts';
import { join, type VectorClock } from './vector-clock.ts';

/** A synchronization object: what a thread did before it released happens before what follows a later acquire. */
export class SyncPoint {
  #known: VectorClock;

  release({ order }: CheckedThread): void {
    if (order) this.#known = join(order.snapshot(), this.#known);
  }

  acquire({ order }: CheckedThread): void {
    order?.acquire(this.#known);
  }
}

/** A word of memory used as a flag: a strong write releases the clock that its thread had at its last fence. */
export class Flag {
  #forDevice: VectorClock;
  /** The clocks that fences of block scope have released, by block. */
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
