import { CudaError } from '@cu/base';
import { Sanitizer } from '../checks/sanitizer.ts';
import { countOf, type Dim3 } from '../dim3.ts';
import { describeSite } from '../errors.ts';
import type { Execution, Launch, Stuck } from '../interface.ts';
import { Block } from './block.ts';
import { INSTRUCTIONS_PER_NS, readsPerDoubling } from './clock.ts';
import { Cluster } from './cluster.ts';
import type { CompiledKernel } from './code.ts';
import { StallProbe } from './stall.ts';
import { Storage } from './storage.ts';
import type { Warp } from './warp.ts';

/** A launch that has run this many instructions, and then each time twice as many, is probed for a stall. */
const FIRST_PROBE = 1 << 16;

/**
 * Blocks start in a seeded order, but only within groups of this many. Single-pass scans, CUB's among them, count on
 * blocks starting roughly in order, as they do on every GPU.
 */
const SHUFFLED_BLOCKS = 16;

/** What starts as a whole: a block, or a cluster of them. */
export interface Resident {
  readonly warps: readonly Warp[];
  readonly liveWarps: number;
  readonly slot: number;
  readonly clockNs: number;
  readonly turnIsOver: boolean;
  /** Becomes the one with this linear index. */
  restart(index: number, slot: number, startNs: number): void;
  startTurn(): void;
  /** Steps one warp, and returns how many instructions it ran. */
  step(): number;
}

/**
 * One launch. It runs one block to its end and then the next, which keeps memory small and caches warm. Only a block
 * that outlasts its turn brings in another beside it, up to as many as a GPU holds at once. Clusters are run likewise.
 */
export class Grid implements Execution {
  instructions = 0;
  readonly params: Storage;
  readonly blockThreads: number;
  readonly clusterShape: Dim3;
  readonly clusterBlocks: number;
  readonly readsPerDoubling: number;
  /** Absent when checks are off. */
  readonly sanitizer: Sanitizer<StallProbe> | undefined;
  /** The accessors and checks that have cached a region. They must drop it when the slice ends. */
  readonly caching: { forget(): void }[] = [];
  /** What has been reported, so that an instruction is reported once and not once for each thread. */
  readonly reported = new Set<object>();
  readonly #residentCount: number;
  readonly #slotCount: number;
  /** When each slot's last block ended. */
  readonly #slotFreeNs: number[] = [];
  readonly #unstarted: number[] = [];
  readonly #paused: Resident[] = [];
  readonly #spare: Resident[] = [];
  #current: Resident | undefined;
  #started = 0;
  #latestNs = 0;
  #nextProbe = FIRST_PROBE;
  #randomState: number;

  constructor(
    readonly kernel: CompiledKernel,
    readonly launch: Launch,
  ) {
    const { grid, block, params, seed } = launch;
    this.params = new Storage(new Uint8Array(params));
    this.blockThreads = countOf(block);
    const blockCount = countOf(grid);
    this.clusterShape = launch.cluster ?? [1, 1, 1];
    this.clusterBlocks = countOf(this.clusterShape);
    this.#residentCount = blockCount / this.clusterBlocks;
    this.sanitizer = launch.report && new Sanitizer(kernel, launch);
    this.#slotCount = Math.max(
      1,
      Math.floor((launch.multiprocessors * launch.blocksPerMultiprocessor) / this.clusterBlocks),
    );
    this.readsPerDoubling = readsPerDoubling(this.blockThreads * blockCount);
    this.#randomState = seed | 0;
  }

  /** The time of the slowest chain of blocks, or the time that the device needs for all the work if that is longer. */
  get elapsedNs(): number {
    return Math.ceil(Math.max(this.#latestNs, this.instructions / INSTRUCTIONS_PER_NS));
  }

  get stuck(): Stuck | undefined {
    const running = [...this.#paused, ...(this.#current ? [this.#current] : [])];
    const waiting = this.#residentCount - this.#started;
    if (waiting > 0 && running.length < this.#slotCount) return undefined;
    return this.sanitizer?.probe?.verdict(running, waiting * this.clusterBlocks);
  }

  // The budget decides only where a slice ends, never what runs next, so results do not depend on it.
  run(budget: number): boolean {
    const end = this.instructions + budget;
    try {
      this.#current ??= this.#nextBlock();
      while (this.#current) {
        this.#step(this.#current);
        this.#current ??= this.#nextBlock();
        if (this.instructions >= end) break;
      }
      if (!this.#current) this.end();
      return !this.#current;
    } catch (error) {
      this.end();
      throw error;
    } finally {
      for (const accessor of this.caching.splice(0)) accessor.forget();
    }
  }

  /** Lets the checks look at a warp that has had its turn. */
  afterTurn(warp: Warp): void {
    const { sanitizer } = this;
    if (!sanitizer) return;
    sanitizer.taints.judgeCopies();
    sanitizer.probe?.afterTurn(warp);
    if (sanitizer.probe?.hasFailed) sanitizer.probe = undefined;
  }

  /** A seeded whole number below `limit`. */
  random(limit: number): number {
    this.#randomState = (this.#randomState + 0x9e3779b9) | 0;
    let bits = Math.imul(this.#randomState ^ (this.#randomState >>> 16), 0x85ebca6b);
    bits = Math.imul(bits ^ (bits >>> 13), 0xc2b2ae35);
    return (bits >>> 8) % limit;
  }

  end(): void {
    this.launch.services.end();
    this.sanitizer?.end();
  }

  #overBudget({ warps }: Resident): CudaError {
    const { stuck } = this;
    if (stuck) return new CudaError(stuck.code, stuck.message);
    const warp = warps.find(({ live }) => live !== 0) as Warp;
    const thread = warp.first(warp.ready || warp.live);
    return new CudaError(
      'CU_SIM_INSTRUCTION_BUDGET',
      `${describeSite(thread.siteAt(thread.nextLine))} was still running when the launch had used up its budget ` +
        `of ${this.launch.instructionBudget} instructions.\n` +
        '  Look for a loop that does not end, or raise the option instructionBudget (CU_SIM_INSTRUCTION_BUDGET).',
    );
  }

  #step(block: Resident): void {
    if (this.instructions > this.launch.instructionBudget) throw this.#overBudget(block);
    if (this.sanitizer && this.instructions > this.#nextProbe) {
      this.sanitizer.probe ??= new StallProbe();
      this.#nextProbe *= 2;
    }
    this.instructions += block.step();
    this.#latestNs = Math.max(this.#latestNs, block.clockNs);
    if (block.liveWarps === 0) {
      this.#slotFreeNs[block.slot] = block.clockNs;
      this.#spare.push(block);
      this.#current = undefined;
    } else if (block.turnIsOver) {
      const newcomer = this.#paused.length + 1 < this.#slotCount ? this.#startBlock() : undefined;
      if (newcomer) this.#paused.push(newcomer);
      this.#paused.push(block);
      this.#current = undefined;
    }
  }

  #nextBlock(): Resident | undefined {
    const block = this.#paused.shift();
    block?.startTurn();
    return block ?? this.#startBlock();
  }

  #startBlock(): Resident | undefined {
    const unstarted = this.#unstarted;
    if (unstarted.length === 0) {
      const end = Math.min(this.#started + SHUFFLED_BLOCKS, this.#residentCount);
      for (let index = this.#started; index < end; index++) unstarted.push(index);
      if (unstarted.length === 0) return undefined;
    }
    const index = takeAt(unstarted, this.random(unstarted.length));
    const slot = this.#started++ % this.#slotCount;
    const block = this.#spare.pop() ?? (this.clusterBlocks > 1 ? new Cluster(this) : new Block(this));
    block.restart(index, slot, this.#slotFreeNs[slot] ?? 0);
    return block;
  }
}

/** Removes an element and keeps the order of the rest, without the array that `splice` would make. */
function takeAt(list: number[], position: number): number {
  const taken = list[position] as number;
  for (let at = position + 1; at < list.length; at++) list[at - 1] = list[at] as number;
  list.pop();
  return taken;
}
