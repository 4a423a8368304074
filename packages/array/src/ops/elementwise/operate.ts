// A call of an elementwise operation: its checks, and its formula for the types of the operands.

import { checkOptions, cudaError } from '@cu/base';
import { current } from '@cu/context/internal';
import { type Argument, Expression, type Operation } from '../../codegen/expression.ts';
import { checkArray, checkWritable, outsOverlap } from '../../core/checks.ts';
import { chooseStream } from '../../core/choose-stream.ts';
import { broadcastShapes, canBroadcast, type Shape, sameShape, showShape } from '../../core/layout.ts';
import { isNDArray, type NDArray } from '../../core/ndarray.ts';
import { overlaps } from '../../core/overlap.ts';
import { Trie } from '../../core/trie.ts';
import { perform } from '../../lazy/perform.ts';
import { type Call, mapCall } from '../../schedule/immediate.ts';
import { argumentOf, castForOut, checkFits, itemKeyOf, listOfOut, type OutOptions, outKeys } from './operand.ts';

/** Applies an operation. The result is an array, or a list of them if the operation has several. */
export type Operator = (operands: readonly unknown[], options?: OutOptions<unknown>) => NDArray | NDArray[];

/** An operation for some types of operands. */
interface Variant {
  readonly args: readonly Argument[];
  readonly expression: Expression;
  /** By the dtypes of `out`. */
  readonly forOut: Trie<Expression>;
}

const noAxes: Shape = [];

/** The function that applies `operation`. */
export function operator(operation: Operation): Operator {
  const { name } = operation;
  const variants = new Trie<Variant>();
  return (operands, options) => {
    if (options !== undefined) checkOptions(name, options, outKeys);

    let node = variants;
    let shape: Shape | undefined;
    for (let slot = 0; slot < operands.length; slot++) {
      const operand = operands[slot];
      if (typeof operand === 'object' && isNDArray(operand)) {
        node = node.at(operand.dtype);
        if (!shape) shape = operand.shape;
        else if (operand.shape.length > 0 && !sameShape(shape, operand.shape))
          shape = canBroadcast(operand.shape, shape) ? shape : shapeOfAll(name, operands);
      } else node = node.at(itemKeyOf(name, operand));
    }
    node.value ??= variantOf(operation, operands);
    const results =
      options?.out === undefined
        ? intoNew(name, node.value.expression, operands, shape, options)
        : intoOut(operation, node.value, operands, shape ?? [], options);
    return results.length === 1 ? (results[0] as NDArray) : results;
  };
}

function shapeOfAll(call: string, operands: readonly unknown[]): Shape {
  const shapes = operands.filter(isNDArray).map(({ shape }) => shape);
  const result = broadcastShapes(call, shapes);
  // Reusing an operand's shape object lets results share a `Form`, which caches compare by identity.
  return shapes.find((shape) => sameShape(shape, result)) ?? result;
}

function variantOf(operation: Operation, operands: readonly unknown[]): Variant {
  const args = operands.map((operand, slot) => argumentOf(operation.name, operand, slot));
  return { args, expression: new Expression(operation.name, operation.build(...args)), forOut: new Trie() };
}

function intoNew(
  call: string,
  expression: Expression,
  operands: readonly unknown[],
  shape: Shape | undefined,
  options: OutOptions<unknown> | undefined,
): NDArray[] {
  const stream = shape ? chooseStream(call, operands, options) : current.chooseStream(call, options);
  return perform(stream, callOf(call, expression, operands, shape ?? noAxes), shape ?? noAxes);
}

function callOf(name: string, expression: Expression, operands: readonly unknown[], shape: Shape): Call {
  return mapCall(name, expression.formula, shape, expression.inputsFrom(operands), expression.scalarsFrom(operands));
}

function intoOut(
  operation: Operation,
  variant: Variant,
  operands: readonly unknown[],
  shape: Shape,
  options: OutOptions<unknown>,
): NDArray[] {
  const call = operation.name;
  const types = variant.expression.formula.outputs;
  const outs = listOfOut(call, options.out, types.length) as readonly (NDArray | undefined)[];
  let node = variant.forOut;
  let first: NDArray | undefined;
  for (let index = 0; index < outs.length; index++) {
    const out = outs[index];
    if (out !== undefined) {
      checkArray(call, out);
      checkWritable(call, out);
      checkFits(operation, shape, out.shape);
      if (first) checkApart(call, out, outs.slice(0, index));
      first ??= out;
    }
    node = node.at(out?.dtype);
  }
  node.value ??= new Expression(
    call,
    operation.build(...variant.args).map((term, index) => castForOut(call, term, outs[index]?.dtype ?? term.type)),
  );
  const expression = node.value;
  // Spreading the two is several times as slow.
  const all = new Array<unknown>(operands.length + outs.length);
  for (let index = 0; index < all.length; index++)
    all[index] = index < operands.length ? operands[index] : outs[index - operands.length];
  const stream = chooseStream(call, all, options);
  const resultShape = first?.shape ?? shape;
  return perform(stream, callOf(call, expression, operands, resultShape), resultShape, outs);
}

function checkApart(call: string, out: NDArray, others: readonly (NDArray | undefined)[]): void {
  for (const other of others) {
    if (other && overlaps(out, other)) throw outsOverlap(call);
    if (!other || sameShape(out.shape, other.shape)) continue;
    const shapes = `${showShape(other.shape)} and ${showShape(out.shape)}`;
    throw cudaError('CU_SHAPE_MISMATCH', `${call} needs arrays of one shape for "out", and was given ${shapes}.`);
  }
}
