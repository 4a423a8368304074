// Runs the steps of a transform, with copies only where they are needed.

import type { DType, NDArray } from '@cu/array';
import {
  applyFormula,
  conversion,
  launchFormula,
  mayOverlap,
  permuted,
  type Shape,
  sameShape,
  Temporaries,
  viewOf,
} from '@cu/array/internal';
import { dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { scaled } from './formulas.ts';
import type { Problem } from './problem.ts';
import type { PlacedSide, Step } from './steps.ts';

/** Writes the transform of `x` to `out`, which is not empty. They may overlap. `steps` are for the layout of `x`. */
export function solve(stream: StreamState, problem: Problem, steps: readonly Step[], out: NDArray, x: NDArray): void {
  let values = x;
  try {
    for (let index = 0; index < steps.length; index++) {
      const source = values;
      const target = index === steps.length - 1 && !mayOverlap(out, source) ? out : undefined;
      values = applyStep(stream, steps[index] as Step, { source, isSpare: index > 0, target });
      if (index > 0) source.dispose();
    }
    const last = steps.at(-1);
    const scale = last?.stage.scale === problem.scale ? 1 : problem.scale;
    if (!last) {
      using cut = cutTo(x, out.shape);
      applyFormula(problem.kind, stream, conversion([x.dtype], [out.dtype]), [out], [cut]);
    } else if (values !== out || scale !== 1) {
      launchFormula(problem.kind, stream, scaled(values.dtype, out.dtype), [out], [values], [scale]);
    }
  } finally {
    if (values !== x && values !== out) values.dispose();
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

/** Returns `target`, or else a new array, whose axes may be in any order in memory. */
function applyStep(stream: StreamState, step: Step, { source, isSpare, target }: Arrays): NDArray {
  const { stage, order } = step;
  const alignment = dtypes[stage.dtype].bytes;
  using temporaries = new Temporaries(stream);
  let input = sameShape(source.shape, step.input.shape) ? source : temporaries.add(cutTo(source, step.input.shape));
  if (!fits(input, step.input, alignment) || (step.plan.overwritesInput && !isSpare)) {
    const ordered = order ? temporaries.add(viewOf(input, permuted(input, order))) : input;
    input = paddedCopy(temporaries, ordered, step.input.orderedShape, step.input.dtype);
  }
  const { shape, strides, orderedShape, dtype } = step.output;
  const output = target && fits(target, step.output, alignment) ? target : temporaries.empty(orderedShape, dtype);
  step.makeHermitian?.(stream, input);
  step.plan.run(stream, output, input);
  return output === target ? target : viewOf(output, { shape, strides, offset: 0 });
}

/** Whether a stage can use `x` where it is. */
function fits(x: NDArray, { shape, strides, dtype }: PlacedSide, alignment: number): boolean {
  if (x.dtype !== dtype || !sameShape(x.shape, shape) || x.misalignment % alignment !== 0) return false;
  for (let axis = 0; axis < shape.length; axis++) {
    if (shape[axis] !== 1 && x.strides[axis] !== strides[axis]) return false;
  }
  return true;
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
