// What some closings come to for one shape: their results, and the passes over the inputs that they need.

import type { Formula } from '../codegen/formula.ts';
import type { DType } from '../core/dtype.ts';
import { axesOf, type Shape, sameShape, sizeOf } from '../core/layout.ts';
import { selection } from '../codegen/formulas.ts';
import { sameItems, type Task } from './reduce-pass.ts';
import type { Closing, Reducer } from '../codegen/reduce/reducer.ts';

/** Closings that share a pass, since they have the same axes. */
export interface Group extends Task {
  /** One for each reducer. */
  readonly parameters: readonly number[];
  /** Which of all the results it gives. */
  readonly results: readonly number[];
}

/** The results of some closings, and the groups that give them. Only the last stores, since that may change the inputs. */
export interface Agenda {
  readonly results: readonly { readonly call: string; readonly shape: Shape; readonly dtype: DType }[];
  readonly groups: readonly Group[];
}

interface Draft {
  readonly axes: readonly number[];
  readonly reducers: Reducer[];
  readonly parameters: number[];
  readonly results: number[];
  /** Which of the formula's outputs it takes. */
  readonly outputs: number[];
}

interface Remembered extends Agenda {
  readonly formula: Formula;
  readonly closings: readonly Closing[];
  readonly shape: Shape;
}

/** By the first closing. */
const latest = new WeakMap<Closing, Remembered>();

/** Checks that the closings can reduce `shape`, and works out how. They take the formula's last outputs. */
export function agendaOf(formula: Formula, closings: readonly Closing[], shape: Shape): Agenda {
  const known = latest.get(closings[0] as Closing);
  const isSame = known?.formula === formula && sameShape(known.shape, shape) && sameItems(known.closings, closings);
  if (isSame) return known;

  const storedCount = closings.reduce((count, { reducer }) => count - reducer.inputs.length, formula.outputs.length);
  const results: Agenda['results'][number][] = [];
  const drafts: Draft[] = [];
  let output = storedCount;
  for (const { call, reducer, axis, keepDims, parameter } of closings) {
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

  const groups = drafts.map((draft): Group => {
    const { axes, reducers, parameters, outputs } = draft;
    const stores = draft === drafts.at(-1) ? Array(storedCount).keys() : [];
    const own = drafts.length === 1 ? formula : selection(formula, [...stores, ...outputs]);
    return { formula: own, reducers, shape, axes, parameters, results: draft.results };
  });
  const agenda = { results, groups, formula, closings, shape };
  latest.set(closings[0] as Closing, agenda);
  return agenda;
}
