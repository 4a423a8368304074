// Tiles that the consumers themselves put into shared memory.

import { type ScalarType, valueTypes } from '../../emit/types.ts';
import { when } from '../../language/control.ts';
import { distributionOf } from '../plan/distribution.ts';
import type { TileProgram } from '../plan/program.ts';
import type { TileShape } from '../plan/survey.ts';
import { allocatorOf } from './allocator.ts';
import { fenceForAsync } from './barriers.ts';
import { type Elements, SharedTile } from './shared-tile.ts';

/** A new tile, which all consumers can read once `fill` has written their shares of it. */
export function fillScratch(
  program: TileProgram,
  type: ScalarType,
  shape: TileShape,
  isRowMajor: boolean,
  fill: (shared: SharedTile) => void,
): SharedTile {
  const distribution = distributionOf(program);
  const base = allocatorOf(program).allocate(shape[0] * shape[1] * valueTypes[type].bytes);
  const shared = new SharedTile(type, shape, isRowMajor, base);
  // In a loop, some warp may still be reading the last one.
  distribution.barrier();
  fill(shared);
  fenceForAsync();
  distribution.barrier();
  return shared;
}

/** Copies a tile from registers to shared memory. */
export function spill(program: TileProgram, type: ScalarType, shape: TileShape, elements: Elements): SharedTile {
  const distribution = distributionOf(program);
  return fillScratch(program, type, shape, shape[1] > 1, (shared) =>
    when(distribution.isOwner(shape), () => shared.write(...distribution.linesOf(shape), elements)),
  );
}
