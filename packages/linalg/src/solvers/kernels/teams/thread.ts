// A thread that has a matrix to itself, in registers.

import { type Element, elementVariable, mapParts, selectElement, setElement } from '@cu/array/internal';
import type { DType } from '@cu/base';
import type { Variable } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import type { Index, Lanes, Matrix, Span, Team } from './team.ts';

function unrolled([from, to]: Span, body: (index: Index) => void): void {
  for (let index = from as number; index < (to as number); index++) body(index);
}

const lanes: Lanes = {
  each: unrolled,
  fold(span, initial, term, combine) {
    let total: readonly AnyValue[] | undefined;
    unrolled(span, (index) => {
      total = total ? combine(total, term(index)) : term(index);
    });
    return total ?? initial;
  },
};

/** The team of one thread. Every index that it is given must be a number. */
export const threadTeam: Team = {
  fold: lanes.fold,
  steps: unrolled,
  cells: (rows, columns, body) => unrolled(rows, (row) => unrolled(columns, (column) => body(row, column))),
  spread: (span, body) => unrolled(span, (index) => body(index, lanes)),
  once: (body) => body(),
  any: (condition) => condition,
  // Registers cannot be indexed, so every later row is a candidate.
  swapRows(matrix, row, later) {
    unrolled([(row as number) + 1, matrix.rows], (other) => {
      const isChosen = later.eq(other);
      unrolled([0, matrix.columns], (column) => {
        const [upper, lower] = [matrix.at(row, column), matrix.at(other, column)];
        matrix.set(row, column, selectElement(isChosen, lower, upper));
        matrix.set(other, column, selectElement(isChosen, upper, lower));
      });
    });
  },
};

/** A matrix in registers, which starts with these elements, row by row. */
export function registerMatrix(dtype: DType, rows: number, columns: number, elements: readonly Element[]): Matrix {
  const variables = elements.map(elementVariable);
  const cell = (row: Index, column: Index) => variables[(row as number) * columns + (column as number)] as Element;
  return {
    dtype,
    rows,
    columns,
    at: (row, column) => mapParts(cell(row, column), (part) => (part as Variable).get()),
    set: (row, column, value) => setElement(cell(row, column), value),
  };
}
