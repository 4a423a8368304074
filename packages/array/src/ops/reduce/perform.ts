// A call of any reduction, once its own options have been checked.

import type { DType } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { conversion, type Formula } from '../../codegen/formula.ts';
import type { Reducer } from '../../codegen/reducer.ts';
import { scalarArguments } from '../../codegen/scalars.ts';
import { checkOut, outsOverlap } from '../../core/checks.ts';
import type { Item } from '../../core/dtype.ts';
import { axesOf, pick, type Shape, sameShape, sizeOf } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { overlaps } from '../../core/overlap.ts';
import { disposeAll } from '../../core/scope.ts';
import { maskOf, type Op, reductionOp } from '../../graph/op.ts';
import { type Outs, perform } from '../../lazy/perform.ts';
import { mapCall } from '../../schedule/immediate.ts';

/** A reducer with the options of one call. */
export interface ReduceOp {
  readonly call: string;
  readonly reducer: Reducer;
  readonly axis: number | readonly number[] | undefined;
  readonly keepDims: boolean;
  /** Throws if it cannot reduce these axes. Otherwise returns the reducer's parameter, which is a kernel argument. */
  parameter(reduced: Reduced): number;
  /** What was worked out for its last call, which the next mostly repeats. */
  latest?: Resolved;
}

/** What a call reduces. */
export interface Reduced {
  readonly shape: Shape;
  /** In ascending order. */
  readonly axes: readonly number[];
  /** How many elements go into each result. */
  readonly count: number;
}

interface Resolved {
  readonly formula: Formula;
  readonly shape: Shape;
  readonly op: Op;
  readonly axes: number;
  readonly parameter: number;
  readonly resultShape: Shape;
}

/** What is reduced: a formula at each position of `shape`. Its arrays must have been through `chooseStream`. */
export interface ReduceArguments {
  readonly formula: Formula;
  readonly shape: Shape;
  readonly operands: readonly NDArray[];
  readonly items?: readonly Item[];
  /** Where the results go, as the user gave them. They may overlap the operands. */
  readonly outs?: Outs | undefined;
}

/** Returns the results. */
export function performReduction(stream: StreamState, reduceOp: ReduceOp, given: ReduceArguments): NDArray[] {
  const { formula, shape, operands, items = [], outs } = given;
  const { call, latest } = reduceOp;
  const isRepeated = latest?.formula === formula && sameShape(latest.shape, shape);
  const { op, axes, parameter, resultShape } = isRepeated ? latest : resolve(reduceOp, formula, shape);
  const scalars = scalarArguments(call, formula.scalars, items);
  scalars.push(parameter);
  if (!outs) return perform(stream, { op, shape, axes, operands, scalars }, resultShape);

  for (const [index, out] of outs.entries()) {
    if (out === undefined) continue;
    checkOut(call, out, resultShape, op.outputs[index] as DType);
    if (outs.some((other, at) => at < index && other && overlaps(out, other))) throw outsOverlap(call);
  }
  const direct = outs.map((out, index) => (out?.dtype === op.outputs[index] ? out : undefined));
  const results = perform(stream, { op, shape, axes, operands, scalars }, resultShape, direct);
  const converted = results.filter((_, index) => outs[index] && !direct[index]);
  try {
    for (const result of converted) {
      const out = outs[results.indexOf(result)] as NDArray;
      perform(stream, mapCall(call, conversion([result.dtype], [out.dtype]), resultShape, [result]), resultShape, [
        out,
      ]);
    }
  } finally {
    disposeAll(converted);
  }
  return results.map((result, index) => outs[index] ?? result);
}

function resolve(reduceOp: ReduceOp, formula: Formula, shape: Shape): Resolved {
  const { call, reducer, keepDims } = reduceOp;
  const axes = axesOf(call, reduceOp.axis, shape.length);
  const parameter = reduceOp.parameter({ shape, axes, count: sizeOf(pick(shape, axes)) });
  const resultShape = keepDims
    ? shape.map((length, axis) => (axes.includes(axis) ? 1 : length))
    : shape.filter((_, axis) => !axes.includes(axis));
  reduceOp.latest = {
    formula,
    shape,
    op: reductionOp(call, formula, reducer),
    axes: maskOf(axes),
    parameter,
    resultShape,
  };
  return reduceOp.latest;
}
