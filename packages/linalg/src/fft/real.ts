import type { NDArray } from '@cu/array';
import { conversion, launchFormula, Temporaries } from '@cu/array/internal';
import { conjugate } from './formulas.ts';
import { type FftEngine, halved, linesOf, type Stage } from './stage.ts';

const complexKinds = { fft: 'fft', ifft: 'ifft', rfft: 'fft', irfft: 'ifft' } as const;

/** Has all four transforms done by complex ones along one axis. A real transform is one of the signal's whole length. */
export function viaComplex(complex: Omit<FftEngine, 'maxRank'>): FftEngine {
  const complexStage = (stage: Stage): Stage => ({ ...stage, kind: complexKinds[stage.kind] });
  return {
    maxRank: 1,
    canRecord: (stream, stage) => complex.canRecord(stream, complexStage(stage)),
    run(stream, stage, output, input) {
      const { kind, dtype, lengths, outer, inner } = stage;
      if (kind === complexKinds[kind]) return complex.run(stream, stage, output, input);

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
        complex.run(stream, complexStage(stage), spectrum, signal);
        copy(to, positive);
      } else {
        using negative = spectrum.slice([], [halved(length)]);
        using mirrored = from.slice([], [length - halved(length), 0, -1]);
        copy(positive, from);
        launchFormula(kind, stream, conjugate(dtype), [negative], [mirrored]);
        complex.run(stream, complexStage(stage), signal, spectrum);
        copy(to, signal);
      }
    },
  };
}
