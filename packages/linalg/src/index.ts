export { einsum } from './algebra/einsum.ts';
export {
  type DiagonalOptions,
  diagonal,
  matrixPower,
  type TraceOptions,
  trace,
} from './algebra/matrix-functions.ts';
export { type MatrixNormOptions, matrixNorm, type VectorNormOptions, vectorNorm } from './algebra/norms.ts';
export { cross, outer, type TensordotOptions, tensordot, type VectorOptions } from './algebra/products.ts';
export { type AttentionOptions, attention } from './attention/attention.ts';
export { type Engine, type EngineOptions, lastEngine } from './engine.ts';
export { type FrequencyOptions, fftfreq, fftshift, ifftshift, rfftfreq, type ShiftOptions } from './fft/frequencies.ts';
export type { Norm } from './fft/problem.ts';
export { type FftOptions, fft, ifft, irfft, rfft } from './fft/transforms.ts';
export { fftn, hfft, ifftn, ihfft, irfftn, rfftn } from './fft/variants.ts';
export { type MatmulOptions, matmul } from './matmul/matmul.ts';
export {
  cholesky,
  type EighResult,
  eigh,
  eigvalsh,
  type HermitianOptions,
  type QrOptions,
  type QrResult,
  qr,
  type SvdOptions,
  type SvdResult,
  svd,
  svdvals,
} from './solvers/factorizations.ts';
export { type LstsqResult, lstsq, matrixRank, pinv, type RankOptions } from './solvers/least-squares.ts';
export {
  det,
  inv,
  type SlogdetResult,
  slogdet,
  solve,
  solveTriangular,
  type TriangularOptions,
} from './solvers/systems.ts';
