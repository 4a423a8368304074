import type { BufferDType as DType } from '@cu/base';
import { checkFlag, checkOptions, cudaError, formatBytes, hasCode, invalid } from '@cu/base';
import { ArrayFlag, type ArrayHandle, type Backend } from '@cu/driver';
import type { ArrayDescription } from '@cu/driver/internal';
import { type DenseArray, flatSpanOf, isDense, shapeOfDense } from '../buffer/dense.ts';
import { initialised } from '../buffer/device-memory.ts';
import { boxSizeOf, describeShape, formatCodeOf, type Shape, type TexelDType } from '../buffer/shape.ts';
import { checkHostFits, ShapedMemory, type Texel, uploaded } from '../buffer/shaped-memory.ts';
import type { ContextState } from '../context/context-state.ts';
import { redeem } from '../context/redeem.ts';
import { Allocation } from '../memory/allocation.ts';
import { defineMemoryKind } from '../memory/kinds.ts';
import { allocateWith } from '../memory/pool.ts';
import { type Origin, shareOf } from '../ownership/holder.ts';
import type { Token } from '../ownership/token.ts';
import { type ContextOptions, current, type StreamOptions } from '../stream/current.ts';
import { Box, type Placement } from '../transfer/box.ts';
import { type DTypeOfHost, type Host, hostArrayOf } from '../transfer/host-array.ts';

/** The shape of an array. It is 1D without a `height`, 2D with one, and 3D with a `depth` too. */
export interface ArrayShape extends Shape {
  /** Makes `depth` count separate 1D or 2D layers, between which nothing is filtered. */
  readonly layered?: boolean;
  /** Makes `depth` count the square faces of a cube: 6, or with `layered` a multiple of 6. */
  readonly cubemap?: boolean;
}

const arrayKind = defineMemoryKind({
  name: 'array',
  memory: 'array',
  isDestroyedWhenIdle: true,
  destroy: 'cuArrayDestroy',
});

const kindKeys = ['layered', 'cubemap'] as const;

/** A holder's share of an array. Its `pointer` is the handle. */
class ArrayShare extends Allocation {
  override describe(): string {
    return `The array of ${formatBytes(this.entry.byteLength)}`;
  }
}

/**
 * Device memory in the texture unit's own layout. Kernels reach it through a `Texture` or a `Surface`.
 *
 * It holds 8-, 16- or 32-bit integers, `float16` or `float32`. For `float16`, call `alloc` and then `write`.
 * `CudaArray.from(x)` copies a contiguous `NDArray`, whose axes are `[depth, height, width]` or the last of those. For
 * channels or layers, also give a shape.
 *
 * | an array's shape | kind | fetched by |
 * |---|---|---|
 * | `{ width }` | 1D | `tex1D` |
 * | `{ width, height }` | 2D | `tex2D` |
 * | `{ width, height, depth }` | 3D | `tex3D` |
 * | `{ width, depth, layered: true }`, also with `height` | `depth` layers | `tex1DLayered`, `tex2DLayered` |
 * | `{ width, height, depth: 6, cubemap: true }`, also `layered` | square faces | `texCubemap`, `texCubemapLayered` |
 *
 * The driver waits for running kernels before it destroys one. So disposed arrays, textures and surfaces are destroyed
 * when their context is next found idle. Making one blocks for the context if more than 256 of them, or 256 MiB, have
 * piled up. While a disposed one waits, so do `context.trim()` and an allocation that finds the device full.
 */
export class CudaArray<D extends DType = DType> extends ShapedMemory<D> {
  /** @internal */
  static override readonly factories = 'CudaArray.alloc(shape, dtype) or CudaArray.from(typedArray, shape)';

  /** Not for users: see `alloc` and `from`. */
  constructor(box: Box, texel: Texel<D>, origin: Origin) {
    super('CudaArray', box, texel, origin);
  }

  /** Allocates texels whose values are arbitrary. */
  static alloc<D extends TexelDType>(shape: ArrayShape, dtype: D, options?: ContextOptions): CudaArray<D> {
    const call = 'CudaArray.alloc';
    checkOptions(call, options, ['context']);
    return create(call, shape, dtype, current.chooseContext(call, options));
  }

  /** Allocates a copy of packed host memory, which is read as `DeviceBuffer.from` reads it. */
  static from<H extends Host<TexelDType>>(
    host: H,
    shape: ArrayShape,
    options?: ContextOptions & StreamOptions,
  ): CudaArray<DTypeOfHost<H>>;
  /** Allocates a copy of a contiguous `NDArray`, in its context. By default its axes are [depth, height, width], or the last of those. */
  static from<D extends TexelDType>(source: DenseArray<D>, shape?: ArrayShape, options?: StreamOptions): CudaArray<D>;
  static from(host: Host<DType> | DenseArray, given?: ArrayShape, options?: ContextOptions & StreamOptions): CudaArray {
    const call = 'CudaArray.from';
    if (isDense(host)) return copyOfDense(call, host, given ?? shapeOfDense(call, host), options);
    const shape = given as ArrayShape;
    checkOptions(call, options, ['context', 'stream']);
    const { array, dtype } = hostArrayOf(call, host);
    checkHostFits(call, array, boxSizeOf(call, shape, dtype, kindKeys));
    const stream = current.chooseStream(call, options);
    return uploaded(create(call, shape, dtype, stream.context), array, stream);
  }

  /** Becomes one more holder of the array of a token from `share()` or `transfer()`, and of its context. */
  static adopt<D extends DType>(token: Token<CudaArray<D>>): CudaArray<D> {
    const { entry, context, details } = redeem<[Placement, Texel<D>]>('CudaArray', token);
    return new CudaArray(new Box(new ArrayShare(entry, context), details[0]), details[1], 'adopted');
  }

  /** The `CUarray`, for native libraries. That of a region is the whole array's. */
  get handle(): ArrayHandle {
    return shareOf(this).pointer as ArrayHandle;
  }
}

function copyOfDense(call: string, source: DenseArray, shape: ArrayShape, options?: StreamOptions): CudaArray {
  checkOptions(call, options, ['stream']);
  const array = create(call, shape, source.dtype as DType, flatSpanOf(source).allocation.context);
  return initialised(array, () => array.copyFrom(source as DenseArray<DType>, options));
}

function flagsOf(call: string, shape: ArrayShape): number {
  for (const key of kindKeys) {
    checkFlag(call, key, shape[key] ?? false);
  }
  const { width, height, depth, layered, cubemap } = shape;
  if (cubemap && (width !== height || (layered ? (depth ?? 1) % 6 !== 0 : depth !== 6))) {
    throw invalid(call, `square faces and a depth of ${layered ? 'a multiple of ' : ''}6 for a cube map`, shape);
  }
  if (layered && depth === undefined) throw invalid(call, 'a "depth", which counts the layers', shape);
  if (!layered && depth !== undefined && height === undefined) throw invalid(call, 'a "height" for a 3D array', shape);
  return (layered ? ArrayFlag.LAYERED : 0) | (cubemap ? ArrayFlag.CUBEMAP : 0);
}

/** Every array takes surfaces, unless it is too large for that. */
function createInDriver(cu: Backend, description: ArrayDescription & { Flags: number }): ArrayHandle {
  try {
    return cu.cuArray3DCreate({ ...description, Flags: description.Flags | ArrayFlag.SURFACE_LDST });
  } catch (error) {
    if (!hasCode(error, 'CUDA_ERROR_INVALID_VALUE')) throw error;
    return cu.cuArray3DCreate(description);
  }
}

function create<D extends DType>(call: string, shape: ArrayShape, dtype: D, context: ContextState): CudaArray<D> {
  const Format = formatCodeOf(call, dtype);
  const size = boxSizeOf(call, shape, dtype, kindKeys);
  const { width: Width, height: Height, depth: Depth, channels = 1 } = shape;
  const description = { Width, Height, Depth, Format, NumChannels: channels, Flags: flagsOf(call, shape) };
  const byteLength = size[0] * size[1] * size[2];

  context.deferred.releaseBeforeGrowth();
  try {
    const entry = context.withinSlow((cu) =>
      allocateWith(context, arrayKind, byteLength, () => createInDriver(cu, description)),
    );
    const { allocation, placement } = Box.whole(new ArrayShare(entry, context), 0, size);
    const box = new Box(allocation, { ...placement, is1D: Height === undefined && Depth === undefined });
    return new CudaArray(box, { dtype, channels }, 'made');
  } catch (error) {
    if (!hasCode(error, 'CUDA_ERROR_INVALID_VALUE')) throw error;
    throw cudaError(
      error.code,
      `${call} cannot make an array of ${describeShape(shape)} in ${context.describe()}.`,
      "That is beyond the device's limits for its kind. A texture over a DeviceBuffer can be far longer.",
    );
  }
}
