// The order in which a map goes through its operands, and what a kernel for that order is launched with.

import { dtypes } from '@cu/base';
import { skewOf } from '../../core/alignment.ts';
import type { Formula } from '../formula.ts';
import { broadcastStrides, collapse, contiguousStrides, pick, type Shape } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import type { LaunchSize, Program } from '../../schedule/program.ts';

/** One operand of a walk. */
export interface Operand {
  readonly strides: readonly number[];
  /** The size of an element, or 0 for the flat index, which is an operand without memory. */
  readonly bytes: number;
  /** How many bytes past a multiple of 16 its first element is. */
  readonly skew: number;
}

/** At least one axis, in the order of the first output's memory. The operands are in the order of `Offsets`. */
export interface Walk {
  readonly shape: Shape;
  readonly operands: readonly Operand[];
}

/** A launch, less the arrays and the scalars, which come before `args`. */
export interface Launch {
  readonly program: Program;
  readonly size: LaunchSize;
  readonly args: readonly unknown[];
}

/** The walk over `arrays`, which are a formula's outputs and then its inputs. */
export function walkOf(formula: Formula, arrays: readonly NDArray[]): Walk {
  const { shape, strides: leading } = arrays[0] as NDArray;
  const stridesOfEach = arrays.map((x) => broadcastStrides(x, shape));
  if (formula.usesIndex) stridesOfEach.push(contiguousStrides(shape));
  const axes = [...shape.keys()].sort((a, b) => Math.abs(leading[b] as number) - Math.abs(leading[a] as number));
  const collapsed = collapse(
    pick(shape, axes),
    stridesOfEach.map((strides) => pick(strides, axes)),
  );
  const isPoint = collapsed.shape.length === 0;
  const operands = collapsed.strides.map((strides, operand): Operand => {
    const x = arrays[operand];
    return { strides: isPoint ? [0] : strides, bytes: x ? dtypes[x.dtype].bytes : 0, skew: x ? skewOf(x) : 0 };
  });
  return { shape: isPoint ? [1] : collapsed.shape, operands };
}
