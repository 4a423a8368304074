import type { Contender } from '../common/figures.ts';

/** A way to run many small kernels. It is sampled in microseconds a launch, and shown as a rate. */
export interface Rate {
  readonly title: string;
  /** The figure that stands for this one among the peers. */
  readonly peersAs?: string;
  /** The rate that ours is compared with, and the least multiple of it that ours must reach. */
  readonly against?: { readonly who: Contender; readonly key: string; readonly name: string; readonly least?: number };
}

const cLoop = { who: 'C', key: 'loop', name: "C's loop" } as const;

/** Every rate, by the key that all contenders report it under. */
export const rates = {
  loop: { title: 'a loop of launches', against: cLoop },
  batch: { title: 'a million through `Batch`', peersAs: 'loop', against: { ...cLoop, least: 4 } },
  batchMixed: { title: '`Batch`, two kernels and four sizes at random', peersAs: 'loop', against: cLoop },
  replay: { title: 'graph replay', peersAs: 'loop', against: { ...cLoop, least: 15 } },
  oneThread: { title: 'a loop on one Worker or thread' },
  manyThreads: {
    title: 'loops on eight, in one context',
    against: { who: 'cu', key: 'oneThread', name: 'one Worker', least: 2.5 },
  },
} as const satisfies Record<string, Rate>;

/** One contender's samples. */
export type RateSamples = Partial<Record<keyof typeof rates, number[]>>;

/** The size of the work, which is the same for all contenders. */
export const smallWorkload = {
  /** The threads of a launch, and the elements of its part of the buffer. */
  partLength: 32,
  batchLaunches: 1_000_000,
  mixedLaunches: 200_000,
  loopLaunches: 50_000,
  graph: { kernels: 1024, streams: 32, replays: 250 },
  threads: 8,
  launchesPerThread: 20_000,
  samples: 3,
};
