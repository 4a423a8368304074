// How much memory this process has. What is free on a GPU would not do, since other processes change that.

import { spawnSync } from 'node:child_process';
import { setTimeout } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import type { Simulator } from '@cu/sim';
import koffi from 'koffi';
import { collectGarbage } from '../common/garbage.ts';

/** A way to measure device memory. */
export interface Gauge {
  readonly unit: string;
  /** `undefined` if there is no telling. */
  read(): number | undefined;
  /** How far it may rise in a round for no fault of the library's. */
  readonly slack: number;
  /** What it shows of the one buffer that a terminated Worker may have been allocating or freeing. */
  readonly perTermination: number;
  /** How far the host's memory may rise in a run beside it, as caches fill and heaps are collected or not. */
  readonly hostSlackMiB: number;
}

/** Counts a simulated machine's allocations, pinned ones too. Its thread has up to 100 MiB of garbage at a reading. */
export function simulatorGauge(machine: Simulator): Gauge {
  return {
    unit: 'allocations',
    read: () => machine.allocations().length,
    slack: 0,
    perTermination: 1,
    hostSlackMiB: 128,
  };
}

/** Asks the driver what this process has on all GPUs. A pool takes memory 32 MiB at a time, and a buffer can span two. */
export const gpuGauge: Gauge = { unit: 'MiB', read: ownGpuMiB, slack: 16, perTermination: 64, hostSlackMiB: 8 };

function ownGpuMiB(): number | undefined {
  const query = ['--query-compute-apps=pid,used_memory', '--format=csv,noheader,nounits'];
  const rows = (spawnSync('nvidia-smi', query, { encoding: 'utf8' }).stdout ?? '').split('\n');
  // Some containers are shown the host's process ids, or none.
  const own = rows.map((row) => row.split(',').map(Number)).filter(([pid]) => pid === process.pid);
  return own.reduce((sum, [, used = 0]) => sum + used, 0) || undefined;
}

/** The process's resident memory, without what the collector and the C library would give back if they were asked. */
export async function hostMiB(): Promise<number> {
  // Shared memory is freed in the background, after a collection.
  for (let pass = 0; pass < 2; pass++) {
    await setTimeout(20);
    collectGarbage();
  }
  callGlibc('int malloc_trim(size_t)', 0);
  return Math.round(process.memoryUsage.rss() / 2 ** 20);
}

let probeCount = 0;

/** How many threads Node has started, the library's own among them. */
export async function threadCount(): Promise<number> {
  const probe = new Worker('', { eval: true });
  const { threadId } = probe;
  await probe.terminate();
  return threadId - ++probeCount;
}

const M_MMAP_THRESHOLD = -3;

/**
 * Has large blocks go back to the system when they are freed. Left alone, glibc raises this threshold, and then each
 * thread's arena keeps tens of megabytes that `malloc_trim` does not reach.
 */
export function steadyHostMemory(): void {
  callGlibc('int mallopt(int, int)', M_MMAP_THRESHOLD, 128 << 10);
}

function callGlibc(prototype: string, ...args: number[]): void {
  try {
    koffi.load(null).func(prototype)(...args);
  } catch {
    // With another C library the readings are only noisier.
  }
}
