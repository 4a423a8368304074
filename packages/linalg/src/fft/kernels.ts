// Transforms without cuFFT, one axis at a time.

import type { NDArray } from '@cu/array';
import { allocate, limitsOf } from '@cu/array/internal';
import type { StreamState } from '@cu/context/internal';
import { fillChirp } from './chirp.ts';
import { isSmooth } from './factors.ts';
import { type Batch, type End, type Pass, passesOf, plainEnd, realPass, wholePass } from './passes.ts';
import type { Table } from './ports.ts';
import { type FftEngine, halved, type Stage, type StagePlan } from './stage.ts';
import type { Tuning } from './tile.ts';

type Run = StagePlan['run'];

/** A butterfly's code grows with the square of a prime, so a length with a larger factor takes Bluestein's algorithm. */
const maxPrime = 31;

/** Small tiles let many blocks overlap their loads with their arithmetic. A run is a cache line, or at least two sectors. */
const defaults = { tileBytes: 16 << 10, runBytes: 128, roomyBytes: 64 << 10, minRunBytes: 64 };

/** Our own kernels. */
export const kernels: FftEngine = {
  maxRank: 1,
  takesAnyAxis: true,
  convertsInPassing: true,
  plan(stage) {
    const runs = new Map<number, Run>();
    return {
      overwritesInput: false,
      canRecord: () => true,
      run(stream, output, input) {
        const { sharedBytes } = limitsOf(stream);
        let run = runs.get(sharedBytes);
        if (!run) {
          run = planKernels(stage, { ...defaults, sharedBytes });
          runs.set(sharedBytes, run);
        }
        run(stream, output, input);
      },
    };
  },
};

/** What runs a stage with tiles of these sizes. */
function planKernels(stage: Stage, tuning: Tuning): Run {
  const { kind, dtype, outer, inner } = stage;
  const length = stage.lengths[0] as number;
  const batch = { dtype, outer, inner, tuning };
  if (!isSmooth(length, maxPrime)) return planBluestein(stage, batch);
  const isHalved = (kind === 'rfft' || kind === 'irfft') && length % 2 === 0;
  const passes = isHalved
    ? halvedPasses(stage, batch)
    : passesOf(batch, { length, points: length, ...endsOf(stage, length) });
  return (stream, output, input) => runPasses(stream, batch, passes, output, input);
}

/** The arrays of a stage, for a complex transform of its whole length, or of a longer one. */
function endsOf(
  { kind, lengths, inputLength, isInputReal, scale }: Stage,
  length: number,
): { input: End; output: End } {
  const points = lengths[0] as number;
  const sign = kind === 'fft' || kind === 'rfft' ? 1 : -1;
  const outputLength = kind === 'rfft' ? halved(points) : points;
  return {
    input: {
      form: isInputReal ? 'real' : kind === 'irfft' ? 'hermitian' : 'complex',
      isShort: length > points || inputLength < (kind === 'irfft' ? halved(points) : points),
      length: inputLength,
      scale: [1, sign],
    },
    output: {
      form: kind === 'irfft' ? 'real' : 'complex',
      isShort: outputLength < length,
      length: outputLength,
      scale: [scale, sign * scale],
    },
  };
}

/** A real transform of an even length, as a complex one of half that. */
function halvedPasses(stage: Stage, batch: Batch): Pass[] {
  const length = (stage.lengths[0] as number) / 2;
  const ends = endsOf(stage, 2 * length);
  const paired = (end: End): End =>
    batch.inner === 1 && end.length % 2 === 0
      ? { ...end, form: 'complex', length: end.length / 2 }
      : { ...end, form: 'pair' };
  const between = (input: End, output: End) => ({ length, points: length, input, output });
  if (stage.kind === 'rfft') {
    const input = paired(ends.input);
    const output: End = { ...plainEnd(length + 1), scale: [stage.scale / 2, stage.scale / 2] };
    const whole = wholePass(batch, between(input, output), 'realAfter');
    if (whole) return [whole];
    const middle = plainEnd(length);
    return [...passesOf(batch, between(input, middle)), realPass(batch, between(middle, output), 'realAfter')];
  }
  const input: End = { ...ends.input, form: 'complex' };
  const output = paired(ends.output);
  const whole = wholePass(batch, between(input, output), 'realBefore');
  if (whole) return [whole];
  // The real round writes one point more than the transform reads.
  const middle = plainEnd(length + 1);
  return [realPass(batch, between(input, middle), 'realBefore'), ...passesOf(batch, between(middle, output))];
}

/** Any length. Since 2jk = j² + k² - (k - j)², a transform is a convolution with a chirp, which can be padded. */
function planBluestein(stage: Stage, batch: Batch): Run {
  const points = stage.lengths[0] as number;
  const powerOfTwo = 2 ** Math.ceil(Math.log2(2 * points - 1));
  const length = [5 / 8, 3 / 4, 1].map((part) => part * powerOfTwo).find((each) => each >= 2 * points - 1) as number;
  const between = (input: End, output: End) => ({ length, points, input, output });
  const ends = endsOf(stage, length);
  const [re, im] = ends.output.scale;
  const input: End = { ...ends.input, table: 'chirp' };
  // The convolution ends with an inverse transform, which is a forward one between conjugates.
  const output: End = { ...ends.output, table: 'chirp', scale: [re / length, -im / length] };
  const plain = plainEnd(length);
  const filtered: End = { ...plain, table: 'filter', scale: [1, -1] };
  const whole = wholePass(batch, between(input, output), 'filter');
  const passes = whole
    ? [whole]
    : [...passesOf(batch, between(input, plain)), ...passesOf(batch, between(filtered, output))];
  const filterPasses = passesOf({ ...batch, outer: 1, inner: 1 }, between(plain, plain));
  const shape = [length];
  return (stream, to, from) => {
    using chirp = allocate(stream, shape, batch.dtype);
    using filter = allocate(stream, shape, batch.dtype);
    fillChirp(stream, chirp, points);
    runPasses(stream, batch, filterPasses, filter, chirp);
    runPasses(stream, batch, passes, to, from, { chirp, filter });
  };
}

/** Runs each pass on the result of the one before, with at most two temporaries at a time. */
function runPasses(
  stream: StreamState,
  { dtype }: Batch,
  passes: readonly Pass[],
  output: NDArray,
  input: NDArray,
  tables?: Record<Table, NDArray>,
): void {
  const firstToOutput = passes.length - (passes.at(-1)?.isInPlace ? 2 : 1);
  let [from, to] = [input, input];
  const release = (x: NDArray): void => {
    if (x !== input && x !== output) x.dispose();
  };
  try {
    for (const [index, pass] of passes.entries()) {
      if (!pass.isInPlace) to = index === firstToOutput ? output : allocate(stream, pass.shape, dtype);
      pass.launch(stream, to, from, tables);
      if (from !== to) release(from);
      from = to;
    }
  } finally {
    release(from);
    release(to);
  }
}
