// A routine is written once, for a team of threads that works on one matrix. Traced for a lone thread, its indices are
// JavaScript's numbers, so its loops unroll and the matrix stays in registers. Traced for a block, they are the kernel's.

import { type Element, selectElement } from '@cu/array/internal';
import type { DType } from '@cu/base';
import { constant, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';

/** A row, a column or a count: known as the kernel is traced, or else an `int32`. */
export type Index = number | AnyValue;

/** A condition on indices. */
export type Condition = boolean | AnyValue;

/** From the first index up to the second. */
export type Span = readonly [Index, Index];

/** A matrix in a kernel. */
export interface Matrix {
  readonly dtype: DType;
  readonly rows: Index;
  readonly columns: Index;
  at(row: Index, column: Index): Element;
  set(row: Index, column: Index, value: Element): void;
}

/** Threads that share the indices of a span. In equal spans, each thread gets the same indices. */
export interface Lanes {
  each(span: Span, body: (index: Index) => void): void;
  /** Gives every thread the terms combined. `combine` must be commutative, and `initial` neutral. */
  fold(
    span: Span,
    initial: readonly AnyValue[],
    term: (index: Index) => readonly AnyValue[],
    combine: (a: readonly AnyValue[], b: readonly AnyValue[]) => readonly AnyValue[],
  ): readonly AnyValue[];
}

/** The threads of one matrix. `cells`, `spread` and `swapRows` are ordered with all that comes before and after them. */
export interface Team extends Pick<Lanes, 'fold'> {
  /** Every thread takes every index, in order. */
  steps(span: Span, body: (index: Index) => void): void;
  /** Shares out the cells of a rectangle. */
  cells(rows: Span, columns: Span, body: (row: Index, column: Index) => void): void;
  /** Shares out the indices of a span, each to some lanes. */
  spread(span: Span, body: (index: Index, lanes: Lanes) => void): void;
  /** One thread runs `body`. Others see what it writes after the next ordered call. */
  once(body: () => void): void;
  /** Exchanges a row with itself or a later one. */
  swapRows(matrix: Matrix, row: Index, later: AnyValue): void;
  /** Whether the condition holds for any thread. */
  any(condition: AnyValue): AnyValue;
}

/** An algorithm on some matrices, which it changes in place. */
export interface Routine {
  /** The name of its kernels. It stands for all that `trace` depends on. */
  readonly name: string;
  trace(team: Team, ...matrices: Matrix[]): void;
}

/** An index as a value of the kernel. */
export function traced(index: Index): AnyValue {
  return typeof index === 'number' ? constant('int32', index) : index;
}

function operator<R>(ofNumbers: (a: number, b: number) => R, ofValues: (a: AnyValue, b: Index) => AnyValue) {
  return (a: Index, b: Index): R | AnyValue =>
    typeof a === 'number' && typeof b === 'number' ? ofNumbers(a, b) : ofValues(traced(a), b);
}

/** `a + b` */
export const plus = operator(
  (a, b) => a + b,
  (a, b) => a.add(b),
);
/** `a - b` */
export const minus = operator(
  (a, b) => a - b,
  (a, b) => a.sub(b),
);
/** `a / b`, rounded towards zero. */
export const over = operator(
  (a, b) => Math.trunc(a / b),
  (a, b) => a.div(b),
);
/** `a % b` */
export const modulo = operator(
  (a, b) => a % b,
  (a, b) => a.rem(b),
);
/** `a == b` */
export const isEqual = operator(
  (a, b) => a === b,
  (a, b) => a.eq(b),
);
/** `a < b` */
export const isLess = operator(
  (a, b) => a < b,
  (a, b) => a.lt(b),
);

/** `condition ? ifTrue : ifFalse` */
export function either(condition: Condition, ifTrue: Element, ifFalse: Element): Element {
  if (typeof condition !== 'boolean') return selectElement(condition, ifTrue, ifFalse);
  return condition ? ifTrue : ifFalse;
}

/** `if (condition) body()` */
export function provided(condition: Condition, body: () => void): void {
  if (typeof condition !== 'boolean') when(condition, body);
  else if (condition) body();
}

/** A view of a matrix with its rows backwards, and its columns too if `hasColumns`. */
export function reversed(matrix: Matrix, hasColumns: boolean): Matrix {
  const row = (index: Index): Index => minus(minus(matrix.rows, 1), index);
  const column = (index: Index): Index => (hasColumns ? minus(minus(matrix.columns, 1), index) : index);
  return {
    ...matrix,
    at: (i, j) => matrix.at(row(i), column(j)),
    set: (i, j, value) => matrix.set(row(i), column(j), value),
  };
}
