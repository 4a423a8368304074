// Writes a tile from registers to an array, leaving out what is outside it.

import { statement } from '../../emit/instruction.ts';
import { valueTypes } from '../../emit/types.ts';
import { when } from '../../language/control.ts';
import { warp } from '../../language/warp.ts';
import { distributionOf } from '../plan/distribution.ts';
import { type Plan, storeBufferBytes, unit } from '../plan/plan.ts';
import { type Count, loopDepthOf, type TileProgram } from '../plan/program.ts';
import { allocatorOf } from './allocator.ts';
import { fenceForAsync, isElected } from './barriers.ts';
import { type Region, storeDirectly } from './direct.ts';
import { type Elements, SharedTile, spanFor } from './shared-tile.ts';
import { storeByEngine } from './tensor-copy.ts';

/** For the consumers. */
export function storeElements(program: TileProgram, region: Region, elements: Elements): void {
  const { array, shape } = region;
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
    (plan.arch >= 90 && suitsEngine ? storeThroughShared : storeDirectly)(program, region, elements);
  if (program.hasOwnTile) when(program.hasOwnTile, store);
  else store();
  if (isRevisited) distributionOf(program).barrier();
}

/** The buffers of this warp. They must last until the copy engine has read them. */
function buffersOfWarp(program: TileProgram): Count {
  const { consumerWarps, storeBuffers } = program.plan as Plan;
  const ownBytes = storeBuffers * storeBufferBytes;
  program.atExit.push(() => when(isElected(), () => statement('cp.async.bulk.wait_group.read', '0')));
  return distributionOf(program).warp.mulAdd(ownBytes, allocatorOf(program).allocate(consumerWarps * ownBytes));
}

/** Each warp hands its part to the copy engine in pieces, and goes on with the next tile while they are written. */
function storeThroughShared(program: TileProgram, { array, position, shape }: Region, elements: Elements): void {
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

  // A loop of the user's may store to the same place again, and must then wait for the writes too. `tile.forEach` has no order.
  const firstWait =
    loopDepthOf(program.trace.scope) > Number(program.isInForEach) ? 'wait_group 0' : 'wait_group.read 0';
  let count = 0;
  for (const [i, down] of rows.steps.entries()) {
    for (let across = 0; across < length; across += width, count++) {
      const wait = count === 0 ? firstWait : `wait_group.read ${storeBuffers - 1}`;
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
}
