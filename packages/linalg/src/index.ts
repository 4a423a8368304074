export { type AttentionOptions, attention } from './attention/attention.ts';
export { type Engine, type EngineOptions, lastEngine } from './engine.ts';
export type { Norm } from './fft/problem.ts';
export { type FftOptions, fft, ifft, irfft, rfft } from './fft/transforms.ts';
export { type MatmulOptions, matmul } from './matmul/matmul.ts';
