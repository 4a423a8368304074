// What a reduction is, apart from any array.

import type { DType } from '@cu/base';
import type { Value } from '@cu/kernel';
import type { Element } from '../element.ts';

/** An accumulator, and how two become one. Kernels group and order accumulators as suits the memory. */
export interface Fold {
  /** Folds with the same key trace to the same code. */
  readonly key: string;
  readonly fields: readonly DType[];
  /** The accumulator of no elements. */
  identity(): Element[];
  /** `size` is how many elements each of the two stands for, where that is the same and is known while tracing. */
  combine(a: readonly Element[], b: readonly Element[], size?: number): Element[];
}

/** A step before or after a fold. What it returns is converted to the dtypes of the fold's fields, or of the outputs. */
export interface Stage {
  /** Stages with the same key trace to the same code for the same dtypes. */
  readonly key: string;
  /** Whether it is given the position among the reduced elements, counted in C order. */
  readonly usesIndex?: boolean;
  evaluate(elements: readonly Element[], parameter: Value<'float64'>, index?: Value<'int64'>): Element[];
}

/** A reduction of elements of certain dtypes. */
export interface Reducer {
  readonly inputs: readonly DType[];
  /** Makes the accumulator of one position. Without it, the inputs are the fields. */
  readonly start?: Stage | undefined;
  readonly fold: Fold;
  /** Makes the results from the last accumulator. Without it, the fields are the results. */
  readonly finish?: Stage | undefined;
  readonly outputs: readonly DType[];
}

/** All that a reducer's code depends on. */
export function keyOf({ inputs, start, fold, finish, outputs }: Reducer): string {
  return `${inputs}:${start?.key ?? ''}:${fold.key}:${finish?.key ?? ''}:${outputs}`;
}

/** The first half of a reducer, whose results are accumulators. */
export function unfinished(reducer: Reducer): Reducer {
  return { ...reducer, finish: undefined, outputs: reducer.fold.fields };
}

/** The second half of a reducer, whose inputs are accumulators. */
export function resumed(reducer: Reducer): Reducer {
  return { ...reducer, start: undefined, inputs: reducer.fold.fields };
}
