// What one kernel computes, apart from how its threads share the work: expressions over indices, and stores of them.

import type { DType } from '@cu/base';
import { partTypes } from '../../core/dtype.ts';
import type { Layout } from '../../core/layout.ts';
import type { CheckArgument } from '../device-check.ts';
import type { Element } from '../element.ts';
import type { IndexMode } from '../index-modes.ts';
import type { Reducer } from '../reducer.ts';
import type { Axis, Dependencies, Index, LookupVariable, Variable } from './affine.ts';

/** Memory that a kernel is given. Indices count elements from its base. */
export interface Buffer {
  /** The number of the graph's value that it holds. */
  readonly value: number;
  readonly dtype: DType;
  /** How many bytes past a multiple of 16 its base is. */
  readonly misalignment: number;
}

/** How the indices of a `take` are made safe. */
export interface Lookup {
  readonly mode: IndexMode;
  /** Where an index that is out of range is reported, if that is an error. */
  readonly check: CheckArgument | undefined;
}

/** A load or a store. */
export interface MemoryAccess {
  /** The graph's value that it reads or writes. That is not the buffer's own if the value is written in place. */
  readonly of: number;
  readonly buffer: Buffer;
  readonly index: Index;
  /** The views through which the program reaches this memory. Work is ordered by them, and errors follow them. */
  readonly views: Layout[];
}

interface Base {
  readonly dependencies: Dependencies;
}

export interface Load extends Base, MemoryAccess {
  readonly kind: 'load';
}

/** A host value, which is an argument of the kernel. */
interface Scalar extends Base {
  readonly kind: 'scalar';
  readonly dtype: DType;
  /** Where its one or two parts are among the graph's scalars. */
  readonly slot: number;
}

/** The value of an index, as an int64. */
interface Position extends Base {
  readonly kind: 'position';
  readonly index: Index;
}

/** Whether the index that was looked up is in range. */
interface Validity extends Base {
  readonly kind: 'validity';
  readonly variable: LookupVariable;
}

/** A function of the results of `args`, taken in turn. */
export interface Call extends Base {
  readonly kind: 'call';
  /** Calls with the same key trace to the same code. */
  readonly key: string;
  /** What it adds to the kernel's name. */
  readonly name?: string | undefined;
  /** About how many instructions it takes. */
  readonly cost: number;
  /** As for a `Formula`. */
  readonly takesPairs?: boolean | undefined;
  readonly args: readonly Expr[];
  evaluate(args: Element[]): readonly Element[];
}

/** The value of the first piece that ends after `source`. */
export interface Choice extends Base {
  readonly kind: 'choice';
  readonly dtype: DType;
  readonly source: Index;
  readonly pieces: readonly { readonly end: number; readonly value: Expr }[];
}

/** The results of a reducer over the kernel's reduced axes, or if it depends on those, over a band of its rows. */
export interface Reduce extends Base {
  readonly kind: 'reduce';
  readonly name: string;
  readonly reducer: Reducer;
  /** The reducer's inputs, and then the position among the reduced elements if it uses that. */
  readonly args: readonly Expr[];
  readonly parameter: Expr;
}

/** One or more elements at each position. */
export type Expr = Load | Scalar | Position | Validity | Call | Choice | Reduce;

export interface Store extends MemoryAccess {
  readonly value: Expr;
}

/** One kernel. */
export interface KernelBody {
  /** In the program's order. Only a kernel with reductions has reduced ones. */
  readonly kept: readonly Axis[];
  readonly reduced: readonly Axis[];
  /** If several blocks share each reduction, the axis that counts them. Each stores an accumulator of its own. */
  readonly split?: Axis | undefined;
  /**
   * If it also reduces its columns, the axis that counts the bands of rows. The lanes that take a row take all of its band in
   * turn, and then store an accumulator for each column.
   */
  readonly band?: Axis | undefined;
  readonly stores: readonly Store[];
}

/** The indices that an expression has itself. */
function indicesOf(expr: Expr): Index[] {
  if (expr.kind === 'load' || expr.kind === 'position') return [expr.index];
  return expr.kind === 'choice' ? [expr.source] : [];
}

/** The variables of indices, with those that they are computed from. Each comes after its sources. */
function variablesOf(indices: readonly Index[], found = new Set<Variable>()): Set<Variable> {
  for (const { terms } of indices) {
    for (const [variable] of terms) {
      if (found.has(variable)) continue;
      if ('source' in variable) variablesOf([variable.source], found);
      found.add(variable);
    }
  }
  return found;
}

/** A kernel's variables, and every index that it computes: of its stores, of its expressions, and of those variables. */
export function indexingOf(
  exprs: readonly Expr[],
  storeIndices: readonly Index[],
): { variables: Variable[]; indices: Index[] } {
  const own = [...storeIndices, ...exprs.flatMap(indicesOf)];
  const variables = [...variablesOf(own)];
  const sources = variables.flatMap((variable) => ('source' in variable ? [variable.source] : []));
  return { variables, indices: [...own, ...sources] };
}

/** The expressions that must be evaluated to evaluate this one. */
export function operandsOf(expr: Expr): readonly Expr[] {
  if (expr.kind === 'call') return expr.args;
  if (expr.kind === 'reduce') return [...expr.args, expr.parameter];
  if (expr.kind === 'validity') return [expr.variable.given];
  const operands = expr.kind === 'choice' ? expr.pieces.map(({ value }) => value) : [];
  for (const variable of variablesOf(indicesOf(expr))) if (variable.kind === 'lookup') operands.push(variable.given);
  return operands;
}

/** All that `roots` are computed from, each after its operands. With `stopsAtReductions`, those count as given. */
export function reachableFrom(roots: Iterable<Expr>, stopsAtReductions = false): Expr[] {
  const found = new Set<Expr>();
  const visit = (expr: Expr): void => {
    if (found.has(expr)) return;
    if (!stopsAtReductions || expr.kind !== 'reduce') for (const operand of operandsOf(expr)) visit(operand);
    found.add(expr);
  };
  for (const root of roots) visit(root);
  return [...found];
}

/** Those of some expressions that are of one kind. */
export function ofKind<K extends Expr['kind']>(exprs: readonly Expr[], kind: K): Extract<Expr, { kind: K }>[] {
  return exprs.filter((expr): expr is Extract<Expr, { kind: K }> => expr.kind === kind);
}

/** Where the parts of the scalars among `exprs` are among the graph's scalars. */
export function scalarSlotsOf(exprs: readonly Expr[]): number[] {
  return ofKind(exprs, 'scalar').flatMap(({ slot, dtype }) => partTypes([dtype]).map((_, part) => slot + part));
}

/** Whether it changes along any of these axes. */
export function dependsOn({ dependencies }: Base, axes: readonly Axis[]): boolean {
  return axes.some((axis) => dependencies.has(axis));
}

/** Whether it may be evaluated only in a branch of a `Choice`. */
export function isGuarded({ dependencies }: Expr): boolean {
  return [...dependencies].some(({ kind }) => kind === 'piece');
}
