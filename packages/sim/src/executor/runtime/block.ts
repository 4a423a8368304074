import { BlockOrder } from '../checks/happens-before.ts';
import type { Shadow } from '../checks/shadow.ts';
import { Barrier } from './barrier.ts';
import type { Cluster } from './cluster.ts';
import type { ClusterBarrier } from './cluster-barrier.ts';
import { deadlockOf } from './deadlock.ts';
import { Divergence } from './divergence.ts';
import type { Grid, Resident } from './grid.ts';
import { Storage } from './storage.ts';
import { Warp } from './warp.ts';

/** How many steps each warp gets, on average, before another block has a turn. */
const STEPS_PER_TURN = 4096;
/** How many steps a poll of global memory counts for: it may be waiting for a block that is not running. */
const POLL_STEPS = 256;

/** A block of threads, with its shared memory and barriers. The same object serves one block after another. */
export class Block implements Resident {
  x = 0;
  y = 0;
  z = 0;
  /** Which of the device's slots for a resident block it occupies. */
  slot = 0;
  readonly shared: Storage;
  /** As a GPU would count it. */
  readonly sharedBytes: number;
  // These three are absent when checks are off.
  readonly shadow: Shadow | undefined;
  readonly order: BlockOrder | undefined;
  readonly divergence: Divergence | undefined;
  /** Whether a thread has exited since the last barrier of the whole block. */
  hasExits = false;
  liveWarps = 0;
  /** Whether a thread has polled global memory in this step. */
  polled = false;
  /** The latest of its warps' clocks. */
  clockNs = 0;
  readonly warps: Warp[] = [];
  /** The blocks of its cluster, by rank. Without one, a block is a cluster of its own. */
  readonly peers: readonly Block[];
  readonly rank: number;
  /** Made on first use, by the block of rank 0. */
  clusterBarrier: ClusterBarrier | undefined;
  /** Finishes the asynchronous work that no thread has waited for. */
  atExit: (() => void) | undefined;
  #barriers: (Barrier | undefined)[] = [];
  #cursor = 0;
  #patience = 0;

  constructor(
    readonly grid: Grid,
    readonly cluster?: Cluster,
  ) {
    this.peers = cluster?.blocks ?? [this];
    this.rank = cluster?.blocks.length ?? 0;
    const { kernel, launch, blockThreads, sanitizer } = grid;
    this.sharedBytes = kernel.shared.totalBytes(launch.dynamicSharedBytes);
    const bytes = new Uint8Array(kernel.shared.dynamicOffset + launch.dynamicSharedBytes);
    this.shared = new Storage(bytes);
    this.shadow = sanitizer?.shadowOfShared(bytes);
    this.order = sanitizer && new BlockOrder(blockThreads);
    this.divergence = sanitizer && new Divergence(sanitizer);
    for (let first = 0; first < blockThreads; first += 32) {
      this.warps.push(new Warp(this, first / 32, Math.min(blockThreads - first, 32)));
    }
  }

  /** Becomes the block with this linear index. Shared memory keeps what the last one left, as on the GPU. */
  restart(index: number, slot: number, startNs: number): void {
    const [width, height] = this.grid.launch.grid;
    const row = Math.floor(index / width);
    this.x = (index - row * width) | 0;
    this.y = (row % height) | 0;
    this.z = (row / height) | 0;
    this.slot = slot;
    this.clockNs = startNs;
    this.liveWarps = this.warps.length;
    if (this.#barriers.length > 0) this.#barriers = [];
    this.clusterBarrier = this.atExit = undefined;
    this.hasExits = false;
    this.shadow?.clear();
    this.order?.restart(index);
    const { reservedBytes } = this.grid.kernel.shared;
    if (reservedBytes > 0) {
      this.shared.bytes.fill(0, 0, reservedBytes);
      this.shadow?.written.add(0, reservedBytes);
    }
    for (const warp of this.warps) warp.restart(startNs);
    this.startTurn();
  }

  /** Starts a turn, with a warp that the seed picks. */
  startTurn(): void {
    this.#patience = STEPS_PER_TURN * this.warps.length;
    this.#cursor = this.grid.random(this.warps.length);
  }

  /** Whether it should let another block run. */
  get turnIsOver(): boolean {
    return this.#patience <= 0;
  }

  /** One of its barriers. */
  barrier(id: number): Barrier {
    this.#barriers[id] ??= new Barrier(this);
    return this.#barriers[id];
  }

  /** Steps the next warp that can run, and returns how many instructions it ran. */
  step(): number {
    const warp = this.#nextWarp();
    const count = warp.step();
    this.clockNs = Math.max(this.clockNs, warp.clockNs);
    this.#patience -= this.polled ? POLL_STEPS : 1;
    this.polled = false;
    this.grid.afterTurn(warp);
    if (warp.live === 0) {
      this.liveWarps--;
      if (this.#barriers.length > 0) for (const barrier of this.#barriers) barrier?.openIfFull();
      this.peers[0]?.clusterBarrier?.openIfFull();
      if (this.liveWarps === 0) {
        this.divergence?.end();
        this.atExit?.();
      }
    }
    return count;
  }

  #nextWarp(): Warp {
    const warps = this.warps;
    for (let tried = 0; tried < warps.length; tried++) {
      this.#cursor = this.#cursor + 1 < warps.length ? this.#cursor + 1 : 0;
      const warp = warps[this.#cursor] as Warp;
      if (warp.ready !== 0) return warp;
    }
    throw deadlockOf('block', warps);
  }
}

/** State that few kernels need, so it is made on first use: anew for each block that a `Block` object serves. */
export function perBlock<T>(make: () => T): (block: Block) => T {
  const kept = new WeakMap<Block, { x: number; y: number; z: number; value: T }>();
  return (block) => {
    const { x, y, z } = block;
    const found = kept.get(block);
    if (found?.x === x && found.y === y && found.z === z) return found.value;
    const value = make();
    kept.set(block, { x, y, z, value });
    return value;
  };
}
