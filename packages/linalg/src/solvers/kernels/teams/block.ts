// A block that shares a matrix, in shared or global memory.

import { loadElement, storeElements } from '@cu/array/internal';
import type { DType } from '@cu/base';
import { barrier, block, type Pointer, range, threadIdx, type Variable, variable, warp, when } from '@cu/kernel';
import type { AnyValue } from '@cu/kernel/internal';
import { warpSize } from '@cu/kernel/internal';
import { type Index, type Lanes, type Matrix, minus, plus, type Span, type Team, traced } from './team.ts';

function strided([from, to]: Span, first: Index, step: number, body: (index: Index) => void): void {
  range(traced(plus(from, first)), traced(to), step, body);
}

const lanes: Lanes = {
  each: (span, body) => strided(span, warp.lane.to('int32'), warpSize, body),
  fold(span, initial, term, combine) {
    const own = initial.map((value) => variable(value.type, value)) as AnyValue[];
    lanes.each(span, (index) => {
      for (const [at, value] of combine(own, term(index)).entries()) (own[at] as Variable).set(value);
    });
    let totals: readonly AnyValue[] = own;
    for (let distance = warpSize / 2; distance > 0; distance >>= 1) {
      const others = totals.map((value) => warp.shuffleXor(value, distance));
      totals = combine(totals, others);
    }
    return totals;
  },
};

function ordered(body: () => void): void {
  barrier();
  body();
  barrier();
}

/** The team of a block of whole warps. Each warp does a `fold` for itself, which takes no barrier. */
export function blockTeam(threads: number): Team {
  const thread = threadIdx.x.to('int32');
  const cells: Team['cells'] = ([top, bottom], [left, right], body) => {
    const width = traced(minus(right, left));
    ordered(() =>
      strided([0, width.mul(minus(bottom, top))], thread, threads, (cell) => {
        const row = traced(cell).div(width);
        body(row.add(top), traced(cell).sub(row.mul(width)).add(left));
      }),
    );
  };
  return {
    fold: lanes.fold,
    steps: (span, body) => strided(span, 0, 1, body),
    cells,
    spread: (span, body) =>
      ordered(() => strided(span, thread.div(warpSize), threads / warpSize, (index) => body(index, lanes))),
    once: (body) => when(thread.eq(0), body),
    any: (condition) => block.reduce(condition.to('uint32') as AnyValue, 'or').ne(0),
    swapRows: (matrix, row, later) =>
      cells([0, 1], [0, matrix.columns], (_, column) => {
        const [upper, lower] = [matrix.at(row, column), matrix.at(later, column)];
        matrix.set(row, column, lower);
        matrix.set(later, column, upper);
      }),
  };
}

/** A matrix in memory. Its offsets are computed in the type of the strides. */
export function memoryMatrix(
  pointer: Pointer,
  dtype: DType,
  [rows, columns]: readonly [Index, Index],
  [rowStride, columnStride]: readonly [AnyValue, Index],
): Matrix {
  const { type } = rowStride;
  const offset = (row: Index, column: Index): AnyValue =>
    rowStride.mulAdd(traced(row).to(type), traced(column).to(type).mul(columnStride));
  return {
    dtype,
    rows,
    columns,
    at: (row, column) => loadElement(pointer, dtype, offset(row, column)),
    set: (row, column, value) => storeElements(pointer, dtype, offset(row, column), [value]),
  };
}
