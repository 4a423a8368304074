// How a tile learns the state of all the tiles before it, within the one launch.
//
// The usual look-back takes whichever partial sums happen to be ready, so floats round differently from run to run.
// Here the tiles of a line are the leaves of a fixed tree, and each node is posted by the last tile under it. What
// comes before a tile is, at each level, the earlier siblings of its ancestor. A node depends only on its children, so
// no chain of waits is longer than the tree is high, and rounding errors grow with that height and not with the length.

import {
  barrier,
  constant,
  loopWhile,
  type Pointer,
  select,
  shared,
  threadIdx,
  type Value,
  variable,
  when,
} from '@cu/kernel';
import { selectEach, setEach } from '../element.ts';
import { type Scanner, SharedStates, type State, stateOf, stateVariable, wordCountOf, wordsOf } from './scanner.ts';
import { type ScanTiling, warpCount } from './tiling.ts';
import { scanChunks, type ThreadIndices } from './warp-scan.ts';

/**
 * Zeroed memory: a count of the tiles that have been taken, and then the nodes. Each word of a node shares 64 bits with
 * a flag that says that it is there, so that no fence is needed.
 */
export type TileTree = Pointer<'uint64'>;

/** Which tile a block has. */
export interface ScanTile {
  /** Which lines it is of. */
  readonly band: Value<'uint32'>;
  /** Its place along them. */
  readonly index: Value<'uint32'>;
  /** How many tiles a line has. */
  readonly count: Value<'uint32'>;
}

/** Keeps the count out of the cache lines that are polled. */
const firstNode = 32;
const posted = 2 ** 32;

/** How many elements a `TileTree` has. A tree has fewer inner nodes than a quarter of its leaves. */
export function treeLength(scanner: Scanner, { columns }: ScanTiling, bands: number, tiles: number): number {
  return firstNode + bands * (tiles + Math.floor(tiles / 4)) * wordCountOf(scanner) * columns;
}

/** Numbers the blocks in the order in which they start, so that a block only ever waits for ones that are running. */
export function takeTicket(tree: TileTree): Value<'uint32'> {
  const ticket = shared('uint32', 1);
  when(threadIdx.x.eq(0), () => ticket.set(0, tree.cast('uint32').atomicAdd(0, 1)));
  barrier();
  return ticket.at(0);
}

/** Posts the `total` of a tile, and returns the state of all that comes before the tile. */
export function lookBack(
  scanner: Scanner,
  tiling: ScanTiling,
  indices: ThreadIndices,
  tree: TileTree,
  tile: ScanTile,
  total: State,
): State {
  const { columns, positions, radix } = tiling;
  const { column, position, warpIndex: level } = indices;
  // Each warp handles one level of the tree.
  const bits = Math.log2(radix);
  const levels = Math.min(warpCount, Math.ceil(31 / bits));
  const nodeLength = wordCountOf(scanner) * columns;

  const nodeAt = (nodes: TileTree, index: Value<'uint32'>): TileTree =>
    nodes.offset(index.to('uint64').mul(nodeLength));
  const post = (node: TileTree, state: State): void =>
    when(position.eq(0), () => {
      for (const [index, word] of wordsOf(state).entries()) {
        node.set(index * columns, word.to('uint64').or(posted), { order: 'relaxed' });
      }
    });

  const nodesPerBand = tile.count.add(tile.count.shr(2));
  const leaves = tree
    .offset(firstNode)
    .offset(tile.band.to('uint64').mul(nodesPerBand.to('uint64')).mul(nodeLength))
    .offset(column);
  when(level.eq(0), () => post(nodeAt(leaves, tile.index), total));

  const shift = level.mul(bits);
  const ancestor = tile.index.shr(shift);
  const siblings = stateVariable(scanner.identity());
  when(ancestor.ne(0), () => {
    // The levels follow each other, and have a node for each full set of siblings below.
    let start = constant('uint32', 0);
    for (let below = 0; below < levels; below++)
      start = start.add(select(level.gt(below), tile.count.shr(below * bits), 0));
    const nodes = nodeAt(leaves, start);
    const siblingCount = ancestor.rem(radix);
    const firstSibling = nodeAt(nodes, ancestor.sub(siblingCount).add(position));
    const wanted = Array.from({ length: radix / positions }, (_, chunk) => ({
      node: firstSibling.offset(chunk * positions * nodeLength),
      isNeeded: position.add(chunk * positions).lt(siblingCount),
    }));
    setEach(siblings, scanChunks(scanner, tiling, indices, awaitNodes(scanner, tiling, wanted)).total);

    // The last tile under a node posts it. Its own share was posted by the warp of the level below.
    const tilesUnderParent = constant('uint32', radix).shl(shift);
    when(tile.index.add(1).and(tilesUnderParent.sub(1)).eq(0), () => {
      const [own] = awaitNodes(scanner, tiling, [{ node: nodeAt(nodes, ancestor), isNeeded: level.ne(0) }]) as [State];
      const lastChild = selectEach(level.eq(0), total, own);
      const parent = tile.count.shr(shift).add(ancestor.shr(bits));
      post(nodeAt(nodes, parent), scanner.combine(siblings, lastChild));
    });
  });

  const byLevel = new SharedStates(scanner, warpCount * columns);
  when(position.eq(0), () => byLevel.set(level.mulAdd(columns, column), siblings));
  barrier();
  return Array.from({ length: levels }, (_, each) => byLevel.at(column.add(each * columns))).reduceRight(
    (earlier, later) => scanner.combine(earlier, later),
  );
}

/** Waits until the nodes that are needed have been posted. The others count as the identity. */
function awaitNodes(
  scanner: Scanner,
  { columns }: ScanTiling,
  wanted: readonly { node: TileTree; isNeeded: Value<'bool'> }[],
): State[] {
  const blank = wordsOf(scanner.identity()).map((word) => word.to('uint64').or(posted));
  const seen = wanted.map(() => blank.map((word) => variable('uint64', word)));
  loopWhile(() => {
    for (const [index, { node, isNeeded }] of wanted.entries()) {
      when(isNeeded, () => {
        for (const [row, word] of seen[index]?.entries() ?? []) word.set(node.at(row * columns, { order: 'relaxed' }));
      });
    }
    const flags = seen.flat().map((word) => word.shr(32).to('uint32'));
    return flags.reduce((all, flag) => all.and(flag)).eq(0);
  });
  const withoutFlag = (word: Value<'uint64'>): Value<'uint32'> => word.to('uint32');
  return seen.map((words) => stateOf(scanner, words.map(withoutFlag)));
}
