import { getOrInsert } from '../../util/collections.ts';
import type { Use } from './activity.ts';
import { type Point, precedes } from './happens-before.ts';

/**
 * A loop uses the same bytes again and again, and whatever races with an early round races with a later one too. Only
 * spans could prove that two uses are alike, so one is let go when this many later ones have reached across it.
 */
const maxCoverings = 8;
/** How far back a new use looks for those that it covers. */
const coveringDepth = 32;
const maxPerChain = 256;

/** For each chain, its uses in order. */
type Cell = Map<number, Use[]>;

/**
 * Uses of one allocation, found by where they lie. There is a grid for each power of two, and a use is in the cell
 * where it starts, in the finest grid whose cells are as long as it is.
 */
export class UseIndex {
  /** By the length of their cells. */
  readonly #grids = new Map<number, Map<number, Cell>>();

  add(use: Use): void {
    const { start, end } = use.footprint;
    const cellBytes = 2 ** Math.ceil(Math.log2(end - start));
    const grid = getOrInsert(this.#grids, cellBytes, () => new Map<number, Cell>());
    const cell = getOrInsert(grid, Math.floor(start / cellBytes), (): Cell => new Map());
    const uses = getOrInsert(cell, use.party.point.chain, (): Use[] => []);
    for (let i = uses.length - 1; i >= Math.max(0, uses.length - coveringDepth); i--) {
      const earlier = uses[i] as Use;
      const isCovered = start <= earlier.footprint.start && earlier.footprint.end <= end;
      if (isCovered && ++earlier.coverings === maxCoverings) uses.splice(i, 1);
    }
    if (uses.push(use) > maxPerChain) uses.shift();
  }

  /** Adds to `found` the uses that reach between `start` and `end`, and do not precede `point`. */
  findUnordered(point: Point, start: number, end: number, found: Use[]): void {
    const search = (cell: Cell | undefined): void => {
      for (const uses of cell?.values() ?? []) {
        for (let i = uses.length - 1; i >= 0; i--) {
          const use = uses[i] as Use;
          if (precedes(use.party.point, point)) break;
          if (use.footprint.start < end && start < use.footprint.end) found.push(use);
        }
      }
    };
    for (const [cellBytes, grid] of this.#grids) {
      const [first, last] = [Math.floor(start / cellBytes) - 1, Math.floor((end - 1) / cellBytes)];
      if (last - first < grid.size) for (let place = first; place <= last; place++) search(grid.get(place));
      else for (const [place, cell] of grid) if (first <= place && place <= last) search(cell);
    }
  }

  /** Lets go of the oldest uses of each chain for as long as they are `isOver`, and adds the rest to `kept`. */
  prune(isOver: (point: Point) => boolean, kept: Use[]): void {
    for (const [cellBytes, grid] of this.#grids) {
      for (const [place, cell] of grid) {
        for (const [chain, uses] of cell) {
          const count = uses.findIndex(({ party }) => !isOver(party.point));
          if (count < 0) cell.delete(chain);
          else {
            uses.splice(0, count);
            kept.push(...uses);
          }
        }
        if (cell.size === 0) grid.delete(place);
      }
      if (grid.size === 0) this.#grids.delete(cellBytes);
    }
  }
}
