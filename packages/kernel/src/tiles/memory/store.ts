// Writes a tile from registers to an array, leaving out what is outside it.

import { statement } from '../../emit/instruction.ts';
import { valueTypes } from '../../emit/types.ts';
import { when } from '../../language/control.ts';
import type { Pointer } from '../../language/pointer.ts';
import type { AnyValue } from '../../language/value.ts';
import { select } from '../../language/variable.ts';
import { warp } from '../../language/warp.ts';
import { distributionOf } from '../plan/distribution.ts';
import { type Plan, storeBufferBytes, unit } from '../plan/plan.ts';
import type { Count, TileProgram } from '../plan/program.ts';
import type { TileShape } from '../plan/survey.ts';
import { allocatorOf } from './allocator.ts';
import { fenceForAsync, isElected } from './barriers.ts';
import { cornerAt, type GlobalArray, stepped, storeIf } from './global-array.ts';
import { type Elements, SharedTile, spanFor } from './shared-tile.ts';
import { storeByEngine } from './tensor-copy.ts';

type Store = (
  program: TileProgram,
  array: GlobalArray,
  position: readonly Count[],
  shape: TileShape,
  elements: Elements,
) => void;

/** For the consumers. `position` is that of the tile's first element. */
export const storeElements: Store = (program, array, position, shape, elements) => {
  const { plan, survey } = program;
  if (!plan) {
    survey.stored.push(array.number);
    return;
  }
  const isRevisited = survey.isRevisited(array.number);
  const suitsEngine =
    array.hasWholeChunks && array.isRowMajor && !array.isTruncated && !shape.includes(1) && !isRevisited;
  if (isRevisited) distributionOf(program).barrier();
  const store = (): void =>
    (plan.arch >= 90 && suitsEngine ? storeThroughShared : storeDirectly)(program, array, position, shape, elements);
  if (program.hasOwnTile) when(program.hasOwnTile, store);
  else store();
  if (isRevisited) distributionOf(program).barrier();
};

const storeDirectly: Store = (program, array, position, shape, elements) => {
  const distribution = distributionOf(program);
  const [rows, columns] = [distribution.rows(shape[0]), distribution.columns(shape[1])];
  const { first, counts, strides } = cornerAt(array, position);
  const rowCount = select(distribution.isOwner(shape), counts[0], 0);
  const start = stepped(stepped(first, rows.first, strides[0]), columns.first, strides[1]);
  const forEachRow = (store: (row: Pointer, values: readonly AnyValue[]) => void): void => {
    for (const [i, down] of rows.steps.entries()) {
      when(rows.first.add(down).lt(rowCount), () =>
        store(stepped(start, down, strides[0]) as Pointer, elements[i] as AnyValue[]),
      );
    }
  };
  const oneByOne = (): void =>
    forEachRow((row, values) => {
      for (const [j, across] of columns.steps.entries())
        storeIf(columns.first.add(across).lt(counts[1]), stepped(row, across, strides[1]), values[j] as AnyValue);
    });
  const inPairs = (): void =>
    forEachRow((row, values) => {
      for (let j = 0; j < values.length; j += 2) row.store(columns.steps[j] as number, values.slice(j, j + 2));
    });
  if (array.isAligned && array.isRowMajor && columns.steps.length > 1) when(counts[1].ge(shape[1]), inPairs, oneByOne);
  else oneByOne();
};

/** The buffers of this warp. They must last until the copy engine has read them. */
function buffersOfWarp(program: TileProgram): Count {
  const { consumerWarps, storeBuffers } = program.plan as Plan;
  const ownBytes = storeBuffers * storeBufferBytes;
  program.atExit.push(() => when(isElected(), () => statement('cp.async.bulk.wait_group.read', '0')));
  return distributionOf(program).warp.mulAdd(ownBytes, allocatorOf(program).allocate(consumerWarps * ownBytes));
}

/** Each warp hands its part to the copy engine in pieces, and goes on with the next tile while they are written. */
const storeThroughShared: Store = (program, array, position, shape, elements) => {
  const { storeBuffers } = program.plan as Plan;
  const distribution = distributionOf(program);
  const [rows, columns] = [distribution.warpRows(shape[0]), distribution.warpColumns(shape[1])];
  const { bytes } = valueTypes[array.type];
  const length = columns.steps.length * unit;
  const width = spanFor(length * bytes) / bytes;
  const [row, column] = position.slice(-2) as [Count, Count];
  const buffers = program.part(buffersOfWarp);
  const inPiece = [
    { first: distribution.quad, steps: [0, 8] },
    { first: distribution.inQuad.mul(2), steps: distribution.columns(shape[1]).steps.slice(0, width / 4) },
  ] as const;

  let count = 0;
  for (const [i, down] of rows.steps.entries()) {
    for (let across = 0; across < length; across += width, count++) {
      // The first waits for the writes too, in case the last tile went to the same place.
      const wait = count === 0 ? 'wait_group 0' : `wait_group.read ${storeBuffers - 1}`;
      if (count === 0 || count >= storeBuffers) {
        when(isElected(), () => statement(`cp.async.bulk.${wait}`));
        warp.sync();
      }
      const piece = new SharedTile(
        array.type,
        [unit, width],
        true,
        buffers.add((count % storeBuffers) * storeBufferBytes),
      );
      const values = elements.slice(2 * i, 2 * i + 2).map((each) => each.slice(across / 4, (across + width) / 4));
      piece.write(...inPiece, values);
      fenceForAsync();
      warp.sync();
      const corner = [...position.slice(0, -2), row.add(rows.first).add(down), column.add(columns.first).add(across)];
      when(isElected(), () => storeByEngine(piece, array, corner));
    }
  }
};
