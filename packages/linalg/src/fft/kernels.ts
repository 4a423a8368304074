// Transforms without cuFFT, one axis at a time.

import type { NDArray } from '@cu/array';
import { conversion, launchFormula, regionOf, Temporaries } from '@cu/array/internal';
import type { StreamState } from '@cu/context/internal';
import { chirp, conjugate, product } from './formulas.ts';
import { type FftEngine, halved, type Lines, linesOf, type Stage, type StagePlan } from './stage.ts';
import { radicesOf, type Sign, stockham } from './stockham.ts';

const complexKinds = { fft: 'fft', ifft: 'ifft', rfft: 'fft', irfft: 'ifft' } as const;

/** Our own kernels. */
export const kernels: FftEngine = viaComplex((stage) => {
  const algorithm = radicesOf(stage.lengths[0] as number) ? stockham : bluestein;
  return {
    canRecord: () => true,
    run(stream, output, input) {
      using to = linesOf(stage, output);
      using from = linesOf(stage, input);
      algorithm(stream, stage.kind === 'fft' ? -1 : 1, to, from);
    },
  };
});

/** Any length. Since 2jk = j² + k² - (k - j)², a transform is a convolution with a chirp, which can be padded. */
function bluestein(stream: StreamState, sign: Sign, output: NDArray, input: NDArray): void {
  const { dtype } = input;
  const [outer, length, inner] = input.shape as Lines;
  let padded = 1;
  while (padded < 2 * length - 1) padded *= 2;

  using temporaries = new Temporaries(stream);
  const multiply = (to: NDArray, a: NDArray, b: NDArray): void =>
    launchFormula('fft', stream, product(dtype), [to], [a, b]);
  const chirpOf = (count: number, direction: number, gain: number): NDArray => {
    const values = temporaries.empty([1, count, 1], dtype);
    launchFormula('fft', stream, chirp(dtype), [values], [], [BigInt(2 * length * direction), BigInt(padded), gain]);
    return values;
  };

  const weights = chirpOf(length, sign, 1);
  const filter = temporaries.empty([1, padded, 1], dtype);
  stockham(stream, -1, filter, chirpOf(padded, -sign, 1 / padded));

  const signal = temporaries.zeros([outer, padded, inner], dtype);
  const spectrum = temporaries.empty(signal.shape, dtype);
  using head = signal.slice([], [0, length]);
  multiply(head, input, weights);
  stockham(stream, -1, spectrum, signal);
  multiply(spectrum, spectrum, filter);
  stockham(stream, 1, signal, spectrum);
  multiply(output, head, weights);
}

/** Has all four transforms done by complex ones along one axis. A real transform is one of the signal's whole length. */
export function viaComplex(planComplex: FftEngine['plan']): FftEngine {
  return {
    maxRank: 1,
    plan(stage) {
      const kind = complexKinds[stage.kind];
      const complex = planComplex({ ...stage, kind });
      return {
        canRecord: complex.canRecord,
        run(stream, output, input) {
          // Our kernels each write only a part of the output, so none of them would clear its old taints.
          stream.declareAccess({ reads: [], writes: [regionOf(output)] });
          if (kind === stage.kind) complex.run(stream, output, input);
          else runReal(stream, stage, complex, output, input);
        },
      };
    },
  };
}

function runReal(stream: StreamState, stage: Stage, complex: StagePlan, output: NDArray, input: NDArray): void {
  const { kind, dtype, lengths, outer, inner } = stage;
  const length = lengths[0] as number;
  const copy = (to: NDArray, from: NDArray): void =>
    launchFormula(kind, stream, conversion([from.dtype], [to.dtype]), [to], [from]);
  using temporaries = new Temporaries(stream);
  using to = linesOf(stage, output);
  using from = linesOf(stage, input);
  const signal = temporaries.empty([outer, length, inner], dtype);
  const spectrum = temporaries.empty(signal.shape, dtype);
  using positive = spectrum.slice([], [0, halved(length)]);
  if (kind === 'rfft') {
    copy(signal, from);
    complex.run(stream, spectrum, signal);
    copy(to, positive);
  } else {
    using negative = spectrum.slice([], [halved(length)]);
    using mirrored = from.slice([], [length - halved(length), 0, -1]);
    copy(positive, from);
    launchFormula(kind, stream, conjugate(dtype), [negative], [mirrored]);
    complex.run(stream, signal, spectrum);
    copy(to, signal);
  }
}
