// An operation that runs at its call, as a graph of one node.

import type { DType } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { conversion, type Formula } from '../codegen/formula.ts';
import type { Buffer } from '../codegen/ir/expr.ts';
import { scalarArguments } from '../codegen/scalars.ts';
import type { Item } from '../core/dtype.ts';
import type { Shape } from '../core/layout.ts';
import { allocate, type NDArray, produce } from '../core/ndarray.ts';
import { clobbers, mayOverlap } from '../core/overlap.ts';
import { disposeAll } from '../core/scope.ts';
import type { Stored } from '../core/storage.ts';
import { addValue, type Graph, type Operand } from '../graph/graph.ts';
import type { Op } from '../graph/op.ts';
import { LayoutCache } from './layout-cache.ts';
import { Plan } from './plan.ts';

/** One operation on arrays that have been through `chooseStream`. The fields are as those of a `GraphNode`. */
export interface Call {
  readonly op: Op;
  readonly shape: Shape;
  readonly axes: number;
  readonly operands: readonly NDArray[];
  /** From `scalarArguments`. */
  readonly scalars: readonly unknown[];
}

/** The plans of each op, which differ by the layouts of its arrays. */
const plans = new WeakMap<Op, LayoutCache<Plan>>();
const maxPlans = 512;

const noScalars: readonly never[] = [];

/** Writes the results of a call to `outputs`, each of which is new memory, or is exactly an operand of a map. */
export function runCall(stream: StreamState, call: Call, outputs: readonly NDArray[]): void {
  if ((outputs[0] as NDArray).form.size === 0) return;
  const { op, axes, operands } = call;
  const arrays = new Array<NDArray>(operands.length + outputs.length);
  for (let index = 0; index < operands.length; index++) arrays[index] = operands[index] as NDArray;
  for (let index = 0; index < outputs.length; index++) arrays[operands.length + index] = outputs[index] as NDArray;
  let plan = plans.get(op)?.get(arrays, axes);
  if (!plan) {
    const cache = plans.get(op) ?? new LayoutCache<Plan>(maxPlans);
    plans.set(op, cache);
    plan = cache.set(arrays, new Plan(graphOf(call, arrays)), axes);
  }
  plan.run(stream, arrays as unknown as Stored[], call.scalars);
}

/** As `runCall`, for outputs that may overlap the operands in any way. Those are read as they were. */
export function applyCall(stream: StreamState, call: Call, outputs: readonly NDArray[]): void {
  const meets = call.op.kind ? mayOverlap : clobbers;
  const isLost = (operand: NDArray): boolean => outputs.some((output) => meets(output, operand));
  const lost = call.operands.find(isLost);
  if (!lost) runCall(stream, call, outputs);
  else if (call.op.kind) runThroughCopies(stream, call, outputs);
  else {
    using copy = copyOf(stream, lost);
    applyCall(stream, { ...call, operands: call.operands.map((each) => (each === lost ? copy : each)) }, outputs);
  }
}

/** For a reduction, whose results are less to copy than its operands. */
function runThroughCopies(stream: StreamState, call: Call, outputs: readonly NDArray[]): void {
  const results: NDArray[] = [];
  try {
    for (const { shape, dtype } of outputs) results.push(allocate(stream, shape, dtype));
    runCall(stream, call, results);
    for (const [index, result] of results.entries()) copyElements(stream, outputs[index] as NDArray, result);
  } finally {
    disposeAll(results);
  }
}

/** The call of a formula whose results have this shape. It refuses an item that its dtype cannot hold. */
export function mapCall(
  name: string,
  formula: Formula,
  shape: Shape,
  operands: readonly NDArray[],
  items: readonly Item[] = noScalars,
): Call {
  const scalars = formula.scalars.length > 0 ? scalarArguments(name, formula.scalars, items) : noScalars;
  return { op: formula, shape, axes: 0, operands, scalars };
}

type FormulaLaunch = (
  name: string,
  stream: StreamState,
  formula: Formula,
  outputs: readonly NDArray[],
  inputs: readonly NDArray[],
  items?: readonly Item[],
) => void;

/**
 * Writes a formula's results to `outputs`, which have one shape and the formula's dtypes. `inputs` have its dtypes too,
 * and broadcast to that shape. None of this is checked. An input may overlap an output in any way: it is read as it was.
 */
export const applyFormula: FormulaLaunch = (name, stream, formula, outputs, inputs, items) =>
  applyCall(stream, mapCall(name, formula, (outputs[0] as NDArray).shape, inputs, items), outputs);

/** As `applyFormula`, without the check for overlap: each output is a new array, or is exactly one of the inputs. */
export const launchFormula: FormulaLaunch = (name, stream, formula, outputs, inputs, items) =>
  runCall(stream, mapCall(name, formula, (outputs[0] as NDArray).shape, inputs, items), outputs);

/** Copies `from`, which broadcasts to the shape of `to` and does not overlap it. Another dtype is converted. */
export function copyElements(stream: StreamState, to: NDArray, from: NDArray): void {
  // A bool is any byte in memory, and is copied as it is.
  const dtype = to.dtype === 'bool' ? 'uint8' : to.dtype;
  if (from.dtype === to.dtype) launchFormula('copy', stream, conversion([dtype]), [to], [from]);
  else launchFormula('astype', stream, conversion([from.dtype], [to.dtype]), [to], [from]);
}

/** A contiguous copy of `x`. */
export function copyOf<D extends DType>(stream: StreamState, x: NDArray<D>, dtype = x.dtype): NDArray<D> {
  return produce(stream, x.shape, dtype, (copy) => copyElements(stream, copy, x));
}

function graphOf({ op, shape, axes }: Call, arrays: readonly NDArray[]): Graph {
  const values: Buffer[] = [];
  const types = [...op.inputs, ...op.outputs];
  const operands = arrays.map(
    (x, index): Operand => ({
      value: addValue(values, types[index] as DType, x.misalignment),
      shape: x.shape,
      strides: x.strides,
      offset: 0,
    }),
  );
  const targets = operands.splice(op.inputs.length);
  const results = op.outputs.map((dtype) => addValue(values, dtype));
  const stores = targets.map((target, index) => ({ value: results[index] as number, target, clashes: [] }));
  return { values, nodes: [{ op, shape, axes, operands, results, firstScalar: 0 }], results: [], stores };
}
