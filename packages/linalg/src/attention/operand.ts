// The arrays of a call, as the kernels take them: with the axes [batch, heads, rows, columns].

import type { DType, NDArray, Shape } from '@cu/array';
import { broadcastStrides, collapse, type OperandLayout, sizeOf, type Temporaries } from '@cu/array/internal';
import type { ScalarType } from '@cu/kernel';
import { type ArrayLayout, classOf } from '@cu/kernel/internal';
import { alignedCopy, alignedStrides, view } from '../views.ts';
import type { Operands, Problem } from './problem.ts';

type Tail = readonly [heads: number, rows: number, columns: number];

export interface PlannedOperand {
  /** A batch that only repeats has the length 1. */
  readonly layout: ArrayLayout;
  /** Gives the array that has that layout: `x` itself, or a copy. */
  prepare(temporaries: Temporaries, x: NDArray): NDArray;
}

type Inputs = Record<'q' | 'k' | 'v', PlannedOperand> & Partial<Record<keyof Operands, PlannedOperand>>;

/** Plans how to read each array of a call. With a `group`, that many heads of one query each become the rows of one head. */
export function planInputs(problem: Problem, { q, k, v, mask, lengths }: Operands, group: number): Inputs {
  const { dtype, batch, heads, keyHeads, queries, keys, keyWidth, valueWidth } = problem;
  return {
    q: planOperand(q, dtype, batch, [heads, queries, keyWidth], true, group),
    k: planOperand(k, dtype, batch, [keyHeads, keys, keyWidth], true),
    v: planOperand(v, dtype, batch, [keyHeads, keys, valueWidth], true),
    ...(mask && { mask: planMask(mask, problem, group) }),
    ...(lengths && { lengths: planLengths(lengths, batch) }),
  };
}

/** A mask keeps only the axes that it varies along. */
function planMask(mask: NDArray, { batch, heads, queries, keys }: Problem, group: number): PlannedOperand {
  const whole = [heads, queries, keys];
  const strides = broadcastStrides(mask, whole);
  const tail = whole.map((length, axis) => (strides[axis] === 0 ? 1 : length)) as [number, number, number];
  const ownGroup = tail[0] > 1 ? group : 1;
  return planOperand(mask, mask.dtype, batch, tail, tail[1] * ownGroup > 1 && tail[2] > 1, ownGroup);
}

function planLengths({ shape, strides, dtype, misalignment }: NDArray, batch: Shape): PlannedOperand {
  const layout = { shape: [...shape, 1, 1, 1], strides: [...strides, 0, 0, 0], dtype, misalignment };
  return planOperand(layout, dtype, batch, [1, 1, 1], false);
}

/**
 * Plans how to read arrays like `x` as `[...batch, ...tail]`, which they broadcast to, with the batch as one axis. Where
 * their tiles go through shared memory, they `mustAlign`. With a `group`, each head has one row, and that many heads become
 * the rows of one.
 */
function planOperand(
  x: OperandLayout,
  dtype: DType,
  batch: Shape,
  tail: Tail,
  mustAlign: boolean,
  group = 1,
): PlannedOperand {
  const strides = broadcastStrides(x, [...batch, ...tail]);
  const batchStrides = strides.slice(0, -3);
  const distinct = batchStrides.every((stride) => stride === 0) ? batch.map(() => 1) : batch;
  const [[batchStride = 0, ...others]] = collapse(distinct, [batchStrides]).strides as [number[]];
  const shape = [sizeOf(distinct), ...tail];
  const layout = grouped({ shape, strides: [batchStride, ...strides.slice(-3)], misalignment: x.misalignment }, group);
  const isAligned = !mustAlign || classOf(dtype as ScalarType, layout).isAligned;
  if (x.shape.includes(0) || (x.dtype === dtype && others.length === 0 && isAligned))
    return { layout, prepare: (_, each) => each };
  return {
    layout: grouped({ shape, strides: alignedStrides({ shape, dtype }), misalignment: 0 }, group),
    prepare: (temporaries, each) =>
      alignedCopy(temporaries, view(temporaries, each, [...distinct, ...tail], strides), dtype),
  };
}

function grouped(layout: ArrayLayout, group: number): ArrayLayout {
  if (group === 1) return layout;
  const { shape, strides } = layout;
  const [heads, headStride] = [shape[1] as number, strides[1] as number];
  return {
    ...layout,
    shape: shape.toSpliced(1, 2, heads / group, group),
    strides: strides.toSpliced(1, 2, headStride * group, headStride),
  };
}
