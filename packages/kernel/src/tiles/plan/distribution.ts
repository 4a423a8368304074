// Which elements of a tile each thread has. All tiles in registers have the layout of a tensor core's sums: in each piece
// of 16 rows by 8 columns, lane 4g + t has the rows g and g + 8 of the columns 2t and 2t + 1. The warps take turns at
// the pieces of a column, and each has one run of the columns.

import { statement } from '../../emit/instruction.ts';
import { threadIdx } from '../../language/threads.ts';
import type { Value } from '../../language/value.ts';
import { constant } from '../../language/variable.ts';
import { warp, warpSize } from '../../language/warp.ts';
import { type Plan, unit } from './plan.ts';
import type { Count, TileProgram } from './program.ts';
import type { TileShape } from './survey.ts';

/** A thread's rows of a tile, or its columns: `first` plus each of `steps`. */
export interface Lines {
  readonly first: Count;
  readonly steps: readonly number[];
}

const listOf = (length: number, item: (index: number) => number): number[] =>
  Array.from({ length }, (_, index) => item(index));

/** A thread's place among the consumers, and the rows and columns that it has of each tile. */
export class Distribution {
  readonly lane: Count;
  /** The warp's number in its block, and its place in the grid of consumers. */
  readonly warp: Count;
  readonly warpRow: Count;
  readonly warpColumn: Count;
  /** The `g` and the `t` of the lane. */
  readonly quad: Count;
  readonly inQuad: Count;
  readonly #zero: Count = constant('uint32', 0);
  readonly #plan: Plan | undefined;

  constructor({ plan }: TileProgram) {
    this.#plan = plan;
    this.lane = threadIdx.x.and(warpSize - 1);
    // The shuffle shows the compiler that a warp agrees on it, so that it can use uniform registers.
    this.warp = warp.shuffle(threadIdx.x.shr(5), 0);
    this.warpRow = this.warp.div(plan?.warpColumns ?? 1);
    this.warpColumn = this.warp.rem(plan?.warpColumns ?? 1);
    this.quad = this.lane.shr(2);
    this.inQuad = this.lane.and(3);
  }

  /** The first row of each of the warp's pieces of 16. */
  warpRows(count: number): Lines {
    const step = unit * (this.#plan as Plan).warpRows;
    return { first: this.warpRow.mul(unit), steps: listOf(count / step, (index) => index * step) };
  }

  /** The first column of each of the warp's runs of 16. */
  warpColumns(count: number): Lines {
    const own = count / (this.#plan as Plan).warpColumns;
    return { first: this.warpColumn.mul(own), steps: listOf(own / unit, (index) => index * unit) };
  }

  rows(count: number): Lines {
    if (count === 1 || !this.#plan) return { first: this.#zero, steps: [0] };
    const { first, steps } = this.warpRows(count);
    return { first: first.add(this.quad), steps: steps.flatMap((step) => [step, step + 8]) };
  }

  columns(count: number): Lines {
    if (count === 1 || !this.#plan) return { first: this.#zero, steps: [0] };
    const { first, steps } = this.warpColumns(count);
    return {
      first: this.inQuad.mulAdd(2, first),
      steps: steps.flatMap((step) => [step, step + 1, step + 8, step + 9]),
    };
  }

  /** The thread's rows and columns of a tile. */
  linesOf([rows, columns]: TileShape): [rows: Lines, columns: Lines] {
    return [this.rows(rows), this.columns(columns)];
  }

  /** Several threads have each element of a tile with one row or one column. This holds in one of them. */
  isOwner([rows, columns]: TileShape): Value<'bool'> {
    const down = rows === 1 ? this.quad.or(this.warpRow) : this.#zero;
    return (columns === 1 ? down.or(this.inQuad).or(this.warpColumn) : down).eq(0);
  }

  /** Waits for all consumers, and then sees what they wrote. */
  barrier(): void {
    statement('bar.sync', '1', `${(this.#plan?.consumerWarps ?? 1) * warpSize}`);
  }
}

const make = (program: TileProgram): Distribution => new Distribution(program);

/** The distribution of a kernel's tiles. */
export function distributionOf(program: TileProgram): Distribution {
  return program.part(make);
}
