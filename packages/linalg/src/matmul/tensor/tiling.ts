// How a product on tensor cores is cut into the work of blocks.

import { sizeOf } from '@cu/array/internal';
import { dtypes } from '@cu/base';
import type { TileOptions } from '@cu/kernel';
import type { Target } from '../../target.ts';
import type { Product } from '../problem/product.ts';

/** The shape of a block's work. */
export interface Tiling extends TileOptions {
  /** Of its tile of the result. */
  readonly rows: number;
  readonly columns: number;
  /** How many terms of the sum one step takes. */
  readonly depth: number;
}

/** A tiling of one product. */
export interface Partition {
  readonly tiling: Tiling;
  /** How many blocks share each sum, and how many steps each takes. The last takes what is left, which is never nothing. */
  readonly parts: number;
  readonly partSteps: number;
  readonly tiles: number;
}

/** `depthBytes` is a step's share of a row of a factor. `speed` is the fraction of the tensor cores' peak that it reaches. */
type TilingSpec = readonly [rows: number, columns: number, depthBytes: number, speed: number, options?: TileOptions];

const twice = { blocksPerMultiprocessor: 2 };

const byWgmma: readonly TilingSpec[] = [
  [128, 256, 128, 0.99],
  [192, 192, 128, 1],
  [128, 128, 256, 0.87],
  [128, 64, 256, 0.68],
  [128, 64, 128, 0.52, twice],
  [64, 128, 256, 0.67],
  [64, 64, 256, 0.46],
  [64, 64, 128, 0.4, { blocksPerMultiprocessor: 3 }],
  [64, 32, 512, 0.23],
  [16, 128, 256, 0.25],
  [16, 64, 256, 0.21, twice],
];

const byMma: readonly TilingSpec[] = [
  [128, 256, 128, 1, { warps: 8 }],
  [128, 128, 128, 0.82, { warps: 4 }],
  [64, 128, 128, 0.75, { warps: 4, ...twice }],
  [64, 64, 128, 0.5],
  [64, 16, 256, 0.25],
  [16, 128, 256, 0.4],
  [16, 64, 256, 0.3],
];

const ofDoubles: readonly TilingSpec[] = [
  [128, 128, 256, 1],
  [128, 64, 256, 0.97, { warps: 8 }],
  [64, 64, 128, 0.8],
  [32, 32, 256, 0.5],
  [16, 64, 256, 0.5],
  [64, 16, 256, 0.5],
];

/** What things take on an H100, in nanoseconds. Only their proportions matter, and other devices have much the same. */
const costs = {
  /** For one multiprocessor: a multiplication by `wgmma` and by `mma`, by the bytes of a factor. */
  wgmma: { 1: 1 / 6400, 2: 1 / 3200 } as Record<number, number>,
  mma: { 1: 1 / 3600, 2: 1 / 1800, 4: 1 / 800, 8: 1 / 210 } as Record<number, number>,
  /** For one multiprocessor, to load a byte. */
  load: 1 / 122,
  /** For the device, to move a byte that the L2 cache has no room for. */
  streamedByte: 1 / 2800,
  /** To begin a tile, and to store a byte of it. */
  tile: 300,
  store: 1 / 47,
  /** To add up parts: for the launch, and for each byte of them. */
  adding: 2000,
  addedByte: 1 / 3800,
};

/** A ring of fewer buffers would leave the tensor cores waiting for loads. */
const minStages = 2;
/** The longest side of a tile. */
const maxDepth = 256;
const partCounts = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128];

/** The partition that should keep the busiest multiprocessor at work for the least time. */
export function choosePartition({ batch, a, c }: Product, target: Target): Partition {
  const { multiprocessors, architecture, sharedBytes, l2Bytes } = target;
  const { bytes } = dtypes[a.dtype];
  const usesWgmma = architecture === 90 && bytes <= 2;
  const multiplication = (usesWgmma ? costs.wgmma : costs.mma)[bytes] as number;
  const matrices = sizeOf(batch);

  const partitionOf = (tiling: Tiling, wanted: number): Partition => {
    const steps = Math.ceil(a.columns / tiling.depth);
    const partSteps = Math.ceil(steps / wanted);
    const parts = Math.ceil(steps / partSteps);
    const pair = tiling.multicast ? 2 : 1;
    const tiles =
      parts * matrices * pair * Math.ceil(c.rows / tiling.rows / pair) * Math.ceil(c.columns / tiling.columns);
    return { tiling, parts, partSteps, tiles };
  };
  if (target.tiling) {
    const { parts = 1, ...tiling } = target.tiling as Tiling & { parts?: number };
    return partitionOf(tiling, parts);
  }

  const allBytes = matrices * ((c.rows + c.columns) * a.columns * bytes + c.rows * c.columns * dtypes[c.dtype].bytes);
  const streaming = allBytes > 0.6 * l2Bytes ? allBytes * costs.streamedByte : 0;
  const costOf = ({ tiling, parts, partSteps, tiles }: Partition, speed: number): number => {
    const { rows, columns, depth, blocksPerMultiprocessor = 1 } = tiling;
    const loaded = (Math.min(rows, c.rows) + Math.min(columns, c.columns)) * depth * bytes;
    const step = Math.max((rows * columns * depth * multiplication) / speed, loaded * costs.load);
    const resultBytes = parts > 1 ? Math.max(4, bytes) : dtypes[c.dtype].bytes;
    const ends = costs.tile + rows * columns * resultBytes * costs.store;
    const adding = parts > 1 ? costs.adding + parts * matrices * c.rows * c.columns * resultBytes * costs.addedByte : 0;
    // While one block of a multiprocessor stores, another multiplies.
    const rounds = Math.ceil(tiles / multiprocessors);
    const stores = Math.ceil(rounds / blocksPerMultiprocessor) * ends;
    // A smooth maximum, so that where memory sets the pace, the tiling with the most to spare still wins.
    return ((rounds * partSteps * step + stores) ** 6 + streaming ** 6) ** (1 / 6) + adding;
  };
  const candidates = (bytes === 8 ? ofDoubles : usesWgmma ? byWgmma : byMma)
    .filter(
      ([rows, columns, depthBytes, , options]) =>
        minStages * (rows + columns) * depthBytes < sharedBytes / (options?.blocksPerMultiprocessor ?? 1),
    )
    .flatMap(([rows, columns, depthBytes, speed, options]) =>
      partCounts
        .map((parts) =>
          partitionOf({ rows, columns, depth: Math.min(maxDepth, depthBytes / bytes), ...options }, parts),
        )
        .filter(({ parts, tiles }) => parts === 1 || tiles <= 4 * multiprocessors)
        .map((partition) => ({ partition, cost: costOf(partition, speed) })),
    );
  const best = candidates.reduce((sofar, each) => (each.cost < sofar.cost ? each : sofar)).partition;
  // Pairs read less from the L2 cache, which saves power, and long products are held back by that.
  const isLong = best.tiles > 2 * multiprocessors && best.partSteps >= 32 && best.tiling.columns > 128;
  const pairsUp = usesWgmma && isLong && Math.ceil(c.rows / best.tiling.rows) % 2 === 0;
  return pairsUp ? { ...best, tiling: { ...best.tiling, multicast: true } } : best;
}
