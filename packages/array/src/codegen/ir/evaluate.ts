// Traces expressions. The kernels in ../map and ../reduce decide only which positions each thread takes.

import type { DType } from '@cu/base';
import { type Pointer, type Variable as Register, type Value, variable, when } from '@cu/kernel';
import { type AnyValue, type KernelSpec, waitForEarlierWork } from '@cu/kernel/internal';
import { divide, type LaunchSize } from '../addressing.ts';
import { reportBadValue } from '../device-check.ts';
import { evaluateVector } from '../division.ts';
import {
  constantElement,
  type Element,
  elementOf,
  elementVariable,
  loadElement,
  loadElements,
  offsetElements,
  prefetchLine,
  setElement,
  storeElements,
} from '../element.ts';
import { type SafeIndex, safeIndex } from '../index-modes.ts';
import { finishWith } from '../reducer.ts';
import type { Axis, Index, LookupVariable, Variable } from './affine.ts';
import type { Run } from './analysis.ts';
import {
  type Choice,
  dependsOn,
  type Expr,
  isGuarded,
  type Load,
  type MemoryAccess,
  ofKind,
  type Reduce,
  type Store,
} from './expr.ts';
import type { AccessParams, IndexParams, LoopParams, Signature, Slot, Sum } from './signature.ts';

/** A kernel with the size of its launch. */
export interface KernelDraft {
  readonly signature: Signature;
  readonly size: LaunchSize;
  /** What traces it. */
  readonly spec: KernelSpec;
}

/** For each element of a vector, an expression's results. There is just one entry if they are the same for all. */
export type Results = readonly (readonly Element[])[];

/** What is the same throughout a kernel. */
interface Shared {
  readonly signature: Signature;
  readonly params: readonly AnyValue[];
  readonly fault: Register<'uint64'> | undefined;
  /** The accumulators of the reductions that are complete. */
  readonly totals: Map<Reduce, Results>;
}

/** The most elements that a thread loads before it uses any. More would not fit in its registers. */
const maxPrefetched = 96;

/** Makes a kernel of a signature, to which nothing may be added afterwards. `block` is given where it is always the same. */
export function draftKernel(
  signature: Signature,
  size: LaunchSize,
  block: number | undefined,
  body: (root: Frame) => void,
): KernelDraft {
  const { name, params, check, analysis } = signature;
  signature.note('block', block);
  const run = (...traced: unknown[]): void => {
    const fault = check && variable('uint64', 0);
    // A reduction waits once it has asked for its first loads.
    if (analysis.body.reduced.length === 0) waitForEarlierWork();
    body(new Frame({ signature, params: traced as AnyValue[], fault, totals: new Map() }, undefined, 1));
    const report = traced[analysis.accesses.length] as Pointer<'uint64'>;
    if (fault) when(fault.ne(0), () => reportBadValue(report, fault));
  };
  return { signature, size, spec: [name, params, run, block ? { block } : {}] };
}

/**
 * A place in the kernel's code, where some axes have coordinates. What has been evaluated in a frame is reused by it and
 * by the frames inside it, so it stays in registers.
 */
export class Frame {
  /** How many elements of a vector it stands for: all, or one. */
  readonly width: number;
  readonly #shared: Shared;
  readonly #outer: Frame | undefined;
  readonly #known = new Map<object, unknown>();

  constructor(shared: Shared, outer: Frame | undefined, width: number) {
    this.#shared = shared;
    this.#outer = outer;
    this.width = width;
  }

  param(slot: Slot): AnyValue {
    return this.#shared.params[slot] as AnyValue;
  }

  /** The coordinates of a position in some loops. */
  coordinates({ axes, addressing, slots }: LoopParams, position: AnyValue): [Axis, AnyValue][] {
    const params = slots.map((slot) => this.param(slot));
    const values = addressing.coordinates(params, position);
    return axes.map((axis, index) => [axis, values[index] as AnyValue]);
  }

  /** A frame inside this one. */
  at(coordinates: readonly (readonly [Axis, AnyValue])[], width = this.width): Frame {
    const inner = new Frame(this.#shared, this, width);
    for (const [axis, value] of coordinates) inner.#known.set(axis, value);
    return inner;
  }

  /** Supplies the elements of an expression that the kernel has got in another way. */
  provide(expr: Expr, elements: readonly Element[]): void {
    this.#known.set(
      expr,
      elements.map((element) => [element]),
    );
  }

  /** How many elements past its pointer an access is. */
  offsetOf(access: MemoryAccess): AnyValue {
    return this.#sum((this.#shared.signature.accesses.get(access) as AccessParams).sum);
  }

  /** Has the L2 cache fetch what a load would read here. */
  warm(load: Load): void {
    const { pointer } = this.#shared.signature.accesses.get(load) as AccessParams;
    prefetchLine(offsetElements(this.param(pointer) as unknown as Pointer, load.buffer.dtype, this.offsetOf(load)));
  }

  /** Supplies the accumulators of a reduction, for the rest of the kernel. */
  complete(reduce: Reduce, totals: Results): void {
    this.#shared.totals.set(reduce, totals);
  }

  /** Evaluates those of `exprs` that do not change along `axes`, so that a loop over those does not repeat them. */
  hoist(exprs: readonly Expr[], axes: readonly Axis[]): void {
    for (const expr of exprs) if (!dependsOn(expr, axes) && !isGuarded(expr)) this.evaluate(expr);
  }

  /** Makes the loads among `exprs` in all the frames, so that they are in flight together. */
  static prefetch(frames: readonly Frame[], exprs: readonly Expr[]): void {
    const room = maxPrefetched / frames.reduce((sum, { width }) => sum + width, 0);
    const loads = ofKind(exprs, 'load').filter((load) => !isGuarded(load));
    for (const load of loads.slice(0, Math.max(room, 1))) for (const frame of frames) frame.evaluate(load);
  }

  /** Makes stores in some frames. All values come first, since the kernel may overwrite what it reads. */
  static store(frames: readonly Frame[], stores: readonly Store[]): void {
    for (const frame of frames) for (const { value } of stores) frame.evaluate(value);
    for (const store of stores) for (const frame of frames) frame.#store(store);
  }

  evaluate(expr: Expr): Results {
    return this.#recall(expr, () => this.#compute(expr));
  }

  /** For each element of the vector, the results of `exprs` in one list. */
  evaluateAll(exprs: readonly Expr[], width?: number): Element[][] {
    const each = exprs.map((expr) => this.evaluate(expr));
    const length = width ?? Math.max(1, ...each.map((results) => results.length));
    return Array.from({ length }, (_, at) => each.flatMap((results) => results[at] ?? results[0] ?? []));
  }

  #recall<T>(key: object, compute: () => T): T {
    for (let frame: Frame | undefined = this; frame; frame = frame.#outer) {
      if (frame.#known.has(key)) return frame.#known.get(key) as T;
    }
    const value = compute();
    this.#known.set(key, value);
    return value;
  }

  #compute(expr: Expr): Results {
    switch (expr.kind) {
      case 'load':
        return this.#load(expr).map((element) => [element]);
      case 'scalar':
        return [[elementOf(this.#paramsOf(expr))]];
      case 'position':
        return this.#along(this.#paramsOfIndex(expr.index).sum, this.#index(expr.index)).map((at) => [at.to('int64')]);
      case 'validity':
        return [[this.#lookUp(expr.variable).isValid]];
      case 'call':
        return evaluateVector(this.evaluateAll(expr.args), expr.evaluate);
      case 'choice':
        return this.#choose(expr);
      case 'reduce': {
        const parameter = this.evaluate(expr.parameter)[0]?.[0] as Value<'float64'>;
        return (this.#shared.totals.get(expr) as Results).map((total) => finishWith(expr.reducer, total, parameter));
      }
    }
  }

  #load(load: Load): Element[] {
    const run = this.#runOf(load);
    if (run) {
      const place = run.accesses.indexOf(load);
      return this.#recall(run, () => this.#loadRun(run)).filter((_, at) => at % run.accesses.length === place);
    }
    const { pointer, sum, vectorAccess } = this.#shared.signature.accesses.get(load) as AccessParams;
    const [memory, { dtype }] = [this.param(pointer) as unknown as Pointer, load.buffer];
    if (vectorAccess === 'vector') return loadElements(memory, dtype, this.#sum(sum), this.width);
    return this.#addresses(load).map((address) => loadElement(address, dtype, 0));
  }

  /** Where an access is for each element of the vector. With a step of 1 they differ by constants, which cost nothing. */
  #addresses(access: MemoryAccess): Pointer[] {
    const { pointer, sum } = this.#shared.signature.accesses.get(access) as AccessParams;
    const [memory, { dtype }] = [this.param(pointer) as unknown as Pointer, access.buffer];
    if (sum.step !== 1) return this.#along(sum, this.#sum(sum)).map((offset) => offsetElements(memory, dtype, offset));
    const first = offsetElements(memory, dtype, this.#sum(sum));
    return this.#places.map((at) => offsetElements(first, dtype, at));
  }

  /** The run that an access is part of, if this frame can take that whole. */
  #runOf(access: MemoryAccess): Run | undefined {
    const { runs, vector } = this.#shared.signature;
    const run = runs.get(access);
    return !run?.isPerElement || this.width === vector.length ? run : undefined;
  }

  /** Calls `fn` for each aligned piece of a run, with the run's start and the piece's place in it. */
  #chunksOf<T>({ accesses, isPerElement, chunkLength }: Run, fn: (start: Pointer, dtype: DType, at: number) => T): T[] {
    const first = accesses[0] as MemoryAccess;
    const { pointer, sum } = this.#shared.signature.accesses.get(first) as AccessParams;
    const { dtype } = first.buffer;
    const start = offsetElements(this.param(pointer) as unknown as Pointer, dtype, this.#sum(sum));
    const length = (accesses.length * (isPerElement ? this.width : 1)) / chunkLength;
    return Array.from({ length }, (_, chunk) => fn(start, dtype, chunk * chunkLength));
  }

  #loadRun(run: Run): Element[] {
    return this.#chunksOf(run, (start, dtype, at) => loadElements(start, dtype, at, run.chunkLength)).flat();
  }

  #storeRun(run: Run): void {
    const values = (run.accesses as readonly Store[]).map(({ value }) => value);
    const elements = this.evaluateAll(values, this.width).flat();
    this.#chunksOf(run, (start, dtype, at) =>
      storeElements(start, dtype, at, elements.slice(at, at + run.chunkLength)),
    );
  }

  #store(store: Store): void {
    const run = this.#runOf(store);
    if (run) {
      if (run.accesses[0] === store) this.#storeRun(run);
      return;
    }
    const { pointer, sum, vectorAccess } = this.#shared.signature.accesses.get(store) as AccessParams;
    const [memory, { dtype }] = [this.param(pointer) as unknown as Pointer, store.buffer];
    const elements = this.evaluateAll([store.value], this.width).flat();
    if (vectorAccess === 'vector') storeElements(memory, dtype, this.#sum(sum), elements);
    else
      for (const [at, address] of this.#addresses(store).entries())
        storeElements(address, dtype, 0, elements.slice(at, at + 1));
  }

  #choose(choice: Choice): Results {
    const { dtype, source, pieces } = choice;
    const [place, ends] = [this.#index(source), this.#paramsOf(choice)];
    const length = this.#shared.signature.varying.has(choice) ? this.width : 1;
    const results = Array.from({ length }, () => elementVariable(constantElement(dtype, 0)));
    const search = (first: number, end: number): void => {
      const middle = (first + end) >> 1;
      if (end - first > 1) {
        const [before, after] = [() => search(first, middle), () => search(middle, end)];
        when(place.lt(ends[middle - 1] as AnyValue), before, after);
        return;
      }
      const elements = this.at([]).evaluateAll([pieces[first]?.value as Expr], length);
      for (const [at, result] of results.entries()) setElement(result, elements[at]?.[0] as Element);
    };
    search(0, pieces.length);
    return results.map((result) => [result]);
  }

  #paramsOf(owner: Expr | Variable): AnyValue[] {
    return (this.#shared.signature.slots.get(owner) ?? []).map((slot) => this.param(slot));
  }

  #paramsOfIndex(index: Index): IndexParams {
    return this.#shared.signature.indices.get(index) as IndexParams;
  }

  /** An index at each element of the vector, from its value at the first. */
  #along({ step }: Sum, first: AnyValue): AnyValue[] {
    const next = (at: number): AnyValue =>
      typeof step === 'number' ? first.add(at) : this.param(step.slot).mulAdd(at, first);
    return step === 0 ? [first] : this.#places.map((at) => (at === 0 ? first : next(at)));
  }

  /** How many positions past the first each element of the vector is. */
  get #places(): number[] {
    const { spacing = 1 } = this.#shared.signature.vector;
    return Array.from({ length: this.width }, (_, at) => at * spacing);
  }

  #index(index: Index): AnyValue {
    const { sum, offset } = this.#paramsOfIndex(index);
    return this.#sum(sum).add(this.param(offset));
  }

  #sum(sum: Sum): AnyValue {
    return this.#recall(sum, () => {
      let total: AnyValue | undefined;
      for (const [variable, slot] of sum.terms) {
        const value = this.#variable(variable);
        if (slot === undefined) total = total ? total.add(value) : value;
        else total = total ? value.mulAdd(this.param(slot), total) : value.mul(this.param(slot));
      }
      return total ?? (constantElement(this.#shared.signature.offsetType, 0) as AnyValue);
    });
  }

  #variable(variable: Variable): AnyValue {
    const { offsetType, indexType } = this.#shared.signature;
    return this.#recall(variable, () => {
      if (variable.kind === 'axis') throw new Error('An expression was evaluated outside a loop that it depends on.');
      if (variable.kind === 'lookup') return this.#lookUp(variable).index.to(offsetType);
      const [source, params] = [this.#index(variable.source), this.#paramsOf(variable)];
      if (variable.kind === 'piece') return source.sub(params[0] as AnyValue);
      return divide(source.to(indexType), params)[variable.kind === 'quotient' ? 0 : 1].to(offsetType);
    });
  }

  #lookUp(variable: LookupVariable): SafeIndex {
    const { given, lookup } = variable;
    const slots = this.#shared.signature.slots.get(variable) as readonly Slot[];
    return this.#recall(slots, () => {
      const integer = this.evaluate(given)[0]?.[0] as AnyValue;
      return safeIndex(lookup.mode, integer, this.param(slots[0] as Slot), lookup.check && this.#shared.fault);
    });
  }
}
