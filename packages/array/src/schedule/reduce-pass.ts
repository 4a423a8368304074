// One launch of a reduction, worked out once for arrays of certain layouts.

import { type DType, dtypes } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { Addressing, type LaunchSize, needsWide } from '../codegen/addressing.ts';
import type { VectorAccess } from '../codegen/element.ts';
import { conversion, type Formula } from '../codegen/formula.ts';
import { keyOfSpec, type ReduceKernelSpec, reductionKernel, sizeNames } from '../codegen/reduce/kernel.ts';
import { type LoopOperand, type ReduceLoopNest, reduceLoopNestOf } from '../codegen/reduce/loop-nest.ts';
import { type Reducer, resumed, unfinished } from '../codegen/reduce/reducer.ts';
import { tilingOf } from '../codegen/reduce/tiling.ts';
import { broadcastStrides, contiguousStrides, type Shape, sameShape, sizeOf } from '../core/layout.ts';
import { allocate, type NDArray } from '../core/ndarray.ts';
import { LayoutCache } from './layout-cache.ts';
import { overwritingProgram, type Program } from './program.ts';

/** Reductions over the same axes of a formula's last outputs. Its operands are its inputs, and then where the others go. */
export interface ReduceTask {
  readonly formula: Formula;
  readonly reducers: readonly Reducer[];
  readonly shape: Shape;
  readonly axes: readonly number[];
}

type Arrays = readonly NDArray[];

const maxPasses = 32;

/** By the formula, the first reducer, and then the axes and the layouts. */
const passes = new WeakMap<Formula, WeakMap<Reducer, LayoutCache<ReducePass>>>();

/** The pass that does a task, or starts it. The results must be contiguous, and not empty. */
export function passFor(task: ReduceTask, operands: Arrays, results: Arrays): ReducePass {
  const reducer = task.reducers[0] as Reducer;
  const arrays = [...operands, ...results];
  const variant = task.axes.reduce((bits, axis) => bits | (1 << axis), 0);
  const known = passes.get(task.formula)?.get(reducer);
  const pass = known?.get(arrays, variant);
  if (pass?.serves(task)) return pass;
  const cache = known ?? new LayoutCache<ReducePass>(maxPasses);
  passes.set(task.formula, (passes.get(task.formula) ?? new WeakMap()).set(reducer, cache));
  return cache.set(arrays, new ReducePass(task, operands, results), variant);
}

/** A kernel with its size and all those of its arguments that follow from the layouts. */
class ReducePass {
  /** If it leaves accumulators and not results, the task of reducing those. Their first axis is that of the splits. */
  readonly rest: ReduceTask | undefined;
  readonly #task: ReduceTask;
  readonly #program: Program;
  readonly #size: LaunchSize;
  readonly #args: readonly unknown[];

  constructor(task: ReduceTask, operands: Arrays, results: Arrays) {
    const { formula, reducers, shape, axes } = task;
    this.#task = task;

    const fields = reducers.flatMap(({ fold }) => fold.fields);
    const isKept = (axis: number): boolean => !axes.includes(axis);
    const loopOperands = loopOperandsOf(task, operands);
    const result: LoopOperand = { strides: stridesOver(shape, isKept), bytes: 0 };
    const accumulatorBytes = fields.reduce((sum, dtype) => sum + Math.max(4, dtypes[dtype].bytes), 0);
    const nest = reduceLoopNestOf(shape, axes, loopOperands, result, accumulatorBytes);
    const tiling = tilingOf(nest);
    const { splits } = tiling;
    const splitStride = sizeOf(shape.filter((_, axis) => isKept(axis)));
    if (splits > 1) {
      this.rest = {
        formula: conversion(fields),
        reducers: reducers.map(resumed),
        shape: [splits, splitStride],
        axes: [0],
      };
    }

    // The kernel has a loop operand like `result` for each array that it writes at the end. A new one is aligned.
    const targets = this.rest ? fields.map((dtype) => ({ dtype, pointer: 0 })) : results;
    const arrays = [...loopOperands.map((_, operand) => operands[operand]), ...targets];
    const operandOf = (index: number): number => Math.min(index, loopOperands.length);
    const allStrides = [...loopOperands, result].map(({ strides }) => strides);
    const keptStrides = arrays.map((_, index) => nest.kept.strides[operandOf(index)] as number[]);
    const isWide = needsWide(shape, allStrides);
    const spec: ReduceKernelSpec = {
      formula,
      storedCount: operands.length - formula.inputs.length,
      reducers: this.rest ? reducers.map(unfinished) : reducers,
      isAlongRows: nest.isAlongRows,
      vectorLength: nest.vectorLength,
      // Where no thread has a whole batch, a shorter kernel does the same, and is quicker to compile.
      batchLength: tiling.share < nest.batchLength ? 1 : nest.batchLength,
      accesses: arrays.map((array, index) => accessOf(nest, operandOf(index), array)),
      kept: new Addressing(nest.kept.shape, keptStrides, isWide),
      reduced: new Addressing(nest.reduced.shape, nest.reduced.strides, isWide),
    };
    const [width, depth] = [sizeOf(nest.kept.shape), sizeOf(nest.reduced.shape)];
    const sizes = { ...tiling, width, depth, tailLength: nest.tailLength, splitStride };
    this.#program = overwritingProgram(keyOfSpec(spec), () => reductionKernel(spec));
    this.#size = { grid: [tiling.tiles, splits], block: 2 ** tiling.blockBits };
    this.#args = [
      ...sizeNames.map((name) => sizes[name]),
      ...arrays.map((_, index) => nest.steps[operandOf(index)]),
      ...spec.kept.args,
      ...spec.reduced.args,
    ];
  }

  /** Whether it was planned for the same shape and reducers. */
  serves({ shape, reducers }: ReduceTask): boolean {
    return sameShape(shape, this.#task.shape) && sameItems(reducers, this.#task.reducers);
  }

  /** Enqueues it, and any passes that must follow. `scalars` are the formula's, and `parameters` the reducers'. */
  run(
    stream: StreamState,
    operands: Arrays,
    results: Arrays,
    scalars: readonly unknown[],
    parameters: readonly number[],
  ): void {
    const { rest } = this;
    const partials: NDArray[] = [];
    try {
      if (rest) for (const dtype of rest.formula.inputs) partials.push(allocate(stream, rest.shape, dtype));
      const targets = rest ? partials : results;
      this.#program.launchWith(stream, this.#size, [...operands, ...targets, ...scalars, ...parameters], this.#args);
      if (rest) passFor(rest, partials, results).run(stream, partials, results, [], parameters);
    } finally {
      for (const partial of partials) partial.dispose();
    }
  }
}

/** Whether two lists hold the very same things. */
export function sameItems(a: readonly object[], b: readonly object[]): boolean {
  return a === b || (a.length === b.length && a.every((item, index) => item === b[index]));
}

function loopOperandsOf({ formula, reducers, shape, axes }: ReduceTask, operands: Arrays): LoopOperand[] {
  const loopOperands: LoopOperand[] = operands.map((x) => ({
    strides: broadcastStrides(x, shape),
    bytes: dtypes[x.dtype].bytes,
  }));
  if (formula.usesIndex) loopOperands.push({ strides: contiguousStrides(shape), bytes: 0 });
  if (reducers.some(({ start }) => start?.usesIndex)) {
    loopOperands.push({ strides: stridesOver(shape, (axis) => axes.includes(axis)), bytes: 0 });
  }
  return loopOperands;
}

/** The strides of a contiguous array that has only some of the axes. */
function stridesOver(shape: Shape, has: (axis: number) => boolean): number[] {
  const strides = contiguousStrides(shape.map((length, axis) => (has(axis) ? length : 1)));
  return strides.map((stride, axis) => (has(axis) ? stride : 0));
}

function accessOf(
  nest: ReduceLoopNest,
  operand: number,
  array: { dtype: DType; pointer: number } | undefined,
): VectorAccess {
  const { kept, reduced, steps, vectorLength } = nest;
  if (!array || vectorLength === 1) return 'scalar';
  if (steps[operand] !== 1) return steps[operand] === 0 ? 'broadcast' : 'scalar';
  const { bytes } = dtypes[array.dtype];
  const strides = [...(kept.strides[operand] ?? []), ...(reduced.strides[operand] ?? [])];
  const alignment = Math.min(16, vectorLength * bytes);
  const isAligned = [array.pointer, ...strides.map((stride) => stride * bytes)].every((at) => at % alignment === 0);
  return isAligned ? 'vector' : 'scalar';
}
