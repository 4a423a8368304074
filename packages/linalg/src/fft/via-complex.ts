// Real transforms as complex ones of the signal's whole length.

import type { NDArray } from '@cu/array';
import { conversion, launchFormula, Temporaries, viewOf } from '@cu/array/internal';
import type { StreamState } from '@cu/context/internal';
import { conjugate } from './formulas.ts';
import { type FftEngine, halved, type Stage, type StagePlan } from './stage.ts';

/** An engine for `rfft` and `irfft`, and for the complex stages that go with them, which takes one axis at a time. */
export function viaComplex(engine: FftEngine): FftEngine {
  return {
    ...engine,
    maxRank: 1,
    plan(stage) {
      if (stage.kind === 'fft' || stage.kind === 'ifft') return engine.plan(stage);
      const complex = engine.plan({ ...stage, kind: stage.kind === 'rfft' ? 'fft' : 'ifft' });
      return {
        ...complex,
        overwritesInput: stage.kind === 'irfft',
        run: (stream, output, input) => runReal(stream, stage, complex, output, input),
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

/** A view of what a stage of one axis takes or gives, as `[outer, length, inner]`. */
function linesOf({ outer, inner }: Stage, x: NDArray): NDArray {
  const length = x.size / (outer * inner);
  return viewOf(x, { shape: [outer, length, inner], strides: [length * inner, inner, 1], offset: x.offset });
}
