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

/** A launch's size as the driver takes it. A kernel has one, which each launch fills in. */
export class Dimensions {
  gridX = 1;
  gridY = 1;
  gridZ = 1;
  blockX = 1;
  blockY = 1;
  blockZ = 1;

  /** Returns false if there are no threads to launch. `maxThreads` is the most that a block of the kernel may have. */
  set(call: string, geometry: Geometry, maxThreads: number): boolean {
    const { grid, block, threads } = geometry;
    if (!isCount(grid) || !isCount(block) || threads !== undefined) return this.#setAny(call, geometry, maxThreads);
    this.gridX = grid;
    this.blockX = block;
    this.gridY = this.gridZ = this.blockY = this.blockZ = 1;
    return true;
  }

  #setAny(call: string, { grid, block, threads }: Geometry, maxThreads: number): boolean {
    if (threads === undefined ? grid === undefined || block === undefined : grid !== undefined) {
      throw cudaError('CU_INVALID_ARGUMENT', `${call} needs either { threads }, or both { grid, block }.`);
    }
    const chosen = block ?? defaultBlock(threads, maxThreads);
    this.blockX = along(call, 'block', chosen, 0);
    this.blockY = along(call, 'block', chosen, 1);
    this.blockZ = along(call, 'block', chosen, 2);
    if (threads === undefined) {
      this.gridX = along(call, 'grid', grid, 0);
      this.gridY = along(call, 'grid', grid, 1);
      this.gridZ = along(call, 'grid', grid, 2);
      return true;
    }
    // A block of 0 is left for the driver to refuse.
    this.gridX = Math.ceil(along(call, 'threads', threads, 0) / (this.blockX || 1));
    this.gridY = Math.ceil(along(call, 'threads', threads, 1) / (this.blockY || 1));
    this.gridZ = Math.ceil(along(call, 'threads', threads, 2) / (this.blockZ || 1));
    return this.gridX * this.gridY * this.gridZ > 0;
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

function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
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
  if (isCount(size)) return size;
  throw invalid(call, `a whole number, or up to three in an array, for "${option}"`, extent);
}
