// How a product is cut into the work of blocks.

import { sizeOf } from '@cu/array/internal';
import { dtypes } from '@cu/base';
import { type Product, sumType } from '../problem/product.ts';

/** The shape of a block's work. */
export interface Tiling {
  /** Of the block's tile of the result. */
  readonly rows: number;
  readonly columns: number;
  /** How many terms of the sum it has in shared memory at a time. */
  readonly depth: number;
  /** Of the part of the tile that a thread keeps in registers. */
  readonly threadRows: number;
  readonly threadColumns: number;
  /** A thread's rows, and its columns, come in runs of this many, which one access to shared memory takes. */
  readonly run: number;
  readonly threads: number;
  /** How many blocks should fit on a multiprocessor. */
  readonly residents: number;
  /** How fast it is, beside the others for its type. */
  readonly speed: number;
}

/** A tiling of one product. */
export interface Partition {
  readonly tiling: Tiling;
  /** How many blocks share each sum, and how many terms each takes. The last takes what is left, which is never nothing. */
  readonly parts: number;
  readonly partLength: number;
  readonly blocks: number;
}

type TilingSpec = readonly [
  rows: number,
  columns: number,
  depth: number,
  threadRows: number,
  threadColumns: number,
  residents: number,
  speed: number,
];

/** By the bytes of a sum. */
const table: Record<number, readonly TilingSpec[]> = {
  4: [
    [128, 128, 8, 8, 16, 2, 1],
    [64, 64, 8, 8, 8, 4, 0.9],
    [32, 32, 8, 4, 4, 8, 0.6],
  ],
  8: [
    [64, 64, 8, 8, 4, 2, 1],
    [32, 32, 8, 4, 4, 6, 0.75],
  ],
  16: [[32, 32, 8, 2, 4, 3, 1]],
};

/** A shorter part would cost more to store and to add than to compute. */
const minPartLength = 128;
/** What it costs a block to start and to store its tile, in terms of the sum. */
const overheadLength = 32;
/** With fewer threads than this, a multiprocessor is idle for part of the time. */
const busyThreads = 192;
/** What it costs to add up parts, in one multiprocessor's multiplications: for the launch, and for each partial sum. */
const addingCost = { launch: 750_000, each: 0.5 };

/** The partition that should keep the busiest multiprocessor at work for the least time. */
export function choosePartition(product: Product, multiprocessors: number): Partition {
  const { a } = product;
  const { bytes } = dtypes[sumType(a.dtype)];
  const partitions = (table[bytes] as readonly TilingSpec[]).flatMap((spec) => {
    const tiling = tilingOf(spec, bytes);
    const { rows, columns, depth, threads, residents, speed } = tiling;
    const tiles = countTiles(product, tiling);
    const mostParts = Math.floor(Math.min((multiprocessors * residents) / tiles, a.columns / minPartLength));
    return (mostParts > 1 ? [1, mostParts] : [1]).map((wanted) => {
      const partLength = Math.ceil(a.columns / wanted / depth) * depth;
      const parts = Math.ceil(a.columns / partLength);
      const blocks = tiles * parts;
      const rounds = Math.max(Math.ceil(blocks / multiprocessors), busyThreads / threads);
      const adding = parts > 1 ? addingCost.launch + addingCost.each * blocks * rows * columns : 0;
      const cost = (rounds * rows * columns * (partLength + overheadLength)) / speed + adding;
      return { tiling, parts, partLength, blocks, cost };
    });
  });
  return partitions.reduce((best, partition) => (partition.cost < best.cost ? partition : best));
}

/** How many tiles cover the result. */
export function countTiles({ batch, c }: Product, { rows, columns }: Tiling): number {
  return sizeOf(batch) * Math.ceil(c.rows / rows) * Math.ceil(c.columns / columns);
}

function tilingOf(
  [rows, columns, depth, threadRows, threadColumns, residents, speed]: TilingSpec,
  sumBytes: number,
): Tiling {
  const threads = (rows / threadRows) * (columns / threadColumns);
  return { rows, columns, depth, threadRows, threadColumns, run: 16 / sumBytes, threads, residents, speed };
}
