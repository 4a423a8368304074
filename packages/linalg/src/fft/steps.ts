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

type Source = Layout & Side;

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
  /** Only a plan that overwrites its input has it. */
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
export function stepsOf(problem: Problem, layout: Source, engine: FftEngine): Step[] {
  const { maxRank } = engine;
  const { kind, axes } = problem;
  const rest = kind === 'fft' || kind === 'rfft' ? 'fft' : 'ifft';
  const groups: [Kind, number[]][] = [];
  for (let end = axes.length; end > 0; end -= maxRank) {
    groups.push([groups.length === 0 ? kind : rest, axes.slice(Math.max(0, end - maxRank), end)]);
  }
  if (kind === 'irfft') groups.reverse();
  let source = layout;
  return groups.map(([kind, axes], index) => {
    const scale = engine.convertsInPassing && index === groups.length - 1 ? problem.scale : 1;
    const step = stepOf(problem, engine, source, { kind, axes, scale });
    source = { ...step.output, offset: 0 };
    return step;
  });
}

/** The axes that one step transforms, and what it scales by. */
interface Group {
  readonly kind: Kind;
  readonly axes: readonly number[];
  readonly scale: number;
}

function stepOf(problem: Problem, engine: FftEngine, source: Source, { kind, axes, scale }: Group): Step {
  const { input: full, output } = sidesOf(problem, kind);
  const last = axes.at(-1) as number;
  const [needed, given] = [full.shape[last], source.shape[last]] as [number, number];
  const inputLength = engine.convertsInPassing && given > 0 ? Math.min(given, needed) : needed;
  const isInputReal =
    kind === 'rfft' || (engine.convertsInPassing && kind !== 'irfft' && dtypes[source.dtype].kind !== 'complex');
  const input = {
    shape: full.shape.with(last, inputLength),
    dtype: isInputReal ? dtypes[problem.dtype].part : full.dtype,
  };
  const own = [...input.shape.keys()];
  const others = own.filter((axis) => !axes.includes(axis));
  // The first is for a source that must be copied anyway. A batch whose members are interleaved is slower on cuFFT.
  const orders = [...(engine.takesAnyAxis ? [own] : []), others.concat(axes), axes.concat(others)];
  const order = orders.find((each) => isContiguous(permuted(source, each))) ?? (orders[0] as number[]);
  const start = order.indexOf(axes[0] as number);
  const stage = {
    kind,
    dtype: problem.dtype,
    lengths: pick((kind === 'irfft' ? output : full).shape, axes),
    inputLength,
    isInputReal,
    scale,
    outer: sizeOf(pick(input.shape, order.slice(0, start))),
    inner: sizeOf(pick(input.shape, order.slice(start + axes.length))),
  };
  const plan = engine.plan(stage);
  const back = order.map((_, axis) => order.indexOf(axis));
  const placed = ({ shape, dtype }: Side): PlacedSide => {
    const orderedShape = pick(shape, order);
    return { shape, dtype, strides: pick(contiguousStrides(orderedShape), back), orderedShape };
  };
  const isOwnOrder = order.every((axis, index) => axis === index);
  return {
    stage,
    plan,
    makeHermitian: plan.overwritesInput ? planHermitian(stage) : undefined,
    input: placed(input),
    output: placed(output),
    order: isOwnOrder ? undefined : order,
  };
}
