// How many threads a launch has, and why a device may refuse them.

import type { Device } from '@cu/context';
import { invalid } from '@cu/context/internal';
import { cudaError } from '@cu/driver/internal';

/** A size in up to three dimensions. Those left out are 1. */
export type Extent = number | readonly [x: number, y?: number, z?: number];

/** The size of a launch: blocks and their size, or just how many threads are needed. */
export type Geometry =
  | { readonly grid: Extent; readonly block: Extent; readonly threads?: undefined }
  | {
      /** Rounded up to whole blocks, so the kernel must check its index. With none, nothing is launched. */
      readonly threads: Extent;
      readonly block?: Extent;
      readonly grid?: undefined;
    };

/** A launch's size as the driver takes it. */
export class Dimensions {
  readonly gridX: number;
  readonly gridY: number;
  readonly gridZ: number;
  readonly blockX: number;
  readonly blockY: number;
  readonly blockZ: number;
  /** Whether it asks for no threads, which is nothing to do. A grid of 0 is left for the driver to refuse. */
  readonly isEmpty: boolean;

  /** `maxThreads` is the most that a block of the kernel may have. */
  constructor(call: string, { grid, block, threads }: Geometry, maxThreads: number) {
    if (threads === undefined ? grid === undefined || block === undefined : grid !== undefined) {
      throw cudaError('CU_INVALID_ARGUMENT', `${call} needs either { threads }, or both { grid, block }.`);
    }
    const chosen = block ?? defaultBlock(threads, maxThreads);
    this.blockX = along(call, 'block', chosen, 0);
    this.blockY = along(call, 'block', chosen, 1);
    this.blockZ = along(call, 'block', chosen, 2);
    this.gridX = blocksAlong(call, grid, threads, this.blockX, 0);
    this.gridY = blocksAlong(call, grid, threads, this.blockY, 1);
    this.gridZ = blocksAlong(call, grid, threads, this.blockZ, 2);
    this.isEmpty = threads !== undefined && this.gridX * this.gridY * this.gridZ === 0;
  }

  /** The limits that they break, as sentences. */
  excesses(device: Device, maxThreads: number): string[] {
    const found = (['grid', 'block'] as const).flatMap((what) =>
      (['X', 'Y', 'Z'] as const).flatMap((axis) => {
        const size = this[`${what}${axis}`];
        const limit = device.attribute(what === 'grid' ? `MAX_GRID_DIM_${axis}` : `MAX_BLOCK_DIM_${axis}`);
        return size >= 1 && size <= limit
          ? []
          : [`The ${what}'s ${axis.toLowerCase()} is ${size}, and must be from 1 to ${limit}.`];
      }),
    );
    const threads = this.blockX * this.blockY * this.blockZ;
    if (threads > maxThreads) found.push(`The block has ${threads} threads, and this kernel can have ${maxThreads}.`);
    return found;
  }
}

function blocksAlong(
  call: string,
  grid: Extent | undefined,
  threads: Extent | undefined,
  blockSize: number,
  axis: number,
): number {
  return threads === undefined
    ? along(call, 'grid', grid, axis)
    : Math.ceil(along(call, 'threads', threads, axis) / (blockSize || 1));
}

function defaultBlock(threads: Extent | undefined, maxThreads: number): Extent {
  const size = Math.min(256, maxThreads);
  if (!Array.isArray(threads) || threads.length < 2) return size;
  const width = Math.min(32, size);
  return [width, Math.floor(size / width)];
}

function along(call: string, option: string, extent: Extent | undefined, axis: number): number {
  let size: unknown;
  if (typeof extent === 'number') size = axis === 0 ? extent : 1;
  else if (Array.isArray(extent) && extent.length >= 1 && extent.length <= 3)
    size = extent[axis] ?? (axis > 0 ? 1 : null);
  if (Number.isSafeInteger(size) && (size as number) >= 0) return size as number;
  throw invalid(call, `a whole number, or up to three in an array, for "${option}"`, extent);
}
