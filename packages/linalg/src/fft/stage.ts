import type { NDArray } from '@cu/array';
import { type Shape, viewOf } from '@cu/array/internal';
import type { StreamState } from '@cu/context/internal';

/** The dtypes that transforms are computed in. */
export type ComplexDType = 'complex64' | 'complex128';

/** The four transforms, by the names of their calls. */
export type Kind = 'fft' | 'ifft' | 'rfft' | 'irfft';

/** Unscaled transforms over adjacent axes of a contiguous array, which is `[outer, ...lengths, inner]`. */
export interface Stage {
  readonly kind: Kind;
  readonly dtype: ComplexDType;
  /** Of the signal. The spectrum of a real signal has only `halved` of the last. */
  readonly lengths: Shape;
  /** At most one of these is more than 1. */
  readonly outer: number;
  readonly inner: number;
}

/** What computes stages: cuFFT, or our kernels. */
export interface FftEngine {
  /** The most axes of a stage. */
  readonly maxRank: number;
  /** Calls neither a library nor the driver, so the plan serves every context. */
  plan(stage: Stage): StagePlan;
}

/** A stage on one engine. */
export interface StagePlan {
  /** Whether it can run without invalidating a capture. */
  canRecord(stream: StreamState): boolean;
  /**
   * The arrays are apart, not empty, and aligned as complex numbers even if they are real. Each is contiguous in the stage's
   * order of axes, which need not be its own. The input of `irfft` is the spectrum of a real signal, and may be overwritten.
   */
  run(stream: StreamState, output: NDArray, input: NDArray): void;
}

/** How many frequencies a real signal of this length has, without the negative ones. */
export function halved(length: number): number {
  return Math.floor(length / 2) + 1;
}

/** The shape of arrays that are transformed along their middle axis. */
export type Lines = readonly [outer: number, length: number, inner: number];

/** A view, as `Lines`, of what a stage of one axis takes or gives. */
export function linesOf({ outer, inner }: Stage, x: NDArray): NDArray {
  const length = x.size / (outer * inner);
  return viewOf(x, { shape: [outer, length, inner], strides: [length * inner, inner, 1], offset: x.offset });
}
