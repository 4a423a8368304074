import type { ArrayFigure } from '../arrays/figures.ts';

/** A transform along `axes` of an array of uniform values. */
export interface TransformCase {
  readonly call: 'fft' | 'ifft' | 'rfft' | 'irfft';
  readonly shape: readonly number[];
  readonly dtype: 'float32' | 'complex64' | 'complex128';
  readonly axes: readonly number[];
}

/** Those that our own kernels do, beside PyTorch's cuFFT. */
const transforms = {
  ownFft: { call: 'fft', shape: [2 ** 24], dtype: 'complex64', axes: [0], limit: 1.5 },
  ownRfftRows: { call: 'rfft', shape: [4096, 4096], dtype: 'float32', axes: [1], limit: 1.5 },
  ownRfft2: { call: 'rfft', shape: [4096, 4096], dtype: 'float32', axes: [0, 1], limit: 1.5 },
  ownIrfftRows: { call: 'irfft', shape: [4096, 2049], dtype: 'complex64', axes: [1], limit: 2 },
  ownShort: { call: 'fft', shape: [2 ** 19, 32], dtype: 'complex64', axes: [1], limit: 2 },
  ownColumns: { call: 'fft', shape: [1024, 16_384], dtype: 'complex64', axes: [0], limit: 2 },
  ownMixed: { call: 'ifft', shape: [8192, 2100], dtype: 'complex64', axes: [1], limit: 2 },
  ownPrime: { call: 'fft', shape: [8192, 1009], dtype: 'complex64', axes: [1], limit: 2 },
  ownDouble: { call: 'fft', shape: [2 ** 23], dtype: 'complex128', axes: [0], limit: 2 },
} as const satisfies Record<string, TransformCase & { limit: number }>;

const transformFigures = Object.entries(transforms).map(([key, { call, shape, dtype, axes, limit }]) => {
  const title = `\`${call}\` of ${shape.join(' × ')} ${dtype} along [${axes.join(', ')}] on our own kernels, beside PyTorch's cuFFT`;
  return [key, { title, limit }];
});

/** Every figure, by the key that all contenders report it under. Each is sampled in microseconds. */
export const linalgFigures = {
  float32: { title: '`matmul` of float32 at 8192²', limit: 1.05 },
  float16: { title: '`matmul` of float16 at 8192²', limit: 1.05 },
  ownFloat32: { title: "`matmul` of float32 on our own kernel, beside PyTorch's cuBLAS", limit: 2, peersAs: 'float32' },
  fft: { title: '`fft` of 2^24 complex64 points', limit: 1.05 },
  ...(Object.fromEntries(transformFigures) as Record<keyof typeof transforms, ArrayFigure>),
} as const satisfies Record<string, ArrayFigure>;

/** The size of the work, which is the same for all contenders. */
export const linalgWorkload = {
  side: 8192,
  fftLength: 2 ** 24,
  transforms,
  /** How many times a sample does each piece of work, before it waits. */
  repeats: { float32: 2, float16: 10, fft: 50 },
  /** A card's clock sags within 50 ms of matrix work, so each sample has a rest this long, and then its own warm-up. */
  restMs: 200,
  samples: 5,
};
