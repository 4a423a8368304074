// Index arithmetic, as sums of variables times strides. Every view, however it was composed, comes down to one such sum.

import { collapse, type Layout } from '../../core/layout.ts';
import type { Expr, Lookup } from './expr.ts';

/** What an expression depends on: axes, and the pieces whose branches it must be evaluated in. */
export type Dependencies = ReadonlySet<Variable>;

interface VariableBase {
  readonly id: number;
  /** Its values go from 0 up to this. */
  readonly length: number;
  readonly dependencies: Dependencies;
}

/** An axis of a kernel's loops. */
export interface Axis extends VariableBase {
  readonly kind: 'axis';
}

/** One half of a division that could not be simplified away, as after a reshape that merges axes. */
interface Division extends VariableBase {
  readonly kind: 'quotient' | 'remainder';
  readonly source: Index;
  readonly divisor: number;
}

/** `source - start`: the place within one piece of a concatenation. It has a value only in that piece's branch. */
interface Piece extends VariableBase {
  readonly kind: 'piece';
  readonly source: Index;
  readonly start: number;
}

/** An index that is data, as `take` has. */
export interface LookupVariable extends VariableBase {
  readonly kind: 'lookup';
  readonly given: Expr;
  readonly lookup: Lookup;
}

/** A whole number that a kernel computes. */
export type Variable = Axis | Division | Piece | LookupVariable;

/** A variable and its stride. */
export type Term = readonly [variable: Variable, stride: number];

/** The dependencies of a constant. */
export const noDependencies: Dependencies = new Set();

/** The union of sets, which is one of them where that will do. */
export function unionOf(sets: readonly Dependencies[]): Dependencies {
  let union = noDependencies;
  for (const set of sets) {
    if (union.size === 0) union = set;
    else if (set !== union && ![...set].every((each) => union.has(each))) union = new Set([...union, ...set]);
  }
  return union;
}

/** `offset` plus each variable times its stride. */
export class Index {
  readonly offset: number;
  /** In the order of their variables' ids. */
  readonly terms: readonly Term[];
  /** Equal for equal indices. */
  readonly key: string;
  /** Equal for indices that differ only in their offsets. */
  readonly stridesKey: string;

  constructor(offset: number, terms: readonly Term[] = []) {
    this.offset = offset;
    this.terms = terms.filter(([{ length }, stride]) => length > 1 && stride !== 0).sort(([a], [b]) => a.id - b.id);
    this.stridesKey = this.terms.reduce((key, [{ id }, stride]) => `${key} ${id}*${stride}`, '');
    this.key = offset + this.stridesKey;
  }

  get dependencies(): Dependencies {
    return unionOf(this.terms.map(([{ dependencies }]) => dependencies));
  }

  /** Bounds on its values. Both are included. */
  get range(): [least: number, most: number] {
    let [least, most] = [this.offset, this.offset];
    for (const [{ length }, stride] of this.terms) {
      if (stride < 0) least += stride * (length - 1);
      else most += stride * (length - 1);
    }
    return [least, most];
  }

  strideOf(variable: Variable): number {
    return this.terms.find(([each]) => each === variable)?.[1] ?? 0;
  }

  /** `this + other * factor` */
  plus(other: Index, factor = 1): Index {
    const strides = new Map(this.terms);
    for (const [variable, stride] of other.terms) strides.set(variable, (strides.get(variable) ?? 0) + stride * factor);
    return new Index(this.offset + other.offset * factor, [...strides]);
  }
}

type Fields<V> = V extends Variable ? Omit<V, 'id' | 'dependencies'> : never;

/** The variables of one kernel. Equal ones are the same object, so equal indices have equal keys. */
export class Variables {
  readonly #known = new Map<string, Variable>();

  axis(length: number): Axis {
    return this.#intern(`axis ${this.#known.size}`, { kind: 'axis', length }, noDependencies) as Axis;
  }

  /** `source - start`, where that is known to be from 0 up to `length`. */
  piece(source: Index, start: number, length: number): Variable {
    const key = `piece ${start} ${length} of ${source.key}`;
    return this.#intern(key, { kind: 'piece', source, start, length }, source.dependencies);
  }

  lookup(given: Expr, lookup: Lookup, length: number): LookupVariable {
    const fields = { kind: 'lookup', given, lookup, length } as const;
    return this.#intern(`lookup ${this.#known.size}`, fields, given.dependencies) as LookupVariable;
  }

  /** The quotient and the remainder of an index that is never negative. The kernel divides only what it has to. */
  divide(index: Index, divisor: number): [quotient: Index, remainder: Index] {
    const whole = index.terms.filter(([, stride]) => stride % divisor === 0);
    const others = index.terms.filter(([, stride]) => stride % divisor !== 0);
    const carry = Math.floor(new Index(index.offset, others).range[0] / divisor);
    const source = new Index(index.offset - carry * divisor, others);
    const quotient = whole.map(([variable, stride]): Term => [variable, stride / divisor]);
    const most = source.range[1];
    if (most < divisor) return [new Index(carry, quotient), source];

    const half = (kind: Division['kind'], length: number): Term => [
      this.#intern(`${kind} ${divisor} of ${source.key}`, { kind, source, divisor, length }, source.dependencies),
      1,
    ];
    return [
      new Index(carry, [...quotient, half('quotient', Math.floor(most / divisor) + 1)]),
      new Index(0, [half('remainder', divisor)]),
    ];
  }

  /** The offset in `layout` of the element at `position`, which counts in C order. */
  locate(position: Index, layout: Layout): Index {
    const { shape, strides } = collapse(layout.shape, [layout.strides]);
    let [offset, rest] = [new Index(layout.offset), position];
    for (let axis = shape.length - 1; axis >= 0; axis--) {
      let coordinate = rest;
      if (axis > 0) [rest, coordinate] = this.divide(rest, shape[axis] as number);
      offset = offset.plus(coordinate, strides[0]?.[axis] as number);
    }
    return offset;
  }

  #intern(key: string, fields: Fields<Variable>, inherited: Dependencies): Variable {
    let variable = this.#known.get(key);
    if (!variable) {
      const dependencies = new Set(inherited);
      variable = { ...fields, id: this.#known.size, dependencies } as Variable;
      if (fields.kind === 'axis' || fields.kind === 'piece') dependencies.add(variable);
      this.#known.set(key, variable);
    }
    return variable;
  }
}
