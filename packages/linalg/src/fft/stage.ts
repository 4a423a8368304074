import type { NDArray } from '@cu/array';
import type { Shape } from '@cu/array/internal';
import type { StreamState } from '@cu/context/internal';

/** The dtypes that transforms are computed in. */
export type ComplexDType = 'complex64' | 'complex128';

/** The four transforms, by the names of their calls. */
export type Kind = 'fft' | 'ifft' | 'rfft' | 'irfft';

/** Transforms over adjacent axes of a contiguous array, which is `[outer, ...lengths, inner]`. */
export interface Stage {
  readonly kind: Kind;
  readonly dtype: ComplexDType;
  /** Of the signal. The spectrum of a real signal has only `halved` of the last. */
  readonly lengths: Shape;
  /** The input's length along the last of those axes. The rest of what the transform needs is zeros. */
  readonly inputLength: number;
  readonly isInputReal: boolean;
  /** The factor of the result. */
  readonly scale: number;
  /** Both are more than 1 only if the engine `takesAnyAxis`. */
  readonly outer: number;
  readonly inner: number;
}

/** What computes stages: cuFFT, or our kernels. */
export interface FftEngine {
  /** The most axes of a stage. */
  readonly maxRank: number;
  /** Whether a batch may have axes both before and after those of a stage. */
  readonly takesAnyAxis: boolean;
  /** Whether a stage may pad its input, take a real one for a complex transform, and scale. Otherwise copies do those. */
  readonly convertsInPassing: boolean;
  /** Calls neither a library nor the driver, so the plan serves every context. */
  plan(stage: Stage): StagePlan;
}

/** A stage on one engine. */
export interface StagePlan {
  /** Whether it needs an input that it may overwrite, and that `planHermitian` has made the spectrum of a real signal. */
  readonly overwritesInput: boolean;
  /** Whether it can run without invalidating a capture. */
  canRecord(stream: StreamState): boolean;
  /**
   * The arrays are apart, not empty, and aligned as complex numbers even if they are real. Each is contiguous in the stage's
   * order of axes, which need not be its own.
   */
  run(stream: StreamState, output: NDArray, input: NDArray): void;
}

/** How many frequencies a real signal of this length has, without the negative ones. */
export function halved(length: number): number {
  return Math.floor(length / 2) + 1;
}
