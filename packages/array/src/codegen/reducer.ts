// What a reduction is, apart from any array.

import type { DType } from '@cu/base';
import type { Value } from '@cu/kernel';
import { convertElement, type Element } from './element.ts';

/** The fields of an accumulator. */
export type State = readonly Element[];

/** An accumulator, and how two become one. Kernels group and order accumulators as suits the memory. */
export interface Fold {
  /** Folds with the same key trace to the same code. */
  readonly key: string;
  readonly fields: readonly DType[];
  /** Whether `combine` is a few instructions, and gives the same bits with its arguments exchanged. */
  readonly isSimple?: boolean;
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

/** In a kernel: the accumulator of one position. `args` are the inputs, and then the index if the reducer uses it. */
export function startWith(
  { inputs, start, fold }: Reducer,
  args: readonly Element[],
  parameter: Value<'float64'>,
): State {
  const given = args.slice(0, inputs.length);
  const fields = start?.evaluate(given, parameter, args[inputs.length] as Value<'int64'> | undefined) ?? given;
  return fields.map((field, at) => convertElement(field, fold.fields[at] as DType));
}

/** In a kernel: combines as a balanced tree some accumulators that `startWith` gave. */
export function combineStarts(reducer: Reducer, states: readonly State[]): State {
  if (states.length === 1) return states[0] as State;
  const half = states.length >> 1;
  const [left, right] = [combineStarts(reducer, states.slice(0, half)), combineStarts(reducer, states.slice(half))];
  return reducer.fold.combine(left, right, reducer.start && states.length === 2 * half ? half : undefined);
}

/** In a kernel: the results that an accumulator stands for. */
export function finishWith({ finish, outputs }: Reducer, total: State, parameter: Value<'float64'>): Element[] {
  const results = finish?.evaluate(total, parameter) ?? total;
  return results.map((result, at) => convertElement(result, outputs[at] as DType));
}
