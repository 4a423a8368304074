// An array of a call, as the kernel takes it: with the axes [batch, heads, rows, columns].

import type { DType, NDArray, Shape } from '@cu/array';
import { broadcastStrides, collapse, type OperandLayout, sizeOf, type Temporaries } from '@cu/array/internal';
import type { ScalarType } from '@cu/kernel';
import { type ArrayLayout, classOf } from '@cu/kernel/internal';
import { alignedCopy, alignedStrides, view } from '../views.ts';

export type Tail = readonly [heads: number, rows: number, columns: number];

export interface PlannedOperand {
  /** A batch that only repeats has the length 1. */
  readonly layout: ArrayLayout;
  /** Gives the array that has that layout: `x` itself, or a copy. */
  prepare(temporaries: Temporaries, x: NDArray): NDArray;
}

/**
 * Plans how to read arrays like `x` as `[...batch, ...tail]`, which they broadcast to, with the batch as one axis. Where
 * their tiles go through shared memory, they `mustAlign`. With a `group`, each head has one row, and that many heads become
 * the rows of one.
 */
export function planOperand(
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
