// Moves a tile straight between an array and the registers of the threads that have its elements.

import type { ConstPointer } from '../../language/pointer.ts';
import type { AnyValue, Value } from '../../language/value.ts';
import { select } from '../../language/variable.ts';
import { distributionOf } from '../plan/distribution.ts';
import type { Count, TileProgram } from '../plan/program.ts';
import type { TileShape } from '../plan/survey.ts';
import { cornerAt, type GlobalArray, loadIf, stepped, storeIf } from './global-array.ts';
import type { Elements } from './shared-tile.ts';

/** A tile's place in an array. */
export interface Region {
  readonly array: GlobalArray;
  /** That of its first element. */
  readonly position: readonly Count[];
  readonly shape: TileShape;
}

/** One access of a thread: `width` elements of its row `i`, from its column `j` on. */
type Access<R> = (isInside: Value<'bool'>, pointer: ConstPointer, width: number, i: number, j: number) => R;

function forEachAccess<R>(
  program: TileProgram,
  { array, position, shape }: Region,
  isActive: Value<'bool'> | true,
  access: Access<R>,
): R[][] {
  const [rows, columns] = distributionOf(program).linesOf(shape);
  const { first, counts, strides } = cornerAt(array, position);
  const isContiguous = array.isAligned && array.isRowMajor;
  const width = isContiguous && array.hasWholeChunks && !array.isTruncated && columns.steps.length > 1 ? 2 : 1;
  const along = (pointer: ConstPointer, steps: Count | number): ConstPointer =>
    isContiguous ? pointer.offset(steps) : stepped(pointer, steps, strides[1]);
  const start = along(stepped(first, rows.first, strides[0]), columns.first);
  const left = select(isActive, counts[1].to('int32').sub(columns.first.to('int32')), 0);
  return rows.steps.map((down, i) => {
    const [row, length] = [stepped(start, down, strides[0]), select(rows.first.add(down).lt(counts[0]), left, 0)];
    return columns.steps.flatMap((across, j) =>
      j % width === 0 ? [access(length.gt(across), along(row, across), width, i, j)] : [],
    );
  });
}

/** This thread's elements of a region, with zeros outside the array. */
export function loadDirectly(program: TileProgram, region: Region): Elements {
  return forEachAccess(program, region, true, (isInside, pointer, width) => loadIf(isInside, pointer, width)).map(
    (row) => row.flat(),
  );
}

/** Stores those of this thread's elements that are inside the array. */
export function storeDirectly(program: TileProgram, region: Region, elements: Elements): void {
  forEachAccess(program, region, distributionOf(program).isOwner(region.shape), (isInside, pointer, width, i, j) =>
    storeIf(isInside, pointer, (elements[i] as AnyValue[]).slice(j, j + width)),
  );
}
