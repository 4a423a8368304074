// Divides a transform over any axes of any view into stages, and chooses the order of the axes in memory for each.

import type { DType } from '@cu/array';
import { contiguousStrides, isContiguous, type Layout, permuted, pick, type Shape, sizeOf } from '@cu/array/internal';
import { dtypes } from '@cu/base';
import type { Problem } from './problem.ts';
import type { Kind, Stage } from './stage.ts';

/** The shape and dtype of what a step takes or gives. */
export interface Side {
  readonly shape: Shape;
  readonly dtype: DType;
}

/** A stage, and how it sees the arrays. */
export interface Step {
  readonly stage: Stage;
  readonly input: Side;
  readonly output: Side;
  /** The order of axes in which both must be contiguous, and the order that undoes it. */
  readonly order: readonly number[];
  readonly back: readonly number[];
}

/** What a step of this kind takes and gives. Complex steps of a real transform work on the halved spectrum. */
export function sidesOf({ signal, spectrum, dtype }: Problem, kind: Kind): Pick<Step, 'input' | 'output'> {
  const real = { shape: signal, dtype: dtypes[dtype].part };
  const complex = { shape: spectrum, dtype };
  return { input: kind === 'rfft' ? real : complex, output: kind === 'irfft' ? real : complex };
}

/** The steps for an input with this layout. The halved axis is in the first of `rfft`, and in the last of `irfft`. */
export function stepsOf(problem: Problem, layout: Layout, maxRank: number): Step[] {
  const { kind, axes } = problem;
  const rest = kind === 'fft' || kind === 'rfft' ? 'fft' : 'ifft';
  const groups: [Kind, number[]][] = [];
  for (let end = axes.length; end > 0; end -= maxRank) {
    groups.push([groups.length === 0 ? kind : rest, axes.slice(Math.max(0, end - maxRank), end)]);
  }
  if (kind === 'irfft') groups.reverse();
  let source = layout;
  return groups.map((group) => {
    const step = stepOf(problem, source, ...group);
    const shape = pick(step.output.shape, step.order);
    source = permuted({ shape, strides: contiguousStrides(shape), offset: 0 }, step.back);
    return step;
  });
}

function stepOf(problem: Problem, source: Layout, kind: Kind, axes: readonly number[]): Step {
  const { input, output } = sidesOf(problem, kind);
  const others = [...input.shape.keys()].filter((axis) => !axes.includes(axis));
  const [trailing, leading] = [others.concat(axes), axes.concat(others)];
  // A batch whose members are interleaved is slower, and worth it only where it saves a copy.
  const isInterleaved = !isContiguous(permuted(source, trailing)) && isContiguous(permuted(source, leading));
  const order = isInterleaved ? leading : trailing;
  const batch = sizeOf(pick(input.shape, others));
  const stage = {
    kind,
    dtype: problem.dtype,
    lengths: pick((kind === 'irfft' ? output : input).shape, axes),
    outer: isInterleaved ? 1 : batch,
    inner: isInterleaved ? batch : 1,
  };
  return { stage, input, output, order, back: order.map((_, axis) => order.indexOf(axis)) };
}
