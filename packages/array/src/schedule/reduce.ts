// Runs reductions of a formula's outputs. Every reduction, fused or not, ends here.

import type { StreamState } from '@cu/context/internal';
import { conversion, type Formula } from '../codegen/formula.ts';
import { scalarArguments } from '../codegen/scalars.ts';
import { checkOut, outsOverlap } from '../core/checks.ts';
import type { Item } from '../core/dtype.ts';
import type { Shape } from '../core/layout.ts';
import { allocate, type NDArray } from '../core/ndarray.ts';
import { mayOverlap, overlaps } from '../core/overlap.ts';
import { applyFormula } from './map.ts';
import { passFor } from './reduce-pass.ts';
import { planReduction, type ReduceOp, type ReducePlan } from './reduce-plan.ts';

/** What `reduceFormula` works on. Its arrays must have been through `chooseStream`. */
export interface ReduceArguments {
  /** What the inputs broadcast to. */
  readonly shape: Shape;
  readonly inputs: readonly NDArray[];
  readonly scalars?: readonly Item[];
  /** Where the formula's first outputs go. One may be an input, but may not overlap one in another way. */
  readonly stored?: readonly NDArray[];
  /** These take the formula's other outputs in turn, each as many as its reducer has inputs. */
  readonly reduceOps: readonly ReduceOp[];
  /** Where the results go, as the user gave them. They may overlap the inputs. */
  readonly out?: Outs;
}

type Outs = readonly (NDArray | undefined)[];

/**
 * Evaluates a formula at each position, stores some of its outputs, and returns the results of reducing the others.
 * Plans are cached by the identity of the formula and the `ReduceOp`s, so callers should reuse those objects.
 */
export function reduceFormula(stream: StreamState, formula: Formula, work: ReduceArguments): NDArray[] {
  const { shape, inputs, stored = [], reduceOps, out = [] } = work;
  const plan = planReduction(formula, reduceOps, shape);
  const { call } = reduceOps[0] as ReduceOp;
  const scalars = scalarArguments(call, formula.scalars, work.scalars ?? []);
  const operands = stored.length === 0 ? inputs : [...inputs, ...stored];
  checkOuts(plan, out);

  const targets: NDArray[] = [];
  try {
    for (const result of plan.results) {
      const wanted = out[targets.length];
      const isDirect = wanted?.isContiguous && wanted.dtype === result.dtype;
      targets.push(isDirect ? wanted : allocate(stream, result.shape, result.dtype));
    }
    for (const group of plan.groups) {
      const isLast = group === plan.groups.at(-1);
      const given = isLast ? operands : inputs;
      let results = group.results.map((index) => targets[index] as NDArray);
      if ((results[0] as NDArray).size === 0) continue;
      // An `out` that overlaps an operand may be written directly only by a second pass, once all reading is done.
      const clashes = results.filter((x) => out.includes(x) && operands.some((operand) => mayOverlap(x, operand)));
      if (clashes.length > 0 && !(isLast && passFor(group, given, results).rest)) {
        for (const x of clashes) targets[targets.indexOf(x)] = allocate(stream, x.shape, x.dtype);
        results = group.results.map((index) => targets[index] as NDArray);
      }
      passFor(group, given, results).run(stream, given, results, scalars, group.parameters);
    }
    return targets.map((target, index) => deliver(call, stream, target, out[index]));
  } catch (error) {
    for (const [index, target] of targets.entries()) if (target !== out[index]) target.dispose();
    throw error;
  }
}

function checkOuts({ results }: ReducePlan, outs: Outs): void {
  for (let index = 0; index < outs.length; index++) {
    const out = outs[index];
    if (out === undefined) continue;
    const { call, shape, dtype } = results[index] as ReducePlan['results'][number];
    checkOut(call, out, shape, dtype);
    if (outs.some((other, at) => at < index && other && overlaps(out, other))) throw outsOverlap(call);
  }
}

/** Moves a result to where it was asked for, unless it is there. */
function deliver(call: string, stream: StreamState, result: NDArray, out: NDArray | undefined): NDArray {
  if (out === undefined || out === result) return result;
  applyFormula(call, stream, conversion([result.dtype], [out.dtype]), [out], [result]);
  result.dispose();
  return out;
}
