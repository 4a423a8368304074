import type { ArrayFigure } from '../arrays/figures.ts';

/** Every figure, by the key that all contenders report it under. Each is sampled in microseconds. */
export const linalgFigures = {
  float32: { title: '`matmul` of float32 at 8192²', limit: 1.05 },
  float16: { title: '`matmul` of float16 at 8192²', limit: 1.05 },
  ownFloat32: { title: "`matmul` of float32 on our own kernel, beside PyTorch's cuBLAS", limit: 2, peersAs: 'float32' },
  fft: { title: '`fft` of 2^24 complex64 points', limit: 1.05 },
} as const satisfies Record<string, ArrayFigure>;

/** The size of the work, which is the same for all contenders. */
export const linalgWorkload = {
  side: 8192,
  fftLength: 2 ** 24,
  /** How many times a sample does each piece of work, before it waits. */
  repeats: { float32: 2, float16: 10, fft: 50 },
  /** A card's clock sags within 50 ms of matrix work, so each sample has a rest this long, and then its own warm-up. */
  restMs: 200,
  samples: 5,
};
