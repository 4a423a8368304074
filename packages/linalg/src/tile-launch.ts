// Launches of this package's tile kernels. They skip the checks of `tileKernel`, as all kernels of array operations do.

import type { NDArray } from '@cu/array';
import { overwritingProgram } from '@cu/array/internal';
import { BoundedCache } from '@cu/base';
import type { StreamState } from '@cu/context/internal';
import { type ArrayLayout, classOf, type TileTemplate } from '@cu/kernel/internal';
import type { Target } from './target.ts';

/** A launch that has been planned. The kernel's parameters are its arrays, and then the others. */
export type TileLaunch = (stream: StreamState, arrays: readonly NDArray[], others: readonly unknown[]) => void;

const templates = new BoundedCache<string, TileTemplate>(256);

/**
 * Plans a launch for arrays whose memory has these layouts, whatever shapes they give themselves. `key` stands for all
 * that `define` depends on, and the kernel shares out `tiles` tiles.
 */
export function planTileLaunch(
  key: string,
  define: () => TileTemplate,
  layouts: readonly ArrayLayout[],
  tiles: number,
  { architecture, multiprocessors }: Target,
): TileLaunch {
  const template = templates.get(key) ?? templates.set(key, define());
  const classes = template.arrays.map(({ type }, at) => classOf(type, layouts[at] as ArrayLayout));
  const build = template.build(architecture, classes);
  const program = overwritingProgram(`${key} ${architecture} ${JSON.stringify(classes)}`, () => build.kernel);
  const encode = build.descriptor.encoderFor(layouts);
  const { block, sharedBytes, blocksPerMultiprocessor, clusterBlocks } = build;
  const blocks = Math.min(tiles, multiprocessors * blocksPerMultiprocessor);
  const size = { grid: Math.max(1, Math.floor(blocks / clusterBlocks)) * clusterBlocks, block, sharedBytes };
  return (stream, arrays, others) => {
    const addresses = arrays.map(({ address }) => address);
    // The launch may first set off another of the same plan, which would overwrite the encoder's bytes.
    program.launch(stream, size, ...arrays, ...others, () => encode(stream.context, addresses));
  };
}
