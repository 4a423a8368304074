// A row that is too long for a block's registers stays in shared memory between passes, as far as it fits. The barriers
// with which its lanes combine a pass's totals also order these accesses.

import { type Pointer, shared, when } from '@cu/kernel';
import { type AnyValue, instruction } from '@cu/kernel/internal';
import { partType } from '../../core/dtype.ts';
import {
  constantElement,
  elementVariable,
  loadElements,
  offsetElements,
  setElement,
  storeElements,
} from '../element.ts';
import { bytesOf, stepOf } from '../ir/analysis.ts';
import type { Frame } from '../ir/evaluate.ts';
import { dependsOn, isGuarded, type KernelBody, type Load, ofKind } from '../ir/expr.ts';
import type { ReduceLoopNest } from './loop-nest.ts';
import type { Stage } from './stages.ts';

/** The loads that several passes make of a row's own elements, from the widest. What rows share is in the caches anyway. */
export function rowLoadsOf({ kept }: KernelBody, { stages, vector }: ReduceLoopNest): Load[] {
  const all = stages.flatMap(({ exprs }) => ofKind(exprs, 'load'));
  return [...new Set(all.filter((load, at) => all.indexOf(load) < at))]
    .filter((load) => stepOf(load.index, vector.axis) !== 0 && dependsOn(load, kept) && !isGuarded(load))
    .sort((a, b) => bytesOf(b) - bytesOf(a));
}

/** The bytes that one vector of each of these loads takes. */
export function bytesPerVector(loads: readonly Load[], { vector }: ReduceLoopNest): number {
  return loads.reduce((sum, load) => sum + bytesOf(load) * vector.length, 0);
}

/** In a kernel: the launch's dynamic shared memory, as a column of vectors for each load. */
export class RowCache {
  readonly #nest: ReduceLoopNest;
  readonly #columns = new Map<Load, Pointer>();
  /** How many vectors a column has. */
  readonly #capacity: AnyValue;

  constructor(loads: readonly Load[], nest: ReduceLoopNest) {
    this.#nest = nest;
    this.#capacity = instruction('uint32', 'mov.u32', '%dynamic_smem_size').div(bytesPerVector(loads, nest));
    let free: Pointer = shared('uint8');
    for (const load of loads) {
      const { dtype } = load.buffer;
      this.#columns.set(load, free.cast(partType(dtype)));
      free = offsetElements(free.cast(partType(dtype)), dtype, this.#capacity.mul(nest.vector.length));
    }
  }

  /** Gives the frame of the vector at `position` the loads of a pass that an earlier one has made. */
  restore(stage: Stage, frame: Frame, position: AnyValue): void {
    const { length } = this.#nest.vector;
    for (const [load, column] of this.#columns) {
      if (!stage.exprs.includes(load) || this.#isFirst(stage, load)) continue;
      const { dtype } = load.buffer;
      const elements = Array.from({ length }, () => elementVariable(constantElement(dtype, 0)));
      const take = (loaded: typeof elements): void =>
        loaded.forEach((each, at) => void setElement(elements[at] as typeof each, each));
      when(
        this.#has(position),
        () => take(loadElements(column, dtype, position.mul(length), length)),
        () => take(frame.at([]).evaluateAll([load], length).flat()),
      );
      frame.provide(load, elements);
    }
  }

  /** Stores the loads that this pass is the first to make. */
  save(stage: Stage, frame: Frame, position: AnyValue): void {
    const { length } = this.#nest.vector;
    for (const [load, column] of this.#columns) {
      if (!this.#isFirst(stage, load)) continue;
      const elements = frame.evaluateAll([load], length).flat();
      when(this.#has(position), () => storeElements(column, load.buffer.dtype, position.mul(length), elements));
    }
  }

  /** Has the L2 cache fetch the loads of a later frame that this pass is the first to make. */
  warm(stage: Stage, frame: Frame): void {
    for (const load of this.#columns.keys()) if (this.#isFirst(stage, load)) frame.warm(load);
  }

  #has(position: AnyValue): AnyValue {
    return position.lt(this.#capacity.to(position.type));
  }

  #isFirst(stage: Stage, load: Load): boolean {
    return this.#nest.stages.find(({ exprs }) => exprs.includes(load)) === stage;
  }
}
