// How many threads a launch has, and why a device may refuse them.

import { checkFlag, cudaError, invalid } from '@cu/base';
import type { Device } from '@cu/context';
import { type Capacity, type Dim3, volumeOf } from '../load/occupancy.ts';

/** A size in up to three dimensions. Those left out are 1. */
export type Extent = number | readonly [x: number, y?: number, z?: number];

/** The size of a launch: blocks and their size, or just how many threads are needed. */
export type Geometry = (
  | { readonly grid: Extent; readonly block: Extent; readonly threads?: undefined }
  | {
      /** Rounded up to whole blocks and clusters, so the kernel must check its index. With none, nothing is launched. */
      readonly threads: Extent;
      /** By default, the size with which the device holds the most threads: see `kernel.occupancy`. */
      readonly block?: Extent;
      readonly grid?: undefined;
    }
) & {
  /** The size of the kernel's `extern __shared__` array, up to the device's `MAX_SHARED_MEMORY_PER_BLOCK_OPTIN`. */
  readonly sharedBytes?: number;
  /** Whether all blocks run at once, which `grid.sync()` needs. There can be `kernel.occupancy().residentBlocks`. */
  readonly cooperative?: boolean;
  /** The size, in blocks, of the clusters that the grid is divided into. It needs sm_90. */
  readonly cluster?: Extent;
};

/** A launch's size as the driver takes it. */
export class Dimensions {
  gridX = 0;
  gridY = 0;
  gridZ = 0;
  blockX = 0;
  blockY = 0;
  blockZ = 0;
  sharedBytes = 0;
  isCooperative = false;
  cluster: Dim3 | undefined;
  /** Whether it asks for no threads, which is nothing to do. A grid of 0 is left for the driver to refuse. */
  isEmpty = false;
  /** For a size that was given as threads, what the grid is a multiple of. */
  #gridUnit: Dim3 | undefined;
  #blockOrigin: 'given' | DefaultBlock = 'given';

  constructor(call: string, geometry: Geometry, capacity: Capacity) {
    this.set(call, geometry, capacity);
  }

  /** Whether the launch needs `cuLaunchKernelEx`. */
  get hasAttributes(): boolean {
    return this.isCooperative || this.cluster !== undefined;
  }

  /** Whether `geometry`, which asks for no clusters and no cooperation, gives the grid and the block that it has now. */
  isUnchangedBy({ grid, block, threads, sharedBytes = 0 }: Geometry): boolean {
    const isPlain = threads === undefined && !this.#gridUnit && sharedBytes === this.sharedBytes && !this.hasAttributes;
    return (
      isPlain &&
      hasSize(grid, this.gridX, this.gridY, this.gridZ) &&
      hasSize(block, this.blockX, this.blockY, this.blockZ)
    );
  }

  /** As `set`, quickly, if `geometry` differs from the last in its grid or threads at most; otherwise returns false. */
  setGridOnly({ grid, block, threads, sharedBytes = 0, cooperative, cluster }: Geometry): boolean {
    const outer = this.#gridUnit ? threads : grid;
    const origin = this.#blockOrigin;
    const isSameOtherwise =
      (this.#gridUnit ? grid : threads) === undefined &&
      (origin === 'given'
        ? hasSize(block, this.blockX, this.blockY, this.blockZ)
        : block === undefined && origin === defaultBlockFor(threads)) &&
      sharedBytes === this.sharedBytes &&
      cooperative === undefined &&
      cluster === undefined &&
      !this.hasAttributes;
    if (!isSameOtherwise) return false;
    // Written out, since on this path V8 has no budget left for inlining `along`.
    const length = Array.isArray(outer) ? outer.length : 0;
    const x = length > 0 ? (outer as Dim3)[0] : outer;
    const y = length > 1 ? (outer as Dim3)[1] : 1;
    const z = length > 2 ? (outer as Dim3)[2] : 1;
    if (length > 3 || !isUint32(x) || !isUint32(y) || !isUint32(z)) return false;
    this.#setGrid(x, y, z);
    return true;
  }

  /** Checks `geometry` and takes its sizes. If it throws, nothing has changed. */
  protected set(call: string, geometry: Geometry, capacity: Capacity): void {
    const { grid, block, threads, cooperative = false } = geometry;
    const sharedBytes = sharedBytesOf(call, geometry);
    if (threads === undefined ? grid === undefined || block === undefined : grid !== undefined) {
      throw cudaError('CU_INVALID_ARGUMENT', `${call} needs either { threads }, or both { grid, block }.`);
    }
    checkFlag(call, 'cooperative', cooperative);
    const cluster = geometry.cluster === undefined ? undefined : positiveSize(call, 'cluster', geometry.cluster);
    capacity.allowShared(sharedBytes);
    const chosen = block ?? capacity.requiredBlock ?? blockOf(capacity.bestThreads(sharedBytes), threads);
    const outer = threads === undefined ? grid : threads;
    checkExtent(call, 'block', chosen);
    checkExtent(call, threads === undefined ? 'grid' : 'threads', outer);

    this.#gridUnit = threads === undefined ? undefined : (cluster ?? capacity.requiredCluster);
    this.#blockOrigin = block === undefined ? defaultBlockFor(threads) : 'given';
    this.blockX = along(chosen, 0);
    this.blockY = along(chosen, 1);
    this.blockZ = along(chosen, 2);
    this.sharedBytes = sharedBytes;
    this.isCooperative = cooperative;
    this.cluster = cluster;
    this.#setGrid(along(outer, 0), along(outer, 1), along(outer, 2));
  }

  /** Takes the grid, or the threads if it was given as those. */
  #setGrid(x: number, y: number, z: number): void {
    const unit = this.#gridUnit;
    this.gridX = unit ? blocksFor(x, this.blockX, unit[0]) : x;
    this.gridY = unit && y !== 1 ? blocksFor(y, this.blockY, unit[1]) : (unit?.[1] ?? y);
    this.gridZ = unit && z !== 1 ? blocksFor(z, this.blockZ, unit[2]) : (unit?.[2] ?? z);
    this.isEmpty = unit !== undefined && (x === 0 || y === 0 || z === 0);
  }

  /** Whether they break no limit, and ask for no clusters and no cooperation: all that a graph's node is sure to take. */
  isOrdinary(capacity: Capacity): boolean {
    const { gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes } = this;
    const { maxSizes, requiredBlock: required } = capacity;
    return (
      !this.hasAttributes &&
      volumeOf(capacity.requiredCluster) === 1 &&
      isWithin(gridX, gridY, gridZ, maxSizes.grid) &&
      isWithin(blockX, blockY, blockZ, maxSizes.block) &&
      blockX * blockY * blockZ <= capacity.maxThreads &&
      (!required || (blockX === required[0] && blockY === required[1] && blockZ === required[2])) &&
      (sharedBytes === 0 || sharedBytes <= capacity.maxSharedBytes)
    );
  }

  /** The limits that they break, as sentences. */
  excesses(device: Device, capacity: Capacity): string[] {
    const found = (['grid', 'block'] as const).flatMap((what) =>
      (['X', 'Y', 'Z'] as const).flatMap((axis) => {
        const size = this[`${what}${axis}`];
        const limit = device.attribute(what === 'grid' ? `MAX_GRID_DIM_${axis}` : `MAX_BLOCK_DIM_${axis}`);
        return size >= 1 && size <= limit
          ? []
          : [`The ${what}'s ${axis.toLowerCase()} is ${size}, and must be from 1 to ${limit}.`];
      }),
    );
    const { maxThreads, maxSharedBytes, requiredBlock } = capacity;
    const block: Dim3 = [this.blockX, this.blockY, this.blockZ];
    const threads = volumeOf(block);
    if (threads > maxThreads) found.push(`The block has ${threads} threads, and this kernel can have ${maxThreads}.`);
    if (requiredBlock && text(block) !== text(requiredBlock)) {
      found.push(`The block is ${text(block)}, and this kernel requires ${text(requiredBlock)}.`);
    }
    if (this.sharedBytes > maxSharedBytes) {
      found.push(`sharedBytes is ${this.sharedBytes}, and this kernel can have ${maxSharedBytes}.`);
    }
    return found.length > 0 ? found : this.#gridExcesses(capacity, threads);
  }

  #gridExcesses(capacity: Capacity, blockThreads: number): string[] {
    const found: string[] = [];
    const grid: Dim3 = [this.gridX, this.gridY, this.gridZ];
    const cluster = this.cluster ?? capacity.requiredCluster;
    if (grid.some((size, axis) => size % (cluster[axis] as number) !== 0)) {
      found.push(`The grid is ${text(grid)}, which is not a whole number of clusters of ${text(cluster)}.`);
    }
    if (volumeOf(cluster) > portableClusterBlocks && !capacity.attribute('NON_PORTABLE_CLUSTER_SIZE_ALLOWED')) {
      found.push(
        `The cluster has ${volumeOf(cluster)} blocks, and can have ${portableClusterBlocks}.`,
        "Some devices take more after kernel.setAttribute('NON_PORTABLE_CLUSTER_SIZE_ALLOWED', 1).",
      );
    }
    const { residentBlocks } = capacity.occupancy(blockThreads, this.sharedBytes);
    if (this.isCooperative && volumeOf(grid) > residentBlocks) {
      found.push(
        `The cooperative grid has ${volumeOf(grid)} blocks, and the device holds ${residentBlocks} of them at once.`,
        'Launch at most kernel.occupancy().residentBlocks, and loop within the kernel.',
      );
    }
    return found;
  }
}

const portableClusterBlocks = 8;

const text = (size: Dim3): string => `(${size.join(', ')})`;

function isWithin(x: number, y: number, z: number, limits: Dim3): boolean {
  return x * y * z > 0 && x <= limits[0] && y <= limits[1] && z <= limits[2];
}

/** An extent in three dimensions, none of which may be 0. */
export function positiveSize(call: string, option: string, extent: Extent): Dim3 {
  checkExtent(call, option, extent);
  const size: Dim3 = [along(extent, 0), along(extent, 1), along(extent, 2)];
  if (size.includes(0)) throw invalid(call, `sizes of at least 1 for "${option}"`, extent);
  return size;
}

/** The `sharedBytes` of a call's options. */
export function sharedBytesOf(call: string, { sharedBytes = 0 }: Pick<Geometry, 'sharedBytes'>): number {
  if (typeof sharedBytes === 'number' && sharedBytes >>> 0 === sharedBytes) return sharedBytes;
  throw invalid(call, 'a whole number for "sharedBytes"', sharedBytes);
}

/** How many blocks cover `threads` along one axis, rounded up to whole clusters. */
function blocksFor(threads: number, blockSize: number, clusterSize: number): number {
  return clusterSize * Math.ceil(threads / (clusterSize * blockSize || 1));
}

/** The form of a block that the launch does not give: a row, or rows of one warp each if it has more dimensions. */
type DefaultBlock = 'row' | 'tile';

function defaultBlockFor(threads: Extent | undefined): DefaultBlock {
  return Array.isArray(threads) && threads.length >= 2 ? 'tile' : 'row';
}

function blockOf(size: number, threads: Extent | undefined): Extent {
  const width = Math.min(32, size);
  return defaultBlockFor(threads) === 'row' ? size : [width, Math.floor(size / width)];
}

const isUint32 = (size: unknown): size is number => typeof size === 'number' && size >>> 0 === size;
const isCount = (size: unknown): boolean => Number.isSafeInteger(size) && (size as number) >= 0;

function checkExtent(call: string, option: string, extent: Extent | undefined): asserts extent is Extent {
  const isRight = Array.isArray(extent)
    ? extent.length <= 3 && isCount(extent[0]) && isCount(along(extent, 1)) && isCount(along(extent, 2))
    : isCount(extent);
  if (!isRight) throw invalid(call, `a whole number, or up to three in an array, for "${option}"`, extent);
}

function along(extent: Extent, axis: number): number {
  if (typeof extent === 'number') return axis === 0 ? extent : 1;
  return extent[axis] ?? 1;
}

function hasSize(extent: Extent | undefined, x: number, y: number, z: number): boolean {
  if (typeof extent === 'number') return extent === x && y === 1 && z === 1;
  if (!Array.isArray(extent) || extent.length > 3) return false;
  return extent[0] === x && (extent.length > 1 ? extent[1] : 1) === y && (extent.length > 2 ? extent[2] : 1) === z;
}
