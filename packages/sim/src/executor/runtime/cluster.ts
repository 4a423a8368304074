import type { ThreadOrder } from '../checks/happens-before.ts';
import { placeOf } from '../dim3.ts';
import type { Site } from '../interface.ts';
import { Block } from './block.ts';
import { deadlockOf } from './deadlock.ts';
import type { Grid, Resident } from './grid.ts';
import type { Thread } from './thread.ts';
import type { Warp } from './warp.ts';

/** The last access that one thread has made to the shared memory of another block. */
interface Visit {
  readonly stamp: number;
  readonly thread: Thread;
  readonly line: number;
}

/** Blocks that start together and take turns step by step. The same object serves one cluster after another. */
export class Cluster implements Resident {
  /** By rank. */
  readonly blocks: Block[] = [];
  readonly warps: readonly Warp[];
  slot = 0;
  /** For each block, by the visitor's number in the launch. */
  readonly #visits: Map<number, Visit>[];
  #cursor = 0;

  constructor(readonly grid: Grid) {
    for (let rank = 0; rank < grid.clusterBlocks; rank++) this.blocks.push(new Block(grid, this));
    this.warps = this.blocks.flatMap(({ warps }) => warps);
    this.#visits = this.blocks.map(() => new Map());
    const orders = this.blocks.flatMap(({ order }) => order ?? []);
    for (const order of orders) order.peers = orders;
  }

  get liveWarps(): number {
    return this.blocks.reduce((sum, { liveWarps }) => sum + liveWarps, 0);
  }

  get clockNs(): number {
    return Math.max(...this.blocks.map(({ clockNs }) => clockNs));
  }

  get turnIsOver(): boolean {
    return this.blocks.some(({ turnIsOver }) => turnIsOver);
  }

  restart(index: number, slot: number, startNs: number): void {
    const { clusterShape, launch } = this.grid;
    const [[gridX, gridY], [width, height, depth]] = [launch.grid, clusterShape];
    const [column, row, layer] = placeOf(index, [gridX / width, gridY / height, 1]);
    this.slot = slot;
    for (const [rank, block] of this.blocks.entries()) {
      const [dx, dy, dz] = placeOf(rank, clusterShape);
      const [x, y, z] = [column * width + dx, row * height + dy, layer * depth + dz];
      block.restart((z * gridY + y) * gridX + x, slot * this.blocks.length + rank, startNs);
    }
  }

  startTurn(): void {
    for (const block of this.blocks) block.startTurn();
  }

  step(): number {
    for (let tried = 0; tried < this.blocks.length; tried++) {
      this.#cursor = (this.#cursor + 1) % this.blocks.length;
      const block = this.blocks[this.#cursor] as Block;
      if (block.warps.every(({ ready }) => ready === 0)) continue;
      const count = block.step();
      if (block.liveWarps === 0) this.#checkExit(block);
      return count;
    }
    throw deadlockOf('cluster', this.warps);
  }

  /** Notes an access to the shared memory of `host`, which must not end until it knows that the access is over. */
  visit(thread: Thread, host: Block, line: number): void {
    const { order } = thread;
    if (!order) return;
    if (host.liveWarps === 0) this.#reportExit(thread.siteAt(line), host);
    else this.#visits[host.rank]?.set(order.threadId, { stamp: order.warp.stamp, thread, line });
  }

  #checkExit(host: Block): void {
    const visits = this.#visits[host.rank] as Map<number, Visit>;
    for (const [threadId, { stamp, thread, line }] of visits) {
      const knows = ({ order }: Thread): boolean => (order as ThreadOrder).knows(threadId, stamp);
      if (!host.warps.some(({ threads }) => threads.some(knows))) this.#reportExit(thread.siteAt(line), host);
    }
    visits.clear();
  }

  #reportExit(site: Site, { x, y, z }: Block): void {
    this.grid.sanitizer?.note(
      'CU_SIM_USE_AFTER_FREE',
      () => [site],
      (who) =>
        `${who} used the shared memory of block (${x}, ${y}, ${z}), which may have ended by then.\n` +
        'Have the blocks of a cluster meet at cluster.sync() before any of them ends.',
    );
  }
}
