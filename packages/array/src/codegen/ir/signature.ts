// A kernel's parameters. Every size, stride and offset is one, so the code depends only on the structure, which is its key.

import { type DType, dtypes } from '@cu/base';
import type { ParamType } from '@cu/kernel';
import { partType, partTypes } from '../../core/dtype.ts';
import { Addressing, divisorArguments, divisorParams } from '../addressing.ts';
import type { CheckArgument } from '../device-check.ts';
import type { VectorAccess } from '../element.ts';
import { keyOf } from '../reducer.ts';
import type { Axis, Index, Variable } from './affine.ts';
import {
  type Analysis,
  type Loop,
  noVector,
  type Run,
  runsOf,
  stepOf,
  type Vector,
  vectorAccessOf,
} from './analysis.ts';
import { type Expr, type MemoryAccess, ofKind, scalarSlotsOf } from './expr.ts';

/** The number of a parameter. */
export type Slot = number;

/** An index without its offset. A term without a slot has the stride 1. Accesses with the same strides share one. */
export interface Sum {
  readonly id: number;
  readonly terms: readonly (readonly [Variable, Slot | undefined])[];
  /** How far it moves within a vector: by a parameter, or by a constant 0 or 1. */
  readonly step: { readonly slot: Slot } | 0 | 1;
}

/** An index whose offset is a parameter. */
export interface IndexParams {
  readonly sum: Sum;
  readonly offset: Slot;
}

/** A load or a store, whose offset is part of its pointer. */
export interface AccessParams {
  readonly pointer: Slot;
  readonly sum: Sum;
  readonly vectorAccess: VectorAccess;
}

/** Loops that are counted through together, in C order. */
export interface LoopParams {
  readonly axes: readonly Axis[];
  readonly addressing: Addressing;
  readonly slots: readonly Slot[];
}

const maxNameLength = 60;

/**
 * The parameters come in this order: a pointer for each of `analysis.accesses`, one for the report if there is a `check`,
 * the scalars, and `fixedArgs`.
 */
export class Signature {
  readonly analysis: Analysis;
  readonly vector: Vector;
  readonly varying: ReadonlySet<Expr>;
  readonly isWide: boolean;
  readonly offsetType: 'int32' | 'int64';
  readonly indexType: 'uint32' | 'uint64';
  readonly name: string;
  readonly params: ParamType[] = [];
  /** For each parameter that is a scalar's, where its argument is among the graph's scalars. */
  readonly scalarSlots: readonly number[];
  /** The arguments that are the same at every launch. */
  readonly fixedArgs: unknown[] = [];
  readonly check: CheckArgument | undefined;

  readonly accesses = new Map<MemoryAccess, AccessParams>();
  readonly runs = new Map<MemoryAccess, Run>();
  readonly indices = new Map<Index, IndexParams>();
  /** The parameters of a scalar, of the ends of a choice, or of a variable. */
  readonly slots = new Map<Expr | Variable, readonly Slot[]>();

  readonly #sums = new Map<string, Sum>();
  /** Numbers for the key. Axes that were merged into others have none. */
  readonly #numbers = new Map<Expr | Variable, number>();
  readonly #lines: string[] = [];

  /** `axes` are those of the kernel's loops, from the outermost. */
  constructor(analysis: Analysis, axes: readonly Axis[], vector: Vector) {
    const { body, exprs, accesses } = analysis;
    this.analysis = analysis;
    this.vector = vector;
    this.varying = analysis.varyingAlong(vector.length > 1 ? vector.axis : undefined);
    this.isWide = analysis.isWide;
    this.offsetType = this.isWide ? 'int64' : 'int32';
    this.indexType = this.isWide ? 'uint64' : 'uint32';
    this.name = kernelNameOf(analysis);
    this.scalarSlots = scalarSlotsOf(exprs);
    this.check = ofKind(exprs, 'validity')[0]?.variable.lookup.check;

    for (const [slot, { buffer }] of accesses.entries()) {
      this.params.push(slot < body.stores.length ? `${partType(buffer.dtype)}*` : `const ${partType(buffer.dtype)}*`);
    }
    if (this.check) this.params.push('uint64*');
    for (const scalar of ofKind(exprs, 'scalar')) {
      const slots = partTypes([scalar.dtype]).map((type) => this.params.push(type) - 1);
      this.slots.set(scalar, slots);
    }

    for (const axis of axes) this.#number(axis, 'axis');
    this.note(this.name, this.offsetType, vector.length, vector.spacing, vector.axis && this.#numbers.get(vector.axis));
    for (const expr of exprs) this.#number(expr, this.#describe(expr));
    for (const store of body.stores) this.note('store', this.#access(store), this.#numbers.get(store.value));
    const within = vector.crossesRows ? noVector : vector;
    const storeRuns = runsOf(body.stores, within).filter(({ isPerElement }) => isPerElement);
    for (const run of [...runsOf(ofKind(exprs, 'load'), within), ...storeRuns]) {
      for (const access of run.accesses) this.runs.set(access, run);
      this.note('run', run.isPerElement, run.chunkLength, ...run.accesses.map((access) => accesses.indexOf(access)));
    }
  }

  /** All that the kernel's code depends on. */
  get key(): string {
    return this.#lines.join(';');
  }

  /** Adds to the key. */
  note(...facts: unknown[]): void {
    this.#lines.push(facts.join(' '));
  }

  /** Adds a parameter with its argument. */
  add(value: number | bigint, type: ParamType = this.offsetType): Slot {
    this.fixedArgs.push(value);
    return this.params.push(type) - 1;
  }

  /** Adds the parameters by which a position in these loops is split into their coordinates. */
  addLoops(loops: readonly Loop[]): LoopParams {
    const lengths = loops.map(({ length }) => length);
    const addressing = new Addressing(lengths, [], this.isWide);
    const { args, params } = addressing;
    this.note('loops', loops.length);
    const slots = params.map((type, index) => this.add(args[index] as number, type));
    return { axes: loops.map(({ axis }) => axis), addressing, slots };
  }

  #number(thing: Expr | Variable, line: string): void {
    this.#numbers.set(thing, this.#numbers.size);
    this.#lines.push(line);
  }

  #describe(expr: Expr): string {
    const numbers = (exprs: readonly Expr[]): unknown => exprs.map((each) => this.#numbers.get(each));
    switch (expr.kind) {
      case 'load':
        return `load ${this.#access(expr)}`;
      case 'scalar':
        return `scalar ${expr.dtype}`;
      case 'position':
        return `position ${this.#index(expr.index)}`;
      case 'validity':
        return `validity ${this.#variable(expr.variable)}`;
      case 'call':
        return `{${expr.key}} ${numbers(expr.args)}`;
      case 'reduce':
        return `reduce {${keyOf(expr.reducer)}} ${numbers([...expr.args, expr.parameter])}`;
      case 'choice': {
        const ends = expr.pieces.slice(0, -1).map(({ end }) => this.add(end));
        this.slots.set(expr, ends);
        return `choice ${this.#index(expr.source)} ${numbers(expr.pieces.map(({ value }) => value))}`;
      }
    }
  }

  #access(access: MemoryAccess): string {
    const [sum, vectorAccess] = [this.#sum(access.index), vectorAccessOf(access, this.vector)];
    this.accesses.set(access, { pointer: this.analysis.accesses.indexOf(access), sum, vectorAccess });
    return `${access.buffer.dtype} ${vectorAccess} ${sum.id}`;
  }

  /** The key has the offset's slot, since the same index may be used twice in one kernel where another has two offsets. */
  #index(index: Index): string {
    const params = this.indices.get(index) ?? { sum: this.#sum(index), offset: this.add(index.offset) };
    this.indices.set(index, params);
    return `${params.sum.id}+${params.offset}`;
  }

  #sum(index: Index): Sum {
    let sum = this.#sums.get(index.stridesKey);
    if (sum) return sum;
    // Outer loops come first, so that the compiler can take their part out of the inner ones.
    const numbered = index.terms
      .map(([variable, stride]) => ({ variable, stride, number: this.#variable(variable) as number }))
      .filter(({ number }) => number !== undefined)
      .sort((a, b) => a.number - b.number);
    const terms = numbered.map(
      ({ variable, stride }) => [variable, stride === 1 ? undefined : this.add(stride)] as const,
    );
    const step = this.vector.length > 1 ? stepOf(index, this.vector.axis) : 0;
    sum = { id: this.#sums.size, terms, step: step === 0 || step === 1 ? step : { slot: this.add(step) } };
    this.#sums.set(index.stridesKey, sum);
    const pattern = numbered.map(({ number, stride }) => `${number}${stride === 1 ? '' : '*'}`);
    this.note('sum', pattern, typeof sum.step === 'number' ? sum.step : '*');
    return sum;
  }

  #variable(variable: Variable): number | undefined {
    if (variable.kind === 'axis' || this.#numbers.has(variable)) return this.#numbers.get(variable);
    let source: unknown;
    if (variable.kind === 'lookup') {
      source = [this.#numbers.get(variable.given), variable.lookup.mode, variable.lookup.check !== undefined];
      this.slots.set(variable, [this.add(variable.length, 'uint64')]);
    } else if (variable.kind === 'piece') {
      source = this.#index(variable.source);
      this.slots.set(variable, [this.add(variable.start)]);
    } else {
      source = this.#index(variable.source);
      const args = divisorArguments(variable.divisor, this.isWide);
      const slots = divisorParams(this.isWide).map((type, index) => this.add(args[index] as number, type));
      this.slots.set(variable, slots);
    }
    this.#number(variable, `${variable.kind} ${source}`);
    return this.#numbers.get(variable);
  }
}

/** The operations in order, each once, and the dtype of the first store: `sub_exp_sum_div_f32`. `earlier` ones come first. */
export function kernelNameOf({ exprs, body }: Analysis, ...earlier: string[]): string {
  const names = [...new Set([...earlier, ...exprs.flatMap((expr) => ('name' in expr && expr.name) || [])])];
  const work = names.length > 1 ? names.filter((name) => name !== 'copy') : names;
  while (work.length > 2 && work.join('_').length > maxNameLength) work.splice(-2, 1);
  // A user's name is any text. PTX takes few characters, and keeps names that start with underscores for itself.
  const words = work
    .join('_')
    .replace(/^[^A-Za-z]+/, '')
    .match(/[A-Za-z\d]+/g) ?? ['map'];
  return `${words.join('_').slice(0, 2 * maxNameLength)}_${suffixOf(body.stores[0]?.buffer.dtype as DType)}`;
}

/** A dtype as the names of kernels have it. */
export function suffixOf(dtype: DType): string {
  const { kind, bytes } = dtypes[dtype];
  if (dtype === 'bool') return dtype;
  return `${dtype === 'bfloat16' ? 'bf' : kind[0]}${8 * bytes}`;
}
