// Runs reductions of a formula's outputs. Every reduction, fused or not, ends here.

import { cudaError } from '@cu/driver/internal';
import type { Formula } from '../device/formula.ts';
import { scalarArguments } from '../device/scalars.ts';
import type { DType, Item } from '../dtype.ts';
import { applyFormula } from '../elementwise/engine.ts';
import { castsSameKind } from '../elementwise/promotion.ts';
import { axesOf, mayOverlap, type Shape, sameShape, showShape } from '../layout.ts';
import type { NDArray } from '../ndarray.ts';
import { allocate, checkArray, checkWritable, type Place } from '../place.ts';
import { conversion, selection } from './formulas.ts';
import { passFor, type Task } from './pass.ts';
import type { Closing } from './reducer.ts';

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
  /** Where the results go, as the user gave them. They may overlap anything. */
  readonly out?: readonly (NDArray | undefined)[] | undefined;
}

/** A closing, applied to a shape. */
interface Request {
  readonly closing: Closing;
  readonly axes: readonly number[];
  readonly parameter: number;
  readonly resultShape: Shape;
  /** The first of the formula's outputs that it takes, and the first of the results that it gives. */
  readonly firstOutput: number;
  readonly firstResult: number;
}

/** One object, so that `allocate` knows it again. */
const scalarShape: Shape = [];

/** Evaluates a formula at each position, stores some of its outputs, and returns the results of reducing the others. */
export function reduceFormula(place: Place, formula: Formula, work: Work): NDArray[] {
  const { shape, inputs, stored = [], out = [] } = work;
  const requests = requestsOf(work);
  const { call } = (requests[0] as Request).closing;
  const scalars = scalarArguments(call, formula.scalars, work.scalars ?? []);
  const operands = stored.length === 0 ? inputs : [...inputs, ...stored];

  const targets: NDArray[] = [];
  try {
    for (const { closing, resultShape } of requests) {
      for (const dtype of closing.reducer.outputs) {
        const given = out[targets.length];
        if (given !== undefined) checkOut(closing.call, given, resultShape, dtype);
        const isDirect = given?.isContiguous && given.dtype === dtype;
        targets.push(isDirect ? given : allocate(place, resultShape, dtype));
      }
    }

    // Requests with the same axes share a pass. Only the last pass stores, since that may change the inputs.
    const groups = groupsOf(requests);
    for (const group of groups) {
      const isLast = group === groups.at(-1);
      const indices = group.flatMap(({ closing, firstResult }) =>
        closing.reducer.outputs.map((_, i) => firstResult + i),
      );
      const taskOf = (): Task => ({
        formula: groups.length === 1 ? formula : selection(formula, outputsOf(group, isLast ? stored.length : 0)),
        reducers: group.map(({ closing }) => closing.reducer),
        shape,
        axes: (group[0] as Request).axes,
        operands: isLast ? operands : inputs,
        scalars,
        parameters: group.map(({ parameter }) => parameter),
        results: indices.map((index) => targets[index] as NDArray),
      });
      let task = taskOf();
      if (task.results[0]?.size === 0) continue;
      const clashes = indices.filter((index) => out[index] === targets[index] && overlapsAny(targets[index], operands));
      if (clashes.length > 0 && !(isLast && passFor(task).isSplit)) {
        for (const index of clashes) targets[index] = allocateLike(place, targets[index] as NDArray);
        task = taskOf();
      }
      passFor(task).run(place, task);
    }
    return targets.map((target, index) => deliver(call, place, target, out[index]));
  } catch (error) {
    for (const [index, target] of targets.entries()) if (target !== out[index]) target.dispose();
    throw error;
  }
}

function requestsOf({ shape, stored = [], closings }: Work): Request[] {
  let [firstOutput, firstResult] = [stored.length, 0];
  return closings.map((closing) => {
    const axes = axesOf(closing.call, closing.axis, shape.length);
    const lengths: number[] = [];
    let count = 1;
    for (let axis = 0; axis < shape.length; axis++) {
      const isReduced = axes.includes(axis);
      if (isReduced) count *= shape[axis] as number;
      if (!isReduced || closing.keepDims) lengths.push(isReduced ? 1 : (shape[axis] as number));
    }
    const parameter = closing.parameter({ shape, axes, count });
    const resultShape = lengths.length === 0 ? scalarShape : lengths;
    const request = { closing, axes, parameter, resultShape, firstOutput, firstResult };
    firstOutput += closing.reducer.inputs.length;
    firstResult += closing.reducer.outputs.length;
    return request;
  });
}

function groupsOf(requests: readonly Request[]): Request[][] {
  const groups: Request[][] = [];
  for (const request of requests) {
    const group = groups.find(([first]) => sameShape((first as Request).axes, request.axes));
    if (group) group.push(request);
    else groups.push([request]);
  }
  return groups;
}

function outputsOf(group: readonly Request[], storedCount: number): number[] {
  const reduced = group.flatMap(({ closing, firstOutput }) => closing.reducer.inputs.map((_, i) => firstOutput + i));
  return [...Array(storedCount).keys(), ...reduced];
}

function overlapsAny(target: NDArray | undefined, operands: readonly NDArray[]): boolean {
  return operands.some((operand) => mayOverlap(target as NDArray, operand));
}

function allocateLike(place: Place, { shape, dtype }: NDArray): NDArray {
  return allocate(place, shape, dtype);
}

/** Moves a result to where it was asked for, unless it is there. */
function deliver(call: string, place: Place, result: NDArray, out: NDArray | undefined): NDArray {
  if (out === undefined || out === result) return result;
  applyFormula(call, place, conversion([result.dtype], [out.dtype]), [out], [result]);
  result.dispose();
  return out;
}

function checkOut(call: string, out: NDArray, shape: Shape, dtype: DType): void {
  checkArray(call, out);
  checkWritable(call, out);
  if (!sameShape(out.shape, shape)) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} gives shape ${showShape(shape)}, and "out" has shape ${showShape(out.shape)}.`,
    );
  }
  if (!castsSameKind(dtype, out.dtype)) {
    throw cudaError(
      'CU_WRONG_DTYPE',
      `${call} gives ${dtype}, which an "out" of ${out.dtype} cannot take.`,
      'Convert the result with astype().',
    );
  }
}
