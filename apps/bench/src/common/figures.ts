/** Who is measured. */
export type Contender =
  | 'cu'
  | 'C'
  | 'CuPy'
  | 'cuda.core'
  | 'PyTorch'
  | 'torch.compile'
  | 'JAX'
  | 'cu on cuBLAS'
  | 'Triton'
  | 'F.linear'
  | 'FlashAttention'
  | 'cuDNN';

/** One thing that is measured. */
export interface Figure {
  readonly title: string;
  /** A rate is shown in GB/s, but is sampled in microseconds like a time. */
  readonly unit: 'µs' | 'GB/s' | 'ms' | '%';
  /** The most that ours may take, as a multiple of each peer's time. */
  readonly limits?: Partial<Record<Contender, number>>;
  /** The figure that stands for this one among the peers, who have only one way to do the work. */
  readonly peersAs?: string;
  /** The most that ours may be, in the figure's unit. */
  readonly ceiling?: number;
}

const launchLimits = { C: 1.1, CuPy: 1, 'cuda.core': 1 };
const pinned = { unit: 'GB/s', limits: { C: 1 / 0.95 } } as const;
const pageable = { unit: 'GB/s', limits: { CuPy: 1 } } as const;

/** Every figure, by the key that all contenders report it under. */
export const figures = {
  launch: { title: 'launch, default stream, context pushed', unit: 'µs', limits: launchLimits },
  launchInRun: {
    title: 'launch, default stream, in `context.run`',
    unit: 'µs',
    limits: launchLimits,
    peersAs: 'launch',
  },
  launchOnStream: { title: 'launch, own stream', unit: 'µs', limits: launchLimits },
  launchVarying: { title: 'launch, own stream, a new size each time', unit: 'µs', limits: { C: 1.1 } },
  launch2d: { title: 'launch, own stream, two dimensions', unit: 'µs', limits: { C: 1.1 } },
  launchAndWait: { title: 'launch and `await`', unit: 'µs', limits: { C: 1.4 } },
  pinnedUpload: { title: 'pinned, `await write`', ...pinned },
  pinnedDownload: { title: 'pinned, `await data({ into })`', ...pinned },
  upload: { title: 'pageable, `await write`', ...pageable },
  uploadSync: { title: 'pageable, `writeSync`', ...pageable, peersAs: 'upload' },
  download: { title: 'pageable, `await data()`', ...pageable },
  downloadSync: { title: 'pageable, `dataSync()`', ...pageable, peersAs: 'download' },
  downloadInto: { title: 'pageable, `await data({ into })`', ...pageable },
  downloadIntoSync: { title: 'pageable, `dataSync({ into })`', ...pageable, peersAs: 'downloadInto' },
  waitCpu: { title: 'share of a core, awaiting a 1 s kernel', unit: '%', ceiling: 5 },
  waitTimerDelay: { title: 'worst timer delay, awaiting a 1 s kernel', unit: 'ms', ceiling: 10 },
  downloadTimerDelay: { title: 'worst timer delay, awaiting a 1 GiB download', unit: 'ms', ceiling: 10 },
  cachedCompile: { title: '`await Module.compile`, from the disk cache', unit: 'ms', ceiling: 5 },
} as const satisfies Record<string, Figure>;

/** One contender's samples. */
export type Samples = Partial<Record<keyof typeof figures, number[]>>;

/** The size of the work, which is the same for all contenders. */
export const workload = { launches: 10_000, copyBytes: 256 << 20, samples: 5 };
