// Runs the steps of a transform, with copies only where they are needed.

import type { DType, NDArray } from '@cu/array';
import {
  applyFormula,
  conversion,
  isContiguous,
  launchFormula,
  mayOverlap,
  permuted,
  pick,
  regionOf,
  type Shape,
  sameShape,
  Temporaries,
  viewOf,
} from '@cu/array/internal';
import { dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { scaled } from './formulas.ts';
import { makeHermitian } from './hermitian.ts';
import type { Problem } from './problem.ts';
import type { FftEngine } from './stage.ts';
import { type Side, type Step, stepsOf } from './steps.ts';

/** Writes the transform of `x` to `out`, which is not empty. They may overlap. */
export function solve(stream: StreamState, fftEngine: FftEngine, problem: Problem, out: NDArray, x: NDArray): void {
  const steps = stepsOf(problem, x, fftEngine.maxRank);
  let values = x;
  try {
    for (const step of steps) {
      using previous = values === x ? undefined : values;
      const target = step === steps.at(-1) && !mayOverlap(out, values) ? out : undefined;
      values = runStep(stream, fftEngine, step, { source: values, isSpare: previous !== undefined, target });
    }
    if (steps.length === 0) {
      using cut = cutTo(x, out.shape);
      applyFormula(problem.kind, stream, conversion([x.dtype], [out.dtype]), [out], [cut]);
    } else if (values.pointer !== out.pointer || problem.scale !== 1) {
      launchFormula(problem.kind, stream, scaled(values.dtype, out.dtype), [out], [values], [problem.scale]);
    }
  } finally {
    if (values !== x) values.dispose();
  }
}

interface Arrays {
  /** It is cut, padded and converted as the step needs. */
  readonly source: NDArray;
  /** Whether `source` may be overwritten. */
  readonly isSpare: boolean;
  /** Where the result should go, if it can go there directly. */
  readonly target: NDArray | undefined;
}

/** Returns a new view of the result, whose axes may be in any order in memory. */
function runStep(stream: StreamState, fftEngine: FftEngine, step: Step, { source, isSpare, target }: Arrays): NDArray {
  const { stage, order } = step;
  using temporaries = new Temporaries(stream);
  const inOrder = (x: NDArray): NDArray => temporaries.add(viewOf(x, permuted(x, order)));
  const fits = (x: NDArray, { shape, dtype }: Side): boolean =>
    x.dtype === dtype &&
    sameShape(x.shape, shape) &&
    isContiguous(permuted(x, order)) &&
    x.pointer % dtypes[stage.dtype].bytes === 0;

  const cut = temporaries.add(cutTo(source, step.input.shape));
  const input =
    fits(cut, step.input) && (isSpare || stage.kind !== 'irfft')
      ? inOrder(cut)
      : paddedCopy(temporaries, inOrder(cut), pick(step.input.shape, order), step.input.dtype);
  const output =
    target && fits(target, step.output)
      ? inOrder(target)
      : temporaries.empty(pick(step.output.shape, order), step.output.dtype);
  if (stage.kind === 'irfft') makeHermitian(stream, stage, input);
  // Our kernels each write only a part of the output, so none of them would clear its old taints.
  stream.declareAccess({ reads: [], writes: [regionOf(output)] });
  fftEngine.run(stream, stage, output, input);
  return viewOf(output, permuted(output, step.back));
}

function paddedCopy(temporaries: Temporaries, x: NDArray, shape: Shape, dtype: DType): NDArray {
  if (sameShape(x.shape, shape)) return temporaries.copy(x, dtype);
  const copy = temporaries.zeros(shape, dtype);
  using corner = cutTo(copy, x.shape);
  launchFormula('fft', temporaries.stream, conversion([x.dtype], [dtype]), [corner], [x]);
  return copy;
}

/** A view of as much of `x` as lies within `shape`. */
function cutTo(x: NDArray, shape: Shape): NDArray {
  const lengths = x.shape.map((length, axis) => Math.min(length, shape[axis] as number));
  return viewOf(x, { shape: lengths, strides: x.strides, offset: x.offset });
}
