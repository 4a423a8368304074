// Shares out the tiles of a result among blocks that stay on their multiprocessors, so that one tile's loads overlap the
// last one's stores.

import { checkOptions, invalid } from '@cu/base';
import { traceError } from '../../emit/trace.ts';
import { loopWhile } from '../../language/control.ts';
import type { Index } from '../../language/pointer.ts';
import { blockIdx, gridDim } from '../../language/threads.ts';
import { variable } from '../../language/variable.ts';
import { type Count, TileProgram } from '../plan/program.ts';
import { checkCount, lengthOf } from './indexes.ts';

/** The order in which blocks take tiles. */
export interface ForEachOptions {
  /**
   * The last two axes are gone through in bands of this many rows, column by column, so that blocks which run together
   * find their loads in the L2 cache. By default 16.
   */
  readonly band?: number;
}

const call = 'tile.forEach';

/** The indexes of the tile with this number. */
function indexesOf(number: Count, counts: readonly Count[], band: number): Count[] {
  if (counts.length === 1) return [number];
  const [rows, columns] = counts.slice(-2) as [Count, Count];
  const outer: Count[] = [];
  let [rest, inMatrix] = [number, number];
  if (counts.length > 2) [rest, inMatrix] = [number.div(rows.mul(columns)), number.rem(rows.mul(columns))];
  for (const count of counts.slice(1, -2).reverse()) {
    outer.unshift(rest.rem(count));
    rest = rest.div(count);
  }
  if (counts.length > 2) outer.unshift(rest);
  const top = inMatrix.div(columns.mul(band)).mul(band);
  const [inBand, height] = [inMatrix.sub(top.mul(columns)), rows.sub(top).min(band)];
  return [...outer, top.add(inBand.rem(height)), inBand.div(height)];
}

/** Traces `tile.forEach`. */
export function forEachTile(
  given: readonly Index[],
  body: (...indexes: Count[]) => void,
  options?: ForEachOptions,
): void {
  const program = TileProgram.current(call);
  checkOptions(call, options, ['band']);
  const { band = 16 } = options ?? {};
  if (!Array.isArray(given) || given.length === 0)
    throw invalid(call, 'a list with a count of tiles for each axis', given);
  if (typeof body !== 'function') throw invalid(call, 'a function', body);
  checkCount(call, 'band', band, 256);
  if (program.trace.scope.parent) {
    throw traceError(
      `${call} was used in a loop or a branch.`,
      'All blocks must reach it. Within it, loop with range().',
    );
  }
  const counts = given.map((count) => lengthOf(call, count));
  const { plan, survey } = program;
  const pair = plan?.clusterBlocks ?? 1;
  survey.sharesOutTiles = true;
  program.isInForEach = true;

  program.as('schedule', () => {
    // The blocks of a pair take neighbouring rows. With one axis, they take neighbouring tiles.
    const rowAxis = Math.max(0, counts.length - 2);
    const rows = counts[rowAxis] as Count;
    const dealt = counts.with(rowAxis, rows.add(pair - 1).div(pair));
    const total = dealt.reduce((a, b) => a.mul(b));
    const [block, twiceBlocks] = [blockIdx.x.div(pair), gridDim.x.div(pair).mul(2)];
    // Every other round goes through the blocks backwards, which evens out tiles that get shorter or longer.
    const [next, step] = [variable('uint32', block), variable('uint32', twiceBlocks.sub(block.mulAdd(2, 1)))];
    loopWhile(
      () => next.lt(total),
      () => {
        const indexes = indexesOf(next.get(), dealt, Math.ceil(band / pair));
        next.set(next.add(step));
        step.set(twiceBlocks.sub(step));
        if (pair > 1) {
          const row = (indexes[rowAxis] as Count).mulAdd(pair, blockIdx.x.rem(pair));
          program.hasOwnTile = row.lt(rows);
          indexes[rowAxis] = row.min(rows.sub(1));
        }
        if (!plan) survey.rowIndexes.push((indexes[rowAxis] as Count).register);
        return program.as('uniform', () => body(...indexes));
      },
    );
    program.hasOwnTile = undefined;
  });
  program.isInForEach = false;
}
