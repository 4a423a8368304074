// Transforms without cuFFT, one axis at a time. A real transform is a complex one of the same length.

import type { NDArray } from '@cu/array';
import { conversion, launchFormula, type Place, Temporaries } from '@cu/array/internal';
import { chirp, conjugate, product } from './formulas.ts';
import { halved, type Transformer } from './stage.ts';
import { type Lines, radicesOf, type Sign, stockham } from './stockham.ts';

/** Our own kernels. */
export const kernels: Transformer = {
  maxRank: 1,
  run(place, { kind, dtype, lengths, outer, inner }, output, input) {
    using temporaries = new Temporaries(place);
    const length = lengths[0] as number;
    const linesOf = (x: NDArray): NDArray => temporaries.reshaped(x, [outer, x.size / outer / inner, inner]);
    const [to, from] = [linesOf(output), linesOf(input)];
    if (kind === 'fft' || kind === 'ifft') return transformLines(place, kind === 'fft' ? -1 : 1, to, from);

    const newLines = (): NDArray => temporaries.empty([outer, length, inner], dtype);
    const copy = (target: NDArray, source: NDArray): void =>
      launchFormula(kind, place, conversion([source.dtype], [target.dtype]), [target], [source]);
    const [signal, spectrum] = [newLines(), newLines()];
    using positive = spectrum.slice([], [0, halved(length)]);
    if (kind === 'rfft') {
      copy(signal, from);
      transformLines(place, -1, spectrum, signal);
      copy(to, positive);
    } else {
      using negative = spectrum.slice([], [halved(length)]);
      using mirrored = from.slice([], [length - halved(length), 0, -1]);
      copy(positive, from);
      launchFormula(kind, place, conjugate(dtype), [negative], [mirrored]);
      transformLines(place, 1, signal, spectrum);
      copy(to, signal);
    }
  },
};

function transformLines(place: Place, sign: Sign, output: NDArray, input: NDArray): void {
  (radicesOf((input.shape as Lines)[1]) ? stockham : bluestein)(place, sign, output, input);
}

/** Any length. Since 2jk = j² + k² - (k - j)², a transform is a convolution with a chirp, which can be padded. */
function bluestein(place: Place, sign: Sign, output: NDArray, input: NDArray): void {
  const { dtype } = input;
  const [outer, length, inner] = input.shape as Lines;
  let padded = 1;
  while (padded < 2 * length - 1) padded *= 2;

  using temporaries = new Temporaries(place);
  const multiply = (to: NDArray, a: NDArray, b: NDArray): void =>
    launchFormula('fft', place, product(dtype), [to], [a, b]);
  const chirpOf = (count: number, direction: number, gain: number): NDArray => {
    const values = temporaries.empty([1, count, 1], dtype);
    launchFormula('fft', place, chirp(dtype), [values], [], [BigInt(2 * length * direction), BigInt(padded), gain]);
    return values;
  };

  const weights = chirpOf(length, sign, 1);
  const filter = temporaries.empty([1, padded, 1], dtype);
  stockham(place, -1, filter, chirpOf(padded, -sign, 1 / padded));

  const signal = temporaries.zeros([outer, padded, inner], dtype);
  const spectrum = temporaries.empty(signal.shape, dtype);
  using head = signal.slice([], [0, length]);
  multiply(head, input, weights);
  stockham(place, -1, spectrum, signal);
  multiply(spectrum, spectrum, filter);
  stockham(place, 1, signal, spectrum);
  multiply(output, head, weights);
}
