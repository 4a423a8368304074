// Runs reductions of a formula's outputs. Every reduction, fused or not, ends here.

import { cudaError } from '@cu/base';
import type { Formula } from '../codegen/formula.ts';
import { scalarArguments } from '../codegen/scalars.ts';
import type { DType, Item } from '../core/dtype.ts';
import { applyFormula } from './map.ts';
import { outsOverlap } from '../ops/elementwise/operand.ts';
import { overlaps } from '../core/overlap.ts';
import { castsSameKind } from '../core/promotion.ts';
import { mayOverlap, type Shape, sameShape, showShape } from '../core/layout.ts';
import type { NDArray } from '../core/ndarray.ts';
import { allocate, checkArray, checkWritable, type Place } from '../core/place.ts';
import { type Agenda, agendaOf } from './reduce-plan.ts';
import { conversion } from '../codegen/formulas.ts';
import { passFor } from './reduce-pass.ts';
import type { Closing } from '../codegen/reduce/reducer.ts';

/** What `reduceFormula` works on. Its arrays must have been through `placeOf`. */
export interface Work {
  /** What the inputs broadcast to. */
  readonly shape: Shape;
  readonly inputs: readonly NDArray[];
  readonly scalars?: readonly Item[];
  /** Where the formula's first outputs go. One may be an input, but may not overlap one in another way. */
  readonly stored?: readonly NDArray[];
  /** These take the formula's other outputs in turn, each as many as its reducer has inputs. */
  readonly closings: readonly Closing[];
  /** Where the results go, as the user gave them. They may overlap the inputs. */
  readonly out?: Outs;
}

type Outs = readonly (NDArray | undefined)[];

/**
 * Evaluates a formula at each position, stores some of its outputs, and returns the results of reducing the others.
 * What it works out is remembered by the identity of the formula and the closings, so keep those where you can.
 */
export function reduceFormula(place: Place, formula: Formula, work: Work): NDArray[] {
  const { shape, inputs, stored = [], closings, out = [] } = work;
  const agenda = agendaOf(formula, closings, shape);
  const { call } = closings[0] as Closing;
  const scalars = scalarArguments(call, formula.scalars, work.scalars ?? []);
  const operands = stored.length === 0 ? inputs : [...inputs, ...stored];
  checkOuts(agenda, out);

  const targets: NDArray[] = [];
  try {
    for (const result of agenda.results) {
      const wanted = out[targets.length];
      const isDirect = wanted?.isContiguous && wanted.dtype === result.dtype;
      targets.push(isDirect ? wanted : allocate(place, result.shape, result.dtype));
    }
    for (const group of agenda.groups) {
      const isLast = group === agenda.groups.at(-1);
      const given = isLast ? operands : inputs;
      let results = group.results.map((index) => targets[index] as NDArray);
      if ((results[0] as NDArray).size === 0) continue;
      // An `out` over an operand can be written only by a launch that comes after all reading.
      const clashes = results.filter((x) => out.includes(x) && operands.some((operand) => mayOverlap(x, operand)));
      if (clashes.length > 0 && !(isLast && passFor(group, given, results).rest)) {
        for (const x of clashes) targets[targets.indexOf(x)] = allocate(place, x.shape, x.dtype);
        results = group.results.map((index) => targets[index] as NDArray);
      }
      passFor(group, given, results).run(place, given, results, scalars, group.parameters);
    }
    return targets.map((target, index) => deliver(call, place, target, out[index]));
  } catch (error) {
    for (const [index, target] of targets.entries()) if (target !== out[index]) target.dispose();
    throw error;
  }
}

/** Throws unless `out` can take a result of this shape and dtype. */
export function checkOut(call: string, out: NDArray, shape: Shape, dtype: DType): void {
  checkArray(call, out);
  checkWritable(call, out);
  if (!sameShape(out.shape, shape)) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} has a result of shape ${showShape(shape)}, and "out" has the shape ${showShape(out.shape)}.`,
    );
  }
  if (!castsSameKind(dtype, out.dtype)) {
    throw cudaError(
      'CU_WRONG_DTYPE',
      `${call} cannot store its ${dtype} result in an "out" of ${out.dtype}.`,
      'Convert the result with astype().',
    );
  }
}

function checkOuts({ results }: Agenda, outs: Outs): void {
  for (let index = 0; index < outs.length; index++) {
    const out = outs[index];
    if (out === undefined) continue;
    const { call, shape, dtype } = results[index] as Agenda['results'][number];
    checkOut(call, out, shape, dtype);
    if (outs.some((other, at) => at < index && other && overlaps(out, other))) throw outsOverlap(call);
  }
}

/** Moves a result to where it was asked for, unless it is there. */
function deliver(call: string, place: Place, result: NDArray, out: NDArray | undefined): NDArray {
  if (out === undefined || out === result) return result;
  applyFormula(call, place, conversion([result.dtype], [out.dtype]), [out], [result]);
  result.dispose();
  return out;
}
