// How a kernel's accesses move through memory, from which its loops are ordered, merged and vectorised.

import { dtypes } from '@cu/base';
import { sizeOf } from '../../core/layout.ts';
import { narrowLimit } from '../addressing.ts';
import type { VectorAccess } from '../element.ts';
import type { Axis, Index, Variable } from './affine.ts';
import {
  type Expr,
  indexingOf,
  type KernelBody,
  type MemoryAccess,
  ofKind,
  operandsOf,
  reachableFrom,
} from './expr.ts';

/** One loop. It may stand for several axes that follow each other in every index, of which `axis` is the innermost. */
export interface Loop {
  readonly axis: Axis;
  readonly length: number;
  /** The others. */
  readonly merged?: readonly Axis[];
}

/** A thread's neighbouring positions along one axis. Vectors start at multiples of `length`, less `head`. */
export interface Vector {
  readonly axis: Axis | undefined;
  readonly length: number;
  readonly head?: number;
  /** The axes that are one loop with `axis`. */
  readonly merged?: readonly Axis[] | undefined;
  /** If there is one, vectors start instead where this access's index is a multiple of `length`, which differs by row. */
  readonly lead?: MemoryAccess | undefined;
  /** Whether a vector goes on from the end of a row into the next. Only accesses that do likewise can take it whole. */
  readonly crossesRows?: boolean;
  /** How far apart its positions are, if they are not neighbours. No access can then take it whole. */
  readonly spacing?: number;
}

/** Loads, or else stores, that over a vector reach neighbouring elements between them, as those of the channels of a pixel do. */
export interface Run {
  /** In the order of their offsets. */
  readonly accesses: readonly MemoryAccess[];
  /** Whether each element of the vector has elements of its own. If not, they all have the same. */
  readonly isPerElement: boolean;
  /** How many elements one aligned access takes. */
  readonly chunkLength: number;
}

export const noVector: Vector = { axis: undefined, length: 1 };

/** How many positions some loops have. */
export function countOf(loops: readonly { readonly length: number }[]): number {
  return sizeOf(loops.map(({ length }) => length));
}

/** About how many instructions some expressions take. */
export function instructionsIn(exprs: readonly Expr[]): number {
  return exprs.reduce((sum, expr) => sum + (expr.kind === 'call' ? expr.cost : Number(expr.kind !== 'scalar')), 0);
}

/** The size of an element that is loaded or stored. */
export function bytesOf({ buffer }: MemoryAccess): number {
  return dtypes[buffer.dtype].bytes;
}

/** How far an index moves for one step along `axis`, within a vector that `allowsVector` has accepted. */
export function stepOf({ terms }: Index, axis: Axis | undefined): number {
  return terms.reduce((step, [variable, stride]) => step + stride * stepOfVariable(variable, axis), 0);
}

function stepOfVariable(variable: Variable, axis: Axis | undefined): number {
  if (variable.kind === 'remainder' || variable.kind === 'piece') return stepOf(variable.source, axis);
  return Number(variable === axis);
}

/** About how many elements apart an index is for neighbours along `axis`. */
export function distanceOf(index: Index, axis: Axis): number {
  const jumps = index.terms.filter(([{ kind, dependencies }]) => kind !== 'axis' && dependencies.has(axis));
  return Math.abs(stepOf(index, axis)) || Math.max(0, ...jumps.map(([, stride]) => Math.abs(stride)));
}

/**
 * Whether the index of a vector's first element, plus `shift`, is always a multiple of `multiple`. There, a variable that counts
 * along the vector is a multiple of its length, and the merged axes are 0.
 */
function isAligned({ offset, terms }: Index, { axis, length, merged }: Vector, multiple: number, shift = 0): boolean {
  const isWhole = ([variable, stride]: readonly [Variable, number]): boolean =>
    (stride * (stepOfVariable(variable, axis) === 1 ? length : 1)) % multiple === 0 ||
    !!merged?.includes(variable as Axis);
  return (offset + shift) % multiple === 0 && terms.every(isWhole);
}

/** How a thread gets the elements of a vector. */
export function vectorAccessOf(access: MemoryAccess, vector: Vector): VectorAccess {
  const step = stepOf(access.index, vector.axis);
  if (step === 0 || vector.length === 1) return 'broadcast';
  if (vector.spacing) return 'scalar';
  const bytes = bytesOf(access);
  const shift = access.buffer.misalignment / bytes - (vector.head ?? 0);
  const index = vector.lead ? access.index.plus(vector.lead.index, -1) : access.index;
  return step === 1 && isAligned(index, vector, Math.min(vector.length, 16 / bytes), shift) ? 'vector' : 'scalar';
}

/** The runs among some loads, or some stores, that wider accesses can take. */
export function runsOf(accesses: readonly MemoryAccess[], vector: Vector): Run[] {
  const families = new Map<string, MemoryAccess[]>();
  for (const access of accesses) {
    const key = `${access.of} ${access.index.stridesKey}`;
    families.set(key, [...(families.get(key) ?? []), access]);
  }
  const runs: Run[] = [];
  for (const family of vector.head || vector.lead || vector.spacing ? [] : families.values()) {
    family.sort((a, b) => a.index.offset - b.index.offset);
    while (family.length > 1) {
      const first = family[0] as MemoryAccess;
      const step = vector.length > 1 ? stepOf(first.index, vector.axis) : 0;
      const gap = family.findIndex(
        ({ index }, at) => index.offset !== first.index.offset + at || (at === step && at > 0),
      );
      const own = family.splice(0, gap < 0 ? family.length : gap);
      if (own.length === 1 || (step !== 0 && step !== own.length)) continue;
      const [count, shift] = [own.length * (step ? vector.length : 1), first.buffer.misalignment / bytesOf(first)];
      let chunkLength = 16 / bytesOf(first);
      while (count % chunkLength !== 0 || !isAligned(first.index, vector, chunkLength, shift)) chunkLength /= 2;
      if (chunkLength > 1) runs.push({ accesses: own, isPerElement: step !== 0, chunkLength });
    }
  }
  return runs;
}

/** A kernel's body, with all that is in it listed. */
export class Analysis {
  readonly body: KernelBody;
  /** Each after its operands. */
  readonly exprs: readonly Expr[];
  /** The stores, and then the loads. */
  readonly accesses: readonly MemoryAccess[];
  readonly variables: readonly Variable[];
  readonly #indices: readonly Index[];

  constructor(body: KernelBody) {
    this.body = body;
    this.exprs = reachableFrom(body.stores.map(({ value }) => value));
    this.accesses = [...body.stores, ...ofKind(this.exprs, 'load')];
    const storeIndices = body.stores.map(({ index }) => index);
    const { variables, indices } = indexingOf(this.exprs, storeIndices);
    this.variables = variables;
    this.#indices = indices;
  }

  /** Whether a position or an offset needs 64 bits. */
  get isWide(): boolean {
    const reaches = this.#indices.flatMap(({ range: [least, most] }) => [most - least, most]);
    return Math.max(countOf([...this.body.kept, ...this.body.reduced]), ...reaches) >= narrowLimit;
  }

  /** About how many instructions it takes for each position. */
  get cost(): number {
    return 1 + instructionsIn(this.exprs);
  }

  /** Whether every index is a sum over axes alone. */
  get isAffine(): boolean {
    return this.variables.every(({ kind }) => kind === 'axis') && ofKind(this.exprs, 'choice').length === 0;
  }

  /** The fewest loops that go through `axes` in this order, from the slowest. */
  loopsOver(axes: readonly Axis[]): Loop[] {
    const loops: Loop[] = [];
    for (const axis of axes) {
      const outer = loops.at(-1);
      const merges =
        outer && this.#indices.every((index) => index.strideOf(outer.axis) === index.strideOf(axis) * axis.length);
      if (merges)
        loops[loops.length - 1] = {
          axis,
          length: outer.length * axis.length,
          merged: [...(outer.merged ?? []), outer.axis],
        };
      else loops.push({ axis, length: axis.length });
    }
    return loops;
  }

  /** Whether every index moves evenly within a vector: none crosses a row, a piece, or an index that is looked up. */
  allowsVector(vector: Vector): boolean {
    const { axis, length } = vector;
    const staysWithin = (source: Index, ...bounds: number[]): boolean =>
      stepOf(source, axis) === 0 ||
      (stepOf(source, axis) === 1 && isAligned(source, vector, length) && bounds.every((at) => at % length === 0));
    const varying = this.varyingAlong(axis);
    const allows = (variable: Variable): boolean => {
      if (variable.kind === 'lookup') return !varying.has(variable.given);
      if (variable.kind === 'axis') return true;
      return staysWithin(variable.source, variable.kind === 'piece' ? variable.start : variable.divisor);
    };
    const lookups = ofKind(this.exprs, 'validity').map(({ variable }) => variable);
    return (
      [...this.variables, ...lookups].every(allows) &&
      ofKind(this.exprs, 'choice').every(({ source, pieces }) => staysWithin(source, ...pieces.map(({ end }) => end)))
    );
  }

  /** The expressions whose values differ within a vector along `axis`. */
  varyingAlong(axis: Axis | undefined): Set<Expr> {
    const varying = new Set<Expr>();
    const isKept = axis !== undefined && this.body.kept.includes(axis);
    const varies = (expr: Expr): boolean => {
      if (expr.kind === 'reduce') return isKept;
      if (expr.kind === 'load' || expr.kind === 'position') return stepOf(expr.index, axis) !== 0;
      return operandsOf(expr).some((operand) => varying.has(operand));
    };
    for (const expr of this.exprs) if (varies(expr)) varying.add(expr);
    return varying;
  }
}
