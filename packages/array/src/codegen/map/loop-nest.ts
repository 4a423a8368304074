// The order in which a map goes through its operands, and what a kernel for that order is launched with.

import { dtypes } from '@cu/base';
import type { TracedKernel } from '@cu/kernel';
import { broadcastStrides, collapse, contiguousStrides, pick, type Shape } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import type { LaunchSize } from '../addressing.ts';
import type { Formula } from '../formula.ts';

/** One operand of a loop nest. */
export interface MapOperand {
  readonly strides: readonly number[];
  /** The size of an element, or 0 for the flat index, which is an operand without memory. */
  readonly bytes: number;
  /** How many bytes past a multiple of 16 its first element is. */
  readonly misalignment: number;
}

/** At least one axis, in the order of the first output's memory. The operands are in the order of `Offsets`. */
export interface MapLoopNest {
  readonly shape: Shape;
  readonly operands: readonly MapOperand[];
}

/** A kernel for a loop nest, and its launch. The arrays and the scalars come before `args`. */
export interface MapLaunch {
  /** All that the kernel's code depends on. */
  readonly key: string;
  trace(): TracedKernel;
  readonly size: LaunchSize;
  readonly args: readonly unknown[];
}

/** The loop nest over `arrays`, which are a formula's outputs and then its inputs. */
export function mapLoopNestOf(formula: Formula, arrays: readonly NDArray[]): MapLoopNest {
  const { shape, strides: leading } = arrays[0] as NDArray;
  const stridesOfEach = arrays.map((x) => broadcastStrides(x, shape));
  if (formula.usesIndex) stridesOfEach.push(contiguousStrides(shape));
  const axes = [...shape.keys()].sort((a, b) => Math.abs(leading[b] as number) - Math.abs(leading[a] as number));
  const collapsed = collapse(
    pick(shape, axes),
    stridesOfEach.map((strides) => pick(strides, axes)),
  );
  const isPoint = collapsed.shape.length === 0;
  const operands = collapsed.strides.map((strides, operand): MapOperand => {
    const x = arrays[operand];
    return {
      strides: isPoint ? [0] : strides,
      bytes: x ? dtypes[x.dtype].bytes : 0,
      misalignment: x ? x.misalignment : 0,
    };
  });
  return { shape: isPoint ? [1] : collapsed.shape, operands };
}
