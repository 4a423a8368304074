// Runs the steps of a transform, with copies only where they are needed.

import type { DType, NDArray } from '@cu/array';
import {
  Addressing,
  applyFormula,
  type ComplexValue,
  contiguousStrides,
  conversion,
  isContiguous,
  launchFormula,
  launchGridStride,
  loadElement,
  mayOverlap,
  needsWide,
  offsetAt,
  paramGroup,
  partType,
  permuted,
  pick,
  regionOf,
  type Shape,
  sameShape,
  sizeOf,
  storeElements,
  Temporaries,
  viewOf,
} from '@cu/array/internal';
import { dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { select, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { scaled } from './formulas.ts';
import type { Problem } from './problem.ts';
import { type FftEngine, halved, type Stage } from './stage.ts';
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
    } else if (values.address !== out.address || problem.scale !== 1) {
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
    x.address % dtypes[stage.dtype].bytes === 0;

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

/**
 * Makes the input of an `irfft` the spectrum of a real signal, in place. At frequency 0 of the last axis, and at the highest
 * of an even length, each value must be the conjugate of its mirror image along the other axes. NumPy ignores the part that
 * is not, and cuFFT's result is undefined.
 */
function makeHermitian(stream: StreamState, { dtype, lengths, outer, inner }: Stage, spectrum: NDArray): void {
  const [others, length] = [lengths.slice(0, -1), lengths.at(-1) as number];
  const shape = [outer, ...others, length % 2 === 0 ? 2 : 1, inner];
  const strides = contiguousStrides([outer, ...others, halved(length), inner]);
  strides[lengths.length] = (halved(length) - 1) * inner;
  const addressing = new Addressing(shape, [strides], needsWide([spectrum.size], []));
  const periodTypes = others.map(() => addressing.offsetType);
  launchGridStride(stream, {
    name: 'fft_hermitian',
    count: sizeOf(shape),
    indexType: addressing.indexType,
    groups: {
      array: paramGroup([`${partType(dtype)}*`], [spectrum]),
      periods: paramGroup(periodTypes, others),
      addressing,
    },
    trace({ array: [values], periods, addressing: params }, each) {
      const steps = addressing.strides(params)[0] as AnyValue[];
      each((position) => () => {
        const coordinates = addressing.coordinates(params, position);
        const mirrored = coordinates.map((k, axis) => {
          const period = periods[axis - 1];
          return period ? select(k.eq(0), k, period.sub(k)) : k;
        });
        const [here, there] = [offsetAt(coordinates, steps), offsetAt(mirrored, steps)];
        when(here.le(there), () => {
          const [a, b] = [here, there].map((at) => loadElement(values, dtype, at)) as [ComplexValue, ComplexValue];
          const re = a.re.mul(0.5).add(b.re.mul(0.5));
          // Not left to the difference, since an imaginary part that is ignored may be a NaN.
          const im = select(here.eq(there), 0, a.im.mul(0.5).sub(b.im.mul(0.5)));
          storeElements(values, dtype, there, [{ re, im: im.neg() }]);
          storeElements(values, dtype, here, [{ re, im }]);
        });
      });
    },
  });
}
