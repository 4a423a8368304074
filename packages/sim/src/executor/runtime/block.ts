import { CudaError } from '@cu/driver';
import { Barrier } from './barrier.ts';
import type { Grid } from './grid.ts';
import { Storage } from './storage.ts';
import { Warp } from './warp.ts';

/** How many steps each warp gets, on average, before another block has a turn. */
const STEPS_PER_TURN = 4096;
/** How many steps a poll of global memory counts for: it may be waiting for a block that is not running. */
const POLL_STEPS = 256;

/** A block of threads, with its shared memory and barriers. The same object serves one block after another. */
export class Block {
  x = 0;
  y = 0;
  z = 0;
  /** Which of the device's places for a block it has. */
  seat = 0;
  readonly shared: Storage;
  readonly sharedBytes: number;
  liveWarps = 0;
  /** Whether a thread has polled global memory in this step. */
  polled = false;
  /** The latest of its warps' clocks. */
  clockNs = 0;
  readonly #warps: Warp[] = [];
  #barriers: (Barrier | undefined)[] = [];
  #cursor = 0;
  #patience = 0;

  constructor(readonly grid: Grid) {
    const { kernel, launch, blockThreads } = grid;
    this.sharedBytes = launch.dynamicSharedBytes
      ? kernel.dynamicSharedOffset + launch.dynamicSharedBytes
      : kernel.staticSharedBytes;
    this.shared = Storage.zeroed(this.sharedBytes);
    for (let first = 0; first < blockThreads; first += 32) {
      this.#warps.push(new Warp(this, first / 32, Math.min(blockThreads - first, 32)));
    }
  }

  /** Becomes the block with this linear index. Shared memory keeps what the last one left, as on the GPU. */
  restart(index: number, seat: number, startNs: number): void {
    const [width, height] = this.grid.launch.grid;
    this.x = (index % width) | 0;
    this.y = (Math.floor(index / width) % height) | 0;
    this.z = (index / (width * height)) | 0;
    this.seat = seat;
    this.clockNs = startNs;
    this.liveWarps = this.#warps.length;
    this.#barriers = [];
    for (const warp of this.#warps) warp.restart(startNs);
    this.startTurn();
  }

  /** Starts a turn, with a warp that the seed picks. */
  startTurn(): void {
    this.#patience = STEPS_PER_TURN * this.#warps.length;
    this.#cursor = this.grid.random(this.#warps.length);
  }

  /** Whether it should let another block run. */
  get turnIsOver(): boolean {
    return this.#patience <= 0;
  }

  /** One of its barriers. */
  barrier(id: number): Barrier {
    this.#barriers[id] ??= new Barrier();
    return this.#barriers[id];
  }

  /** Steps the next warp that can run, and returns how many instructions it ran. */
  step(): number {
    const warp = this.#nextWarp();
    const count = warp.step();
    this.clockNs = Math.max(this.clockNs, warp.clockNs);
    this.#patience -= this.polled ? POLL_STEPS : 1;
    this.polled = false;
    if (warp.live === 0) {
      this.liveWarps--;
      for (const barrier of this.#barriers) barrier?.openIfFull(this.liveWarps);
    }
    return count;
  }

  #nextWarp(): Warp {
    const warps = this.#warps;
    for (let tried = 0; tried < warps.length; tried++) {
      this.#cursor = (this.#cursor + 1) % warps.length;
      const warp = warps[this.#cursor] as Warp;
      if (warp.ready !== 0) return warp;
    }
    throw this.#deadlock();
  }

  #deadlock(): CudaError {
    const counts = new Map<string, number>();
    for (const { threads, live } of this.#warps) {
      for (const { lane, collective, waitLine } of threads) {
        const place = `${collective?.name} (PTX line ${waitLine})`;
        if ((live >> lane) & 1) counts.set(place, (counts.get(place) ?? 0) + 1);
      }
    }
    const places = [...counts].map(([place, count]) => `${count} at ${place}`).join(', ');
    return new CudaError(
      'CU_SIM_DEADLOCK',
      `Block (${this.x}, ${this.y}, ${this.z}) of ${this.grid.kernel.name} cannot go on: all its threads wait, ${places}.\n` +
        '  Every thread that a barrier or a mask names must reach it, or exit.',
    );
  }
}
