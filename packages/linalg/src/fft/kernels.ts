// Transforms without cuFFT, one axis at a time.

import type { NDArray } from '@cu/array';
import { launchFormula, Temporaries } from '@cu/array/internal';
import type { StreamState } from '@cu/context/internal';
import { chirp, product } from './formulas.ts';
import { viaComplex } from './real.ts';
import { type FftEngine, type Lines, linesOf } from './stage.ts';
import { radicesOf, type Sign, stockham } from './stockham.ts';

/** Our own kernels. */
export const kernels: FftEngine = viaComplex({
  canRecord: () => true,
  run(stream, stage, output, input) {
    using to = linesOf(stage, output);
    using from = linesOf(stage, input);
    const algorithm = radicesOf(stage.lengths[0] as number) ? stockham : bluestein;
    algorithm(stream, stage.kind === 'fft' ? -1 : 1, to, from);
  },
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
