// Turns a transform over any axes of any view into stages on contiguous arrays, with copies only where they are needed.

import type { DType, NDArray } from '@cu/array';
import {
  applyFormula,
  conversion,
  dtypes,
  isContiguous,
  type Layout,
  launchFormula,
  mayOverlap,
  type Place,
  type Shape,
  sameShape,
  sizeOf,
  Temporaries,
  viewOf,
} from '@cu/array/internal';
import { scaled } from './formulas.ts';
import { makeHermitian } from './hermitian.ts';
import type { Problem } from './problem.ts';
import type { Kind, Stage, Transformer } from './stage.ts';

/** The axes that one stage transforms, and how. */
interface Step {
  readonly kind: Kind;
  readonly axes: readonly number[];
}

/** The shape and dtype of what a step takes or gives. */
interface Side {
  readonly shape: Shape;
  readonly dtype: DType;
}

/** What a step of this kind takes and gives. Complex steps of a real transform work on the halved spectrum. */
export function sidesOf({ signal, spectrum, dtype }: Problem, kind: Kind): { input: Side; output: Side } {
  const real = { shape: signal, dtype: dtypes[dtype].part };
  const complex = { shape: spectrum, dtype };
  return { input: kind === 'rfft' ? real : complex, output: kind === 'irfft' ? real : complex };
}

/** Writes the transform of `x` to `out`, which is not empty. They may overlap. */
export function solve(place: Place, transformer: Transformer, problem: Problem, out: NDArray, x: NDArray): void {
  const steps = stepsOf(problem, transformer.maxRank);
  let values = x;
  try {
    for (const step of steps) {
      using previous = values === x ? undefined : values;
      const target = step === steps.at(-1) && !mayOverlap(out, values) ? out : undefined;
      values = runStep(place, transformer, problem, step, { source: values, isSpare: previous !== undefined, target });
    }
    if (steps.length === 0) {
      using cut = cutTo(x, out.shape);
      applyFormula(problem.kind, place, conversion([x.dtype], [out.dtype]), [out], [cut]);
    } else if (values.pointer !== out.pointer || problem.scale !== 1) {
      launchFormula(problem.kind, place, scaled(values.dtype, out.dtype), [out], [values], [problem.scale]);
    }
  } finally {
    if (values !== x) values.dispose();
  }
}

/** The halved axis is in the first step of `rfft`, and in the last of `irfft`. */
function stepsOf({ kind, axes }: Problem, maxRank: number): Step[] {
  const rest = kind === 'fft' || kind === 'rfft' ? 'fft' : 'ifft';
  const steps: Step[] = [];
  for (let end = axes.length; end > 0; end -= maxRank) {
    steps.push({ kind: steps.length === 0 ? kind : rest, axes: axes.slice(Math.max(0, end - maxRank), end) });
  }
  return kind === 'irfft' ? steps.reverse() : steps;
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
function runStep(place: Place, transformer: Transformer, problem: Problem, step: Step, arrays: Arrays): NDArray {
  const { kind, axes } = step;
  const { source, isSpare, target } = arrays;
  const sides = sidesOf(problem, kind);
  const others = [...source.shape.keys()].filter((axis) => !axes.includes(axis));
  const [trailing, leading] = [others.concat(axes), axes.concat(others)];
  const order =
    !isContiguous(permuted(source, trailing)) && isContiguous(permuted(source, leading)) ? leading : trailing;
  const batch = sizeOf(pick(sides.input.shape, others));
  const stage: Stage = {
    kind,
    dtype: problem.dtype,
    lengths: pick(kind === 'fft' || kind === 'ifft' ? problem.spectrum : problem.signal, axes),
    outer: order === trailing ? batch : 1,
    inner: order === trailing ? 1 : batch,
  };

  using temporaries = new Temporaries(place);
  const inOrder = (x: NDArray): NDArray => temporaries.add(viewOf(x, permuted(x, order)));
  const fits = (x: NDArray, { shape, dtype }: Side): boolean =>
    x.dtype === dtype &&
    sameShape(x.shape, shape) &&
    isContiguous(permuted(x, order)) &&
    x.pointer % dtypes[problem.dtype].bytes === 0;

  const cut = temporaries.add(cutTo(source, sides.input.shape));
  const input =
    fits(cut, sides.input) && (isSpare || kind !== 'irfft')
      ? inOrder(cut)
      : paddedCopy(temporaries, inOrder(cut), pick(sides.input.shape, order), sides.input.dtype);
  const output =
    target && fits(target, sides.output)
      ? inOrder(target)
      : temporaries.empty(pick(sides.output.shape, order), sides.output.dtype);
  if (kind === 'irfft') makeHermitian(place, stage, input);
  transformer.run(place, stage, output, input);
  const back = order.map((_, axis) => order.indexOf(axis));
  return viewOf(output, permuted(output, back));
}

function paddedCopy(temporaries: Temporaries, x: NDArray, shape: Shape, dtype: DType): NDArray {
  if (sameShape(x.shape, shape)) return temporaries.copy(x, dtype);
  const copy = temporaries.zeros(shape, dtype);
  using corner = cutTo(copy, x.shape);
  launchFormula('fft', temporaries.place, conversion([x.dtype], [dtype]), [corner], [x]);
  return copy;
}

/** A view of as much of `x` as lies within `shape`. */
function cutTo(x: NDArray, shape: Shape): NDArray {
  const lengths = x.shape.map((length, axis) => Math.min(length, shape[axis] as number));
  return viewOf(x, { shape: lengths, strides: x.strides, offset: x.offset });
}

function permuted({ shape, strides, offset }: Layout, order: readonly number[]): Layout {
  return { shape: pick(shape, order), strides: pick(strides, order), offset };
}

function pick(values: readonly number[], axes: readonly number[]): number[] {
  return axes.map((axis) => values[axis] as number);
}
