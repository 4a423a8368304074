// The copy engine of sm_90 moves a tile between global and shared memory, a panel at a time.

import { statement } from '../../emit/instruction.ts';
import { requireTarget } from '../../language/target.ts';
import { special } from '../../language/threads.ts';
import { instruction } from '../../language/value.ts';
import { braced } from '../../language/words.ts';
import { inMemoryOrder } from '../plan/layout.ts';
import type { Count } from '../plan/program.ts';
import { at } from './barriers.ts';
import type { GlobalArray } from './global-array.ts';
import type { SharedTile } from './shared-tile.ts';

/** Calls `copy` with the operands for each panel: its place in shared memory, and its box in the array. */
function forEachBox(
  tile: SharedTile,
  array: GlobalArray,
  position: readonly Count[],
  isHalved: boolean,
  copy: (shared: string, box: string) => void,
): void {
  const { outer, inner, spanBytes, spanLength, panelBytes } = tile;
  const lines = isHalved ? outer / 2 : outer;
  const map = array.descriptor.mapOf(array.number, lines, spanBytes);
  const [start, line, ...others] = inMemoryOrder(array.isRowMajor, position).reverse() as [Count, Count, ...Count[]];
  const skipped = isHalved ? special('load', 'cluster_ctarank').mul(lines) : undefined;
  const [base, firstLine] = skipped ? [skipped.mulAdd(spanBytes, tile.base), line.add(skipped)] : [tile.base, line];
  for (let panel = 0; panel < inner / spanLength; panel++) {
    const coordinates = braced([start.add(panel * spanLength), firstLine, ...others]);
    copy(at(base.add(panel * panelBytes)), `[${map.register}, ${coordinates}]`);
  }
}

/** Starts a load whose bytes `barrier` counts. If it `isMulticast`, each block of the pair loads half for both. */
export function loadByEngine(
  tile: SharedTile,
  array: GlobalArray,
  position: readonly Count[],
  barrier: Count,
  isMulticast: boolean,
): void {
  if (isMulticast) requireTarget('array.load', 'sm_90a');
  const opcode = `cp.async.bulk.tensor.${array.rank}d.shared::cluster.global.mbarrier::complete_tx::bytes`;
  forEachBox(tile, array, position, isMulticast, (shared, box) => {
    if (!isMulticast) statement(opcode, shared, box, at(barrier));
    else statement(`${opcode}.multicast::cluster`, shared, box, at(barrier), instruction('float16', 'mov.b16', '3'));
  });
}

/** Starts a store, as one group. */
export function storeByEngine(tile: SharedTile, array: GlobalArray, position: readonly Count[]): void {
  forEachBox(tile, array, position, false, (shared, box) =>
    statement(`cp.async.bulk.tensor.${array.rank}d.global.shared::cta.bulk_group`, box, shared),
  );
  statement('cp.async.bulk.commit_group');
}
