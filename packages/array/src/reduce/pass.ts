// One launch of a reduction, worked out once for arrays of certain layouts.

import { Addressing, needsWide } from '../device/addressing.ts';
import type { Formula } from '../device/formula.ts';
import { type DType, dtypes } from '../dtype.ts';
import { broadcastStrides, contiguousStrides, type Shape, sameShape, sizeOf } from '../layout.ts';
import type { Form, NDArray } from '../ndarray.ts';
import { allocate, type Place } from '../place.ts';
import { type LaunchSize, type Program, program } from '../program.ts';
import { conversion } from './formulas.ts';
import { type Design, keyOfDesign, reductionKernel, sizeNames } from './kernel.ts';
import { type Reducer, resumed, unfinished } from './reducer.ts';
import type { Access } from './vectors.ts';
import { tilingOf } from './tiling.ts';
import { type Track, type Walk, walkOf } from './walk.ts';

/** Reductions over the same axes of a formula's outputs. */
export interface Task {
  readonly formula: Formula;
  readonly reducers: readonly Reducer[];
  readonly shape: Shape;
  readonly axes: readonly number[];
  /** The formula's inputs, and then where its first outputs are stored. */
  readonly operands: readonly NDArray[];
  /** The arguments for the formula's scalars. */
  readonly scalars: readonly unknown[];
  /** One for each reducer. */
  readonly parameters: readonly number[];
  /** Contiguous and not empty. They may overlap the operands only if the task `isSplit`. */
  readonly results: readonly NDArray[];
}

const maxRecent = 16;
const recent = new WeakMap<Reducer, Pass[]>();

/** The pass that does a task, or starts it. */
export function passFor(task: Task): Pass {
  const reducer = task.reducers[0] as Reducer;
  const passes = recent.get(reducer) ?? [];
  for (const pass of passes) if (pass.serves(task)) return pass;
  const pass = new Pass(task);
  recent.set(reducer, [pass, ...passes.slice(0, maxRecent - 1)]);
  return pass;
}

/** A kernel with its size and all those of its arguments that follow from the layouts. */
export class Pass {
  readonly #task: Pick<Task, 'formula' | 'reducers' | 'shape' | 'axes'>;
  readonly #forms: readonly Form[];
  readonly #misalignments: readonly number[];
  readonly #program: Program;
  readonly #size: LaunchSize;
  readonly #args: readonly unknown[];
  /** If it leaves accumulators, their dtypes and the task of reducing them. */
  readonly #rest: (Pick<Task, 'formula' | 'reducers' | 'shape' | 'axes'> & { fields: DType[] }) | undefined;

  constructor(task: Task) {
    const { formula, reducers, shape, axes, operands, results } = task;
    this.#task = { formula, reducers, shape, axes };
    this.#forms = operands.map(({ form }) => form);
    this.#misalignments = [...operands, ...results].map(misalignmentOf);

    const fields = reducers.flatMap(({ fold }) => fold.fields);
    const tracks = tracksOf(task);
    const result: Track = { strides: stridesOver(shape, (axis) => !axes.includes(axis)), bytes: 0 };
    const accumulatorBytes = fields.reduce((sum, dtype) => sum + Math.max(4, dtypes[dtype].bytes), 0);
    const walk = walkOf(shape, axes, tracks, result, accumulatorBytes);
    const tiling = tilingOf(walk);
    const { splits } = tiling;
    const splitStride = sizeOf(shape.filter((_, axis) => !axes.includes(axis)));
    if (splits > 1) {
      const rest = { formula: conversion(fields), reducers: reducers.map(resumed), axes: [0] };
      this.#rest = { ...rest, shape: [splits, splitStride], fields };
    }

    // From here on, each array that is written has a track like `result`.
    const targets = splits > 1 ? fields.map((dtype) => ({ dtype, pointer: 0 })) : results;
    const places = [...tracks.map((_, track) => operands[track]), ...targets];
    const trackOf = (index: number): number => Math.min(index, tracks.length);
    const isWide = needsWide(
      shape,
      [...tracks, result].map(({ strides }) => strides),
    );
    const keptStrides = places.map((_, index) => walk.kept.strides[trackOf(index)] as number[]);
    const design: Design = {
      formula,
      storedCount: operands.length - formula.inputs.length,
      reducers: splits > 1 ? reducers.map(unfinished) : reducers,
      isAlongRows: walk.isAlongRows,
      vectorLength: walk.vectorLength,
      // Where no thread has a whole batch, a shorter kernel does the same, and is quicker to compile.
      batchLength: tiling.share < walk.batchLength ? 1 : walk.batchLength,
      accesses: places.map((place, index) => accessOf(walk, trackOf(index), place)),
      kept: new Addressing(walk.kept.shape, keptStrides, isWide),
      reduced: new Addressing(walk.reduced.shape, walk.reduced.strides, isWide),
    };
    const sizes = {
      ...tiling,
      width: sizeOf(walk.kept.shape),
      depth: sizeOf(walk.reduced.shape),
      tailLength: walk.tailLength,
      splitStride,
    };
    this.#program = program(keyOfDesign(design), () => reductionKernel(design));
    this.#size = { grid: [tiling.tiles, splits], block: 2 ** tiling.blockBits };
    this.#args = [
      ...sizeNames.map((name) => sizes[name]),
      ...places.map((_, index) => walk.steps[trackOf(index)]),
      ...design.kept.args,
      ...design.reduced.args,
    ];
  }

  /** Whether another launch writes the results, after this one has read all that it reads. */
  get isSplit(): boolean {
    return this.#rest !== undefined;
  }

  /** Whether it was worked out for such a task. */
  serves({ formula, reducers, shape, axes, operands, results }: Task): boolean {
    const own = this.#task;
    if (formula !== own.formula || !sameShape(shape, own.shape) || !sameShape(axes, own.axes)) return false;
    const isAlike = (x: NDArray, index: number): boolean => {
      const form = this.#forms[index] as Form;
      const hasForm = x.form === form || (sameShape(x.shape, form.shape) && sameShape(x.strides, form.strides));
      return hasForm && misalignmentOf(x) === this.#misalignments[index];
    };
    return (
      reducers.length === own.reducers.length &&
      reducers.every((reducer, index) => reducer === own.reducers[index]) &&
      operands.length === this.#forms.length &&
      operands.every(isAlike) &&
      results.every((x, index) => misalignmentOf(x) === this.#misalignments[operands.length + index])
    );
  }

  /** Enqueues it, and any passes that must follow. */
  run(place: Place, { operands, scalars, parameters, results }: Task): void {
    const rest = this.#rest;
    const partials: NDArray[] = [];
    try {
      if (rest) for (const dtype of rest.fields) partials.push(allocate(place, rest.shape, dtype));
      const targets = rest ? partials : results;
      this.#program.launch(place, this.#size, ...operands, ...targets, ...scalars, ...parameters, ...this.#args);
      if (!rest) return;
      const { formula, reducers, shape, axes } = rest;
      const next = { formula, reducers, shape, axes, operands: partials, scalars: [], parameters, results };
      passFor(next).run(place, next);
    } finally {
      for (const partial of partials) partial.dispose();
    }
  }
}

function tracksOf({ formula, reducers, shape, axes, operands }: Task): Track[] {
  const tracks = operands.map((x) => ({ strides: broadcastStrides(x, shape), bytes: dtypes[x.dtype].bytes }));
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

function accessOf(walk: Walk, track: number, array: Pick<NDArray, 'dtype' | 'pointer'> | undefined): Access {
  const { kept, reduced, steps, vectorLength } = walk;
  if (!array || vectorLength === 1) return 'apart';
  if (steps[track] !== 1) return steps[track] === 0 ? 'same' : 'apart';
  const { bytes } = dtypes[array.dtype];
  const strides = [...(kept.strides[track] ?? []), ...(reduced.strides[track] ?? [])];
  const alignment = Math.min(16, vectorLength * bytes);
  const isAligned = [array.pointer, ...strides.map((stride) => stride * bytes)].every((at) => at % alignment === 0);
  return isAligned ? 'whole' : 'apart';
}

function misalignmentOf(x: NDArray): number {
  return x.pointer % 16;
}
