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
 *
 * A parameter with `[]` for each of up to 5 axes is an array. Its argument is an `NDArray` with any strides, a
 * `DeviceBuffer` as a vector, or `{ buffer, shape, strides }`. Other parameters are those of `kernel`.
 *
 * A block's loads see its earlier stores, also through another argument with the same memory. Such loads cannot run
 * ahead, so they are slower. Two arguments count as the same memory if their ranges of addresses meet.
 *
 * A kernel without `tile.forEach` is launched with `{ grid }`, and finds its tiles from `blockIdx`.
 *
 * **What the library chooses**
 *
 * The first launch for each architecture and kind of layout compiles the kernel. `kernel.ptxFor('sm_90')` gives the PTX
 * for aligned rows. An array is aligned if its rows, or its columns, are contiguous and start at multiples of 16 bytes.
 *
 * | architecture | products on tensor cores | loads | stores |
 * |---|---|---|---|
 * | sm_70 | None | The computing warps load, and wait | From registers |
 * | sm_75 | `mma`, for `float16` | The same | From registers |
 * | sm_80 to sm_89 | `mma`, also for `bfloat16`, `float64`, 8-bit integers and tf32 | Extra warps load ahead with `cp.async` | From registers |
 * | sm_90 | `wgmma`, for 16-bit floats and 8-bit integers if tiles have a multiple of 64 rows and the sums fit in registers; else `mma` | An extra warp loads ahead with the copy engine (TMA) | By the copy engine |
 * | sm_100 and later | `mma` | As on sm_90 | By the copy engine |
 *
 * Other products use plain arithmetic. Threads copy what the copy engine cannot: an array that is not aligned, and a
 * tile that `truncate` cuts through. The engine stores only aligned rows of a multiple of 16 bytes, in arrays that the
 * kernel stores to in one place and never reads. compute-sanitizer's `initcheck` does not see the engine's stores, and
 * reports later reads of them.
 *
 * **Limits**
 *
 * A *function of elements* is one that is given to `map`, `tile.map` or `tile.from`. These are `CU_INVALID_TRACE`:
 *
 * - `threadIdx`, barriers, shuffles, atomics or stores through pointers outside a function of elements, and `shared`
 *   anywhere.
 * - A function of elements that makes a tile, sets a variable from outside it, or leaves a loop outside it.
 * - A write to memory in the function of `reduce`, or in that of a tile with a side of 1. Several threads make each
 *   such call, so only a store with an `order`, as of a flag, is allowed.
 * - `at` on an array that the kernel stores to, outside a function of elements.
 * - `tile.forEach` in a loop or a branch, or left by `exit` or `breakLoop`. `continueLoop` skips one tile.
 * - Tiles that need more shared memory than the device has. `target().maxSharedBytes` can choose their sizes.
 *
 * These are not checked:
 *
 * - Nothing orders two blocks, even between one `tile.forEach` and the next. Use two launches.
 * - Accesses through pointers are not ordered with those of other elements, or with an array's loads and stores.
 * - One `tile.forEach` has at most 2^31 tiles.
 * - Tiles that do not fit in registers spill, which is slow.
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
    const arch = context.architecture;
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
