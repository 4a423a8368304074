// Kernels that describe what a block does with tiles.

import { BoundedCache, checkOptions, cudaError, invalid } from '@cu/base';
import type { ContextOptions, StreamOptions } from '@cu/context';
import type { ContextState } from '@cu/context/internal';
import type { LaunchOptions } from '@cu/module';
import { streamForLaunch } from '@cu/module/internal';
import { type Architecture, requirementOf } from '../emit/architectures.ts';
import { type BoundArray, bindArray, overlapsOf } from './arguments.ts';
import type { Descriptor } from './memory/descriptor.ts';
import type { TileArguments, TileParamType, TracedTileParams } from './params.ts';
import { bestClass, classOf } from './plan/layout.ts';
import type { TileOptions } from './plan/plan.ts';
import { type TileBuild, TileTemplate } from './template.ts';

/** Where a tile kernel runs. */
export interface TileLaunchOptions extends StreamOptions, ContextOptions {
  /** Its blocks. A kernel that calls `tile.forEach` takes any one count, and by default has as many as the device holds. */
  readonly grid?: LaunchOptions['grid'];
}

/** A kernel that `tileKernel` has made. It belongs to no context. */
export interface TileKernel<P extends readonly TileParamType[] = readonly TileParamType[]> {
  readonly name: string;
  /** Checks the arguments, and enqueues it. The first launch for each architecture and kind of layout compiles it. */
  launch(options: TileLaunchOptions, ...args: TileArguments<P>): void;
  /** The PTX that a device of this architecture gets, if the rows of all arrays are contiguous and aligned. */
  ptxFor(architecture: Architecture): string;
}

/** What launches with the same layouts on the same kind of device share. */
interface Binding {
  readonly build: TileBuild;
  readonly encode: ReturnType<Descriptor['encoderFor']>;
}

/**
 * Makes a kernel from a function that describes a whole block: it loads tiles of arrays, multiplies, maps and reduces
 * them, and stores them. Which thread has which element, and how loads overlap arithmetic, is chosen for each device.
 *
 * ```ts
 * const product = tileKernel('product', ['float16[][]', 'const float16[][]', 'const float16[][]'], (c, a, b) => {
 *   tile.forEach([tile.count(c.shape[0], 128), tile.count(c.shape[1], 128)], (i, j) => {
 *     const sum = tile.variable('float32', [128, 128], 0);
 *     range(tile.count(a.shape[1], 64), (k) => sum.addProduct(a.load([i, k], [128, 64]), b.load([k, j], [64, 128])));
 *     c.store([i, j], sum.to('float16'));
 *   });
 * });
 * product.launch({}, c, a, b);
 * ```
 */
export function tileKernel<const P extends readonly TileParamType[]>(
  name: string,
  params: P,
  body: (...params: TracedTileParams<P>) => void,
  options?: TileOptions,
): TileKernel<P> {
  const template = new TileTemplate(name, params, body as never, options, true);
  const [call, paramCount] = [`${name}.launch`, params.length];
  const bindings = new BoundedCache<string, Binding>(64);

  const bindingFor = (context: ContextState, arrays: readonly BoundArray[]): Binding => {
    const arch = 10 * context.attribute('COMPUTE_CAPABILITY_MAJOR') + context.attribute('COMPUTE_CAPABILITY_MINOR');
    const layouts = arrays.map(({ layout }) => layout);
    const overlaps = overlapsOf(template.arrays, arrays);
    const key = `${arch} ${overlaps} ${layouts.map(({ shape, strides, misalignment }) => `${shape} ${strides} ${misalignment}`)}`;
    const known = bindings.get(key);
    if (known) return known;
    const build = template.build(
      arch,
      template.arrays.map(({ type }, at) => classOf(type, layouts[at] as BoundArray['layout'])),
      overlaps,
    );
    return bindings.set(key, {
      build,
      encode: build.descriptor.encoderFor(
        layouts,
        arrays.map(({ origin }) => origin),
      ),
    });
  };

  return {
    name,
    launch(launchOptions, ...given: unknown[]) {
      if (launchOptions === undefined) throw invalid(call, 'options, which may be {}', launchOptions);
      checkOptions(call, launchOptions, ['grid', 'stream', 'context']);
      if (given.length !== paramCount) {
        throw cudaError(
          'CU_INVALID_ARGUMENT',
          `${call} needs ${paramCount} arguments after its options, and was given ${given.length}.`,
        );
      }
      const arrays = template.arrays.map((param) => bindArray(call, param, given[param.index]));
      for (const [at, { index }] of template.arrays.entries()) given[index] = arrays[at]?.memory;
      const { context } = streamForLaunch(call, launchOptions, given);
      const { build, encode } = bindingFor(context, arrays);
      const addresses = arrays.map(({ address }) => address);
      const args = [...given, encode(context, addresses).slice()];
      const { block, sharedBytes } = build;
      const grid = gridFor(call, build, context, launchOptions.grid);
      build.kernel.launch({ ...launchOptions, grid, block, sharedBytes }, ...(args as never[]));
    },
    ptxFor(architecture) {
      const classes = template.arrays.map(() => bestClass);
      return template.build(requirementOf('ptxFor', architecture, 'an architecture').arch, classes).kernel.ptx;
    },
  };
}

function gridFor(call: string, build: TileBuild, context: ContextState, grid: TileLaunchOptions['grid']) {
  if (!build.sharesOutTiles) {
    if (grid !== undefined) return grid;
    throw cudaError('CU_INVALID_ARGUMENT', `${call} needs { grid }, since the kernel does not call tile.forEach.`);
  }
  const count = grid ?? context.attribute('MULTIPROCESSOR_COUNT') * build.blocksPerMultiprocessor;
  if (typeof count === 'number' && Number.isInteger(count) && count >= 1)
    return Math.ceil(count / build.clusterBlocks) * build.clusterBlocks;
  throw invalid(call, 'one count of at least 1 for "grid", since the kernel calls tile.forEach', grid);
}
