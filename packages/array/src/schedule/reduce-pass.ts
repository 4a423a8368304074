// One launch of a reduction, worked out once for arrays of certain layouts.

import { dtypes } from '@cu/base';
import { skewOf } from '../core/alignment.ts';
import { Addressing, needsWide } from '../codegen/addressing.ts';
import type { Formula } from '../codegen/formula.ts';
import type { DType } from '../core/dtype.ts';
import { broadcastStrides, contiguousStrides, type Shape, sameShape, sizeOf } from '../core/layout.ts';
import type { Form, NDArray } from '../core/ndarray.ts';
import { allocate, type Place } from '../core/place.ts';
import { type LaunchSize, overwritingProgram, type Program } from './program.ts';
import { conversion } from '../codegen/formulas.ts';
import { type Design, keyOfDesign, reductionKernel, sizeNames } from '../codegen/reduce/kernel.ts';
import { type Reducer, resumed, unfinished } from '../codegen/reduce/reducer.ts';
import { tilingOf } from '../codegen/reduce/tiling.ts';
import type { Access } from '../codegen/reduce/vectors.ts';
import { type Track, type Walk, walkOf } from '../codegen/reduce/loop-nest.ts';

/** Reductions over the same axes of a formula's last outputs. Its operands are its inputs, and then where the others go. */
export interface Task {
  readonly formula: Formula;
  readonly reducers: readonly Reducer[];
  readonly shape: Shape;
  readonly axes: readonly number[];
}

type Arrays = readonly NDArray[];

const maxRecent = 32;

/** By the formula and the first reducer, the newest first. */
const recent = new WeakMap<Formula, WeakMap<Reducer, Pass[]>>();

/** The pass that does a task, or starts it. The results must be contiguous, and not empty. */
export function passFor(task: Task, operands: Arrays, results: Arrays): Pass {
  const reducer = task.reducers[0] as Reducer;
  const byReducer = recent.get(task.formula) ?? new WeakMap<Reducer, Pass[]>();
  const passes = byReducer.get(reducer) ?? [];
  for (const pass of passes) if (pass.serves(task, operands, results)) return pass;
  const pass = new Pass(task, operands, results);
  recent.set(task.formula, byReducer.set(reducer, [pass, ...passes.slice(0, maxRecent - 1)]));
  return pass;
}

/** A kernel with its size and all those of its arguments that follow from the layouts. */
class Pass {
  /** If it leaves accumulators and not results, the task of reducing those. Their first axis is that of the splits. */
  readonly rest: Task | undefined;
  readonly #task: Task;
  readonly #forms: readonly Form[];
  readonly #skews: readonly number[];
  readonly #program: Program;
  readonly #size: LaunchSize;
  readonly #args: readonly unknown[];

  constructor(task: Task, operands: Arrays, results: Arrays) {
    const { formula, reducers, shape, axes } = task;
    this.#task = task;
    this.#forms = operands.map(({ form }) => form);
    this.#skews = [...operands, ...results].map(skewOf);

    const fields = reducers.flatMap(({ fold }) => fold.fields);
    const isKept = (axis: number): boolean => !axes.includes(axis);
    const tracks = tracksOf(task, operands);
    const result: Track = { strides: stridesOver(shape, isKept), bytes: 0 };
    const accumulatorBytes = fields.reduce((sum, dtype) => sum + Math.max(4, dtypes[dtype].bytes), 0);
    const walk = walkOf(shape, axes, tracks, result, accumulatorBytes);
    const tiling = tilingOf(walk);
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

    // The kernel has a track like `result` for each array that it writes at the end. A new one is aligned.
    const targets = this.rest ? fields.map((dtype) => ({ dtype, pointer: 0 })) : results;
    const arrays = [...tracks.map((_, track) => operands[track]), ...targets];
    const trackOf = (index: number): number => Math.min(index, tracks.length);
    const allStrides = [...tracks, result].map(({ strides }) => strides);
    const keptStrides = arrays.map((_, index) => walk.kept.strides[trackOf(index)] as number[]);
    const isWide = needsWide(shape, allStrides);
    const design: Design = {
      formula,
      storedCount: operands.length - formula.inputs.length,
      reducers: this.rest ? reducers.map(unfinished) : reducers,
      isAlongRows: walk.isAlongRows,
      vectorLength: walk.vectorLength,
      // Where no thread has a whole batch, a shorter kernel does the same, and is quicker to compile.
      batchLength: tiling.share < walk.batchLength ? 1 : walk.batchLength,
      accesses: arrays.map((array, index) => accessOf(walk, trackOf(index), array)),
      kept: new Addressing(walk.kept.shape, keptStrides, isWide),
      reduced: new Addressing(walk.reduced.shape, walk.reduced.strides, isWide),
    };
    const [width, depth] = [sizeOf(walk.kept.shape), sizeOf(walk.reduced.shape)];
    const sizes = { ...tiling, width, depth, tailLength: walk.tailLength, splitStride };
    this.#program = overwritingProgram(keyOfDesign(design), () => reductionKernel(design));
    this.#size = { grid: [tiling.tiles, splits], block: 2 ** tiling.blockBits };
    this.#args = [
      ...sizeNames.map((name) => sizes[name]),
      ...arrays.map((_, index) => walk.steps[trackOf(index)]),
      ...design.kept.args,
      ...design.reduced.args,
    ];
  }

  /** Whether it was worked out for such a task and such arrays. */
  serves(task: Task, operands: Arrays, results: Arrays): boolean {
    const { reducers, shape, axes } = this.#task;
    const isAlike = sameShape(task.shape, shape) && sameShape(task.axes, axes) && sameItems(task.reducers, reducers);
    if (!isAlike) return false;
    for (let index = 0; index < operands.length; index++) {
      const [x, form] = [operands[index] as NDArray, this.#forms[index] as Form];
      if (x.form !== form && !(sameShape(x.shape, form.shape) && sameShape(x.strides, form.strides))) return false;
      if (skewOf(x) !== this.#skews[index]) return false;
    }
    return results.every((x, index) => skewOf(x) === this.#skews[operands.length + index]);
  }

  /** Enqueues it, and any passes that must follow. `scalars` are the formula's, and `parameters` the reducers'. */
  run(
    place: Place,
    operands: Arrays,
    results: Arrays,
    scalars: readonly unknown[],
    parameters: readonly number[],
  ): void {
    const { rest } = this;
    const partials: NDArray[] = [];
    try {
      if (rest) for (const dtype of rest.formula.inputs) partials.push(allocate(place, rest.shape, dtype));
      const targets = rest ? partials : results;
      this.#program.launch(place, this.#size, ...operands, ...targets, ...scalars, ...parameters, ...this.#args);
      if (rest) passFor(rest, partials, results).run(place, partials, results, [], parameters);
    } finally {
      for (const partial of partials) partial.dispose();
    }
  }
}

/** Whether two lists hold the very same things. */
export function sameItems(a: readonly object[], b: readonly object[]): boolean {
  return a === b || (a.length === b.length && a.every((item, index) => item === b[index]));
}

function tracksOf({ formula, reducers, shape, axes }: Task, operands: Arrays): Track[] {
  const tracks: Track[] = operands.map((x) => ({ strides: broadcastStrides(x, shape), bytes: dtypes[x.dtype].bytes }));
  if (formula.usesIndex) tracks.push({ strides: contiguousStrides(shape), bytes: 0 });
  if (reducers.some(({ start }) => start?.usesIndex)) {
    tracks.push({ strides: stridesOver(shape, (axis) => axes.includes(axis)), bytes: 0 });
  }
  return tracks;
}

/** The strides of a contiguous array that has only some of the axes. */
function stridesOver(shape: Shape, has: (axis: number) => boolean): number[] {
  const strides = contiguousStrides(shape.map((length, axis) => (has(axis) ? length : 1)));
  return strides.map((stride, axis) => (has(axis) ? stride : 0));
}

function accessOf(walk: Walk, track: number, array: { dtype: DType; pointer: number } | undefined): Access {
  const { kept, reduced, steps, vectorLength } = walk;
  if (!array || vectorLength === 1) return 'apart';
  if (steps[track] !== 1) return steps[track] === 0 ? 'same' : 'apart';
  const { bytes } = dtypes[array.dtype];
  const strides = [...(kept.strides[track] ?? []), ...(reduced.strides[track] ?? [])];
  const alignment = Math.min(16, vectorLength * bytes);
  const isAligned = [array.pointer, ...strides.map((stride) => stride * bytes)].every((at) => at % alignment === 0);
  return isAligned ? 'whole' : 'apart';
}
