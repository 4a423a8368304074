// A thread's sums on their way to memory, through the epilogue if there is one.

import type { DType } from '@cu/array';
import {
  constantElement,
  convertElement,
  type Element,
  elementVariable,
  loadElements,
  offsetElements,
  setElement,
  storeElements,
} from '@cu/array/internal';
import { type ConstPointer, type Pointer, type Value, when } from '@cu/kernel';
import { type EpilogueVariant, evaluateEpilogue, type Variation } from '../problem/epilogue.ts';

type Long = Value<'int64'>;
type Count = Value<'uint32'>;

/** How an operand of the epilogue is read. `width` is how many elements of a row one load takes. */
export interface Reading extends Variation {
  readonly width: number;
}

export type SimtEpilogue = EpilogueVariant<Reading>;

/** A thread's rows of the tile, or its columns: runs that start at `first` plus each of `steps`. */
export interface Runs {
  readonly first: Count;
  readonly steps: readonly number[];
}

/** A thread's part of its block's tile. */
interface Part {
  readonly runs: readonly [Runs, Runs];
  /** How long a run is, and how many of its elements one store takes. */
  readonly run: number;
  readonly width: number;
  /** How many rows and columns of the tile are inside the result. */
  readonly counts: readonly [Count, Count];
}

/** The block's tile of an array. */
interface TileIn<P extends ConstPointer> {
  readonly first: P;
  readonly dtype: DType;
  readonly strides: readonly [row: Long, column: Long];
}

/** An epilogue with the kernel's parameters for it. */
interface Work {
  readonly epilogue: SimtEpilogue;
  readonly operands: readonly TileIn<ConstPointer>[];
  readonly scalars: readonly unknown[];
}

/** Stores the thread's sums, which are by row and column, or else what `work` makes of them. */
export function storeSums(
  part: Part,
  result: TileIn<Pointer>,
  sums: readonly (readonly Element[])[],
  work: Work | undefined,
): void {
  const { runs, run, width, counts } = part;
  const position = ({ first, steps }: Runs, index: number): Count =>
    first.add((steps[Math.floor(index / run)] as number) + (index % run));
  const { first, dtype, strides } = result;
  const columnOf = (j: number): Count => position(runs[1], j);
  const finish = work && finisherOf(part, work, columnOf);
  for (const [i, ofRow] of sums.entries()) {
    const row = position(runs[0], i);
    when(row.lt(counts[0]), () => {
      const start = offsetElements(first, dtype, row.to('int64').mul(strides[0]));
      const results = finish ? finish(row, ofRow) : ofRow.map((sum) => convertElement(sum, dtype));
      for (let j = 0; j < ofRow.length; j += width) {
        const column = columnOf(j);
        when(column.lt(counts[1]), () =>
          storeElements(start, dtype, column.to('int64').mul(strides[1]), results.slice(j, j + width)),
        );
      }
    });
  }
}

/** Loads the operands that are the same for all rows, and returns what makes the results of one row. */
function finisherOf(
  { runs, run, counts }: Part,
  { epilogue, operands, scalars }: Work,
  columnOf: (j: number) => Count,
): (row: Count, sums: readonly Element[]) => Element[] {
  const length = runs[1].steps.length * run;
  const loadRow = ({ hasColumns, width }: Reading, at: number, row?: Count): Element[] => {
    const { first, dtype, strides } = operands[at] as TileIn<ConstPointer>;
    const start = row ? offsetElements(first, dtype, row.to('int64').mul(strides[0])) : first;
    if (!hasColumns) return loadElements(start, dtype, 0, 1);
    const elements = Array.from({ length }, () => elementVariable(constantElement(dtype, 0)));
    for (let j = 0; j < length; j += width) {
      const column = columnOf(j);
      when(column.lt(counts[1]), () => {
        const loaded = loadElements(start, dtype, column.to('int64').mul(strides[1]), width);
        for (const [k, element] of loaded.entries()) setElement(elements[j + k] as Element, element);
      });
    }
    return elements;
  };
  const common = epilogue.operands.map((reading, at) => (reading.hasRows ? undefined : loadRow(reading, at)));
  return (row, sums) => {
    const rows = epilogue.operands.map((reading, at) => common[at] ?? loadRow(reading, at, row));
    const positions = sums.map((sum, j) => [sum, ...rows.map((each) => (each[j] ?? each[0]) as Element)]);
    return evaluateEpilogue(epilogue, positions, scalars);
  };
}
