// Divides a transform over any axes of any view into stages, and chooses the order of the axes in memory for each.

import type { DType } from '@cu/array';
import { contiguousStrides, isContiguous, type Layout, permuted, pick, type Shape, sizeOf } from '@cu/array/internal';
import { dtypes } from '@cu/base';
import { planHermitian } from './hermitian.ts';
import type { Problem } from './problem.ts';
import type { FftEngine, Kind, Stage, StagePlan } from './stage.ts';

/** The shape and dtype of what a step takes or gives. */
export interface Side {
  readonly shape: Shape;
  readonly dtype: DType;
}

/** A side as a step needs it in memory. */
export interface PlacedSide extends Side {
  readonly strides: readonly number[];
  /** Its shape in the step's order of axes, in which it is contiguous. */
  readonly orderedShape: Shape;
}

/** A stage, and how it sees the arrays. */
export interface Step {
  readonly stage: Stage;
  readonly plan: StagePlan;
  /** Only `irfft` has it. */
  readonly makeHermitian: ReturnType<typeof planHermitian> | undefined;
  readonly input: PlacedSide;
  readonly output: PlacedSide;
  /** The order of axes in which both must be contiguous, unless that is their own. */
  readonly order: readonly number[] | undefined;
}

/** What a step of this kind takes and gives. Complex steps of a real transform work on the halved spectrum. */
export function sidesOf({ signal, spectrum, dtype }: Problem, kind: Kind): { input: Side; output: Side } {
  const real = { shape: signal, dtype: dtypes[dtype].part };
  const complex = { shape: spectrum, dtype };
  return { input: kind === 'rfft' ? real : complex, output: kind === 'irfft' ? real : complex };
}

/** The steps for an input with this layout. The halved axis is in the first of `rfft`, and in the last of `irfft`. */
export function stepsOf(problem: Problem, layout: Layout, engine: FftEngine): Step[] {
  const { maxRank } = engine;
  const { kind, axes } = problem;
  const rest = kind === 'fft' || kind === 'rfft' ? 'fft' : 'ifft';
  const groups: [Kind, number[]][] = [];
  for (let end = axes.length; end > 0; end -= maxRank) {
    groups.push([groups.length === 0 ? kind : rest, axes.slice(Math.max(0, end - maxRank), end)]);
  }
  if (kind === 'irfft') groups.reverse();
  let source = layout;
  return groups.map((group) => {
    const step = stepOf(problem, engine, source, ...group);
    source = { ...step.output, offset: 0 };
    return step;
  });
}

function stepOf(problem: Problem, engine: FftEngine, source: Layout, kind: Kind, axes: readonly number[]): Step {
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
  const back = order.map((_, axis) => order.indexOf(axis));
  const placed = ({ shape, dtype }: Side): PlacedSide => {
    const orderedShape = pick(shape, order);
    return { shape, dtype, strides: pick(contiguousStrides(orderedShape), back), orderedShape };
  };
  const isOwnOrder = order.every((axis, index) => axis === index);
  return {
    stage,
    plan: engine.plan(stage),
    makeHermitian: kind === 'irfft' ? planHermitian(stage) : undefined,
    input: placed(input),
    output: placed(output),
    order: isOwnOrder ? undefined : order,
  };
}
