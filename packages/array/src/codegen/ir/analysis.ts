// How a kernel's accesses move through memory, from which its loops are ordered, merged and vectorised.

import { dtypes } from '@cu/base';
import { sizeOf } from '../../core/layout.ts';
import { narrowLimit } from '../addressing.ts';
import type { VectorAccess } from '../element.ts';
import type { Axis, Index, Variable } from './affine.ts';
import {
  type Expr,
  indicesOf,
  type KernelBody,
  type MemoryAccess,
  ofKind,
  operandsOf,
  reachableFrom,
  variablesOf,
} from './expr.ts';

/** One loop. It may stand for several axes that follow each other in every index, of which `axis` is the innermost. */
export interface Loop {
  readonly axis: Axis;
  readonly length: number;
}

/** A thread's neighbouring positions along one axis. Vectors start at multiples of `length`, less `head`. */
export interface Vector {
  readonly axis: Axis | undefined;
  readonly length: number;
  readonly head?: number;
}

export const noVector: Vector = { axis: undefined, length: 1 };

/** How many positions some loops have. */
export function countOf(loops: readonly { readonly length: number }[]): number {
  return sizeOf(loops.map(({ length }) => length));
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

/** Whether the index of a vector's first element, plus `shift`, is always a multiple of `multiple`. */
function isAligned({ offset, terms }: Index, { axis }: Vector, multiple: number, shift = 0): boolean {
  const isWhole = ([variable, stride]: readonly [Variable, number]): boolean =>
    stride % multiple === 0 || stepOfVariable(variable, axis) === 1;
  return (offset + shift) % multiple === 0 && terms.every(isWhole);
}

/** How a thread gets the elements of a vector. */
export function vectorAccessOf(access: MemoryAccess, vector: Vector): VectorAccess {
  const step = stepOf(access.index, vector.axis);
  if (step === 0 || vector.length === 1) return 'broadcast';
  const bytes = bytesOf(access);
  const shift = access.buffer.misalignment / bytes - (vector.head ?? 0);
  return step === 1 && isAligned(access.index, vector, Math.min(vector.length, 16 / bytes), shift)
    ? 'vector'
    : 'scalar';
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
    const own = [...body.stores.map(({ index }) => index), ...this.exprs.flatMap(indicesOf)];
    this.variables = [...variablesOf(own)];
    this.#indices = [...own, ...this.variables.flatMap((variable) => ('source' in variable ? [variable.source] : []))];
  }

  /** Whether a position or an offset needs 64 bits. */
  get isWide(): boolean {
    const reaches = this.#indices.flatMap(({ range: [least, most] }) => [most - least, most]);
    return Math.max(countOf([...this.body.kept, ...this.body.reduced]), ...reaches) >= narrowLimit;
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
      if (merges) loops[loops.length - 1] = { axis, length: outer.length * axis.length };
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
