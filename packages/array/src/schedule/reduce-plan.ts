// Plans several reductions of one shape: their results, and the passes over the inputs that they need.

import type { DType } from '@cu/base';
import { type Formula, selection } from '../codegen/formula.ts';
import type { Reducer } from '../codegen/reduce/reducer.ts';
import { axesOf, type Shape, sameShape, sizeOf } from '../core/layout.ts';
import { type ReduceTask, sameItems } from './reduce-pass.ts';

/** Reductions that share a pass, since they have the same axes. */
export interface ReduceGroup extends ReduceTask {
  /** One for each reducer. */
  readonly parameters: readonly number[];
  /** Which of all the results it gives. */
  readonly results: readonly number[];
}

/** The results, and the groups that give them. Only the last group stores elementwise outputs, which may be inputs. */
export interface ReducePlan {
  readonly results: readonly { readonly call: string; readonly shape: Shape; readonly dtype: DType }[];
  readonly groups: readonly ReduceGroup[];
}

interface Draft {
  readonly axes: readonly number[];
  readonly reducers: Reducer[];
  readonly parameters: number[];
  readonly results: number[];
  /** Which of the formula's outputs it takes. */
  readonly outputs: number[];
}

interface CachedPlan extends ReducePlan {
  readonly formula: Formula;
  readonly reduceOps: readonly ReduceOp[];
  readonly shape: Shape;
}

/** The last plan of each list of reductions, by the first of them. */
const latest = new WeakMap<ReduceOp, CachedPlan>();

/** Checks that the reductions can reduce `shape`, and works out how. They take the formula's last outputs. */
export function planReduction(formula: Formula, reduceOps: readonly ReduceOp[], shape: Shape): ReducePlan {
  const known = latest.get(reduceOps[0] as ReduceOp);
  const isSame = known?.formula === formula && sameShape(known.shape, shape) && sameItems(known.reduceOps, reduceOps);
  if (isSame) return known;

  const storedCount = reduceOps.reduce((count, { reducer }) => count - reducer.inputs.length, formula.outputs.length);
  const results: ReducePlan['results'][number][] = [];
  const drafts: Draft[] = [];
  let output = storedCount;
  for (const { call, reducer, axis, keepDims, parameter } of reduceOps) {
    const axes = axesOf(call, axis, shape.length);
    const count = sizeOf(axes.map((each) => shape[each] as number));
    const resultShape = keepDims
      ? shape.map((length, each) => (axes.includes(each) ? 1 : length))
      : shape.filter((_, each) => !axes.includes(each));
    let draft = drafts.find((other) => sameShape(other.axes, axes));
    if (!draft) {
      draft = { axes, reducers: [], parameters: [], results: [], outputs: [] };
      drafts.push(draft);
    }
    draft.reducers.push(reducer);
    draft.parameters.push(parameter({ shape, axes, count }));
    draft.outputs.push(...reducer.inputs.map(() => output++));
    for (const dtype of reducer.outputs) draft.results.push(results.push({ call, shape: resultShape, dtype }) - 1);
  }

  const groups = drafts.map((draft): ReduceGroup => {
    const { axes, reducers, parameters, outputs } = draft;
    const stores = draft === drafts.at(-1) ? Array(storedCount).keys() : [];
    const own = drafts.length === 1 ? formula : selection(formula, [...stores, ...outputs]);
    return { formula: own, reducers, shape, axes, parameters, results: draft.results };
  });
  const plan = { results, groups, formula, reduceOps, shape };
  latest.set(reduceOps[0] as ReduceOp, plan);
  return plan;
}

/** A reducer with the options of one call. */
export interface ReduceOp {
  readonly call: string;
  readonly reducer: Reducer;
  readonly axis: number | readonly number[] | undefined;
  readonly keepDims: boolean;
  /** Throws if it cannot reduce these axes. Otherwise returns the reducer's parameter, which is a kernel argument. */
  parameter(reduced: Reduced): number;
}

/** What a call reduces. */
export interface Reduced {
  readonly shape: Shape;
  /** In ascending order. */
  readonly axes: readonly number[];
  /** How many elements go into each result. */
  readonly count: number;
}
