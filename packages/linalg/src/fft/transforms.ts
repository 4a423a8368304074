import type { DType, NDArray } from '@cu/array';
import { checkArray, checkOut, chooseStream, produce } from '@cu/array/internal';
import { checkOptions } from '@cu/base';
import { current, type StreamState } from '@cu/context/internal';
import { cufftLibrary } from '../cufft/library.ts';
import { chooseLibrary, type Engine, type EngineOptions } from '../engine.ts';
import { cufftFor } from './cufft.ts';
import { kernels } from './kernels.ts';
import { type Problem, type ProblemOptions, problemOf, type Single } from './problem.ts';
import { solve } from './solve.ts';
import type { ComplexDType, FftEngine, Kind } from './stage.ts';
import { sidesOf, stepsOf } from './steps.ts';

/** What `fft`, `ifft`, `rfft` and `irfft` take. */
export interface FftOptions<Out extends DType = DType> extends ProblemOptions, EngineOptions {
  /** Where to write the result, which is converted to its dtype. It has the result's shape, and may overlap the input. */
  readonly out?: NDArray<Out>;
}

type ComplexOf<D extends DType> = D extends Single ? 'complex64' : 'complex128';
type RealOf<D extends DType> = D extends Single ? 'float32' : 'float64';

const keys = ['axis', 'n', 'norm', 'out', 'stream', 'engine'];

/** The discrete Fourier transform along one axis or several, as NumPy's `fft` and `fftn`. */
export function fft<D extends DType, Out extends ComplexDType = ComplexOf<D>>(
  x: NDArray<D>,
  options?: FftOptions<Out>,
): NDArray<NoInfer<Out>> {
  return transform('fft', x, options);
}

/** The inverse of `fft`, as NumPy's `ifft` and `ifftn`. */
export function ifft<D extends DType, Out extends ComplexDType = ComplexOf<D>>(
  x: NDArray<D>,
  options?: FftOptions<Out>,
): NDArray<NoInfer<Out>> {
  return transform('ifft', x, options);
}

/** The transform of a real array, without the negative frequencies of the last axis given, as NumPy's `rfft` and `rfftn`. */
export function rfft<D extends Exclude<DType, ComplexDType>, Out extends ComplexDType = ComplexOf<D>>(
  x: NDArray<D>,
  options?: FftOptions<Out>,
): NDArray<NoInfer<Out>> {
  return transform('rfft', x, options);
}

/** The inverse of `rfft`, as NumPy's `irfft` and `irfftn`. The signal's length is even, unless `n` says otherwise. */
export function irfft<D extends DType, Out extends DType = RealOf<D>>(
  x: NDArray<D>,
  options?: FftOptions<Out>,
): NDArray<NoInfer<Out>> {
  return transform('irfft', x, options);
}

function transform<Out extends DType>(kind: Kind, x: NDArray, options?: FftOptions<Out>): NDArray<Out> {
  checkOptions(kind, options, keys);
  checkArray(kind, x);
  const problem = problemOf(kind, x, options);
  const { shape, dtype } = sidesOf(problem, kind).output;
  const out = options?.out;
  if (out !== undefined) checkOut(kind, out, shape, dtype);
  const stream = chooseStream(kind, [x, out], options);
  const fftEngine = choose(stream, problem, x, options?.engine);
  const write = (result: NDArray): void => {
    if (result.size > 0) solve(stream, fftEngine, problem, result, x);
  };
  if (out === undefined) return produce(stream, shape, dtype as Out, write);
  write(out);
  return out;
}

function choose(stream: StreamState, problem: Problem, x: NDArray, engine: Engine | undefined): FftEngine {
  const cufft = cufftFor(problem);
  const obstacle =
    current.capture && !stepsOf(problem, x, cufft.maxRank).every(({ stage }) => cufft.canRecord(stream, stage))
      ? 'cuFFT cannot make a plan for these lengths inside Graph.capture. Run the same transform once before the capture.'
      : undefined;
  return chooseLibrary(problem.kind, stream, cufftLibrary, engine, obstacle) ? cufft : kernels;
}
