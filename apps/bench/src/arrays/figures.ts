/** One piece of work on arrays. */
export interface ArrayFigure {
  readonly title: string;
  /** The most that ours may take, as a multiple of the time of the faster peer. */
  readonly limit: number;
  /** The one peer that the limit is about, if not both. */
  readonly peer?: 'CuPy';
  /** The key that peers report it under, if not its own. */
  readonly peersAs?: string;
}

const firstUse = { limit: 0.5, peer: 'CuPy' } as const;

/** Every figure, by the key that all contenders report it under. Each is sampled in microseconds. */
export const arrayFigures = {
  add: { title: '`x + y`', limit: 1.03 },
  addRow: { title: '`x + y`, with a broadcast row', limit: 1.03 },
  sum: { title: 'sum of all', limit: 1.03 },
  sumAxis0: { title: 'sum over axis 0', limit: 1.03 },
  sumAxis1: { title: 'sum over axis 1', limit: 1.03 },
  uniform: { title: 'uniform random', limit: 1.03 },
  fused: { title: '`2x + yz - 1`: fused, `cupy.fuse`, eager PyTorch', limit: 1.02 },
  transposed: { title: 'transposed copy', limit: 0.45 },
  cumsum: { title: 'cumsum', limit: 1 },
  sort: { title: 'sort of 2^26', limit: 1.5 },
  small: { title: '`x + y` on 256 elements, with its allocation', limit: 0.85 },
  firstAdd: { title: "first use, cold caches: `x + y`, the process's first operation", ...firstUse },
  firstExp: { title: 'first use: `exp`', ...firstUse },
  firstSum: { title: 'first use: sum over axis 0', ...firstUse },
  gradientStep: { title: 'a conjugate-gradient step on 2^16 unknowns', limit: 0.25 },
} as const satisfies Record<string, ArrayFigure>;

/** One contender's samples. */
export type ArraySamples = Partial<Record<keyof typeof arrayFigures, number[]>>;

/** The size of the work, which is the same for all contenders. */
export const arrayWorkload = {
  /** The large arrays are squares of float32 with this side. */
  side: 2 ** 14,
  sortLength: 2 ** 26,
  /** How many times a sample does a piece of large work, before it waits. */
  repeats: 10,
  smallLength: 256,
  smallRepeats: 10_000,
  unknowns: 2 ** 16,
  gradientSteps: 500,
  samples: 5,
};
