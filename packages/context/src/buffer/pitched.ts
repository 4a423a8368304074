import type { BufferDType as DType } from '@cu/base';
import { bytesPerElement, checkBufferDType, checkOptions, cudaError, invalid } from '@cu/base';
import type { DevicePointer } from '@cu/driver';
import { redeem } from '../context/redeem.ts';
import { Allocation } from '../memory/allocation.ts';
import { type Span, spanKey } from '../memory/span.ts';
import { holdKey, type Origin, shareOfArgument } from '../ownership/holder.ts';
import type { Token } from '../ownership/token.ts';
import { type ContextOptions, current, type StreamOptions } from '../stream/current.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { Box, type Placement, type Triple } from '../transfer/box.ts';
import { type DTypeOfHost, type Host, hostArrayOf } from '../transfer/host-array.ts';
import type { DeviceBuffer } from './buffer.ts';
import { boxSizeOf, describeShape, type Shape } from './shape.ts';
import { boxOf, checkHostFits, ShapedMemory, type Texel, uploaded } from './shaped-memory.ts';

/**
 * Device memory in rows that are `pitchBytes` apart. A kernel is given the address of its first element, so pass the
 * pitch beside it.
 *
 * Rows start on multiples of 512 bytes. The host's side of a copy is always packed. For host rows with a pitch,
 * `@cu/driver` has `cuMemcpy2D` and `cuMemcpy3D`, which check the rows against the typed array.
 */
export class PitchedBuffer<D extends DType = DType> extends ShapedMemory<D> {
  /** @internal */
  static override readonly factories = 'PitchedBuffer.alloc(shape, dtype) or PitchedBuffer.from(typedArray, shape)';

  /** From the start of one row to the start of the next. */
  readonly pitchBytes: number;
  /** From the start of one slice to the start of the next. */
  readonly slicePitchBytes: number;
  readonly [spanKey]: Span;

  /** Not for users: see `alloc`, `from` and `view`. */
  constructor(box: Box, texel: Texel<D>, origin: Origin) {
    super('PitchedBuffer', box, texel, origin);
    this.pitchBytes = box.placement.pitch;
    this.slicePitchBytes = box.placement.pitch * box.placement.sliceRows;
    this[spanKey] = box;
  }

  /** Allocates rows of arbitrary values, each padded so that it starts where the device reads fastest. */
  static alloc<D extends DType>(shape: Shape, dtype: D, options?: ContextOptions & StreamOptions): PitchedBuffer<D> {
    const call = 'PitchedBuffer.alloc';
    checkOptions(call, options, ['context', 'stream']);
    checkBufferDType(call, dtype);
    return create(
      boxSizeOf(call, shape, dtype),
      { dtype, channels: shape.channels ?? 1 },
      current.chooseStream(call, options),
      { isBlank: true },
    );
  }

  /** Allocates a copy of packed host memory, which is read as `DeviceBuffer.from` reads it. */
  static from<H extends Host<DType>>(
    host: H,
    shape: Shape,
    options?: ContextOptions & StreamOptions,
  ): PitchedBuffer<DTypeOfHost<H>>;
  static from(host: Host<DType>, shape: Shape, options?: ContextOptions & StreamOptions): PitchedBuffer {
    const call = 'PitchedBuffer.from';
    checkOptions(call, options, ['context', 'stream']);
    const { array, dtype } = hostArrayOf(call, host);
    const size = boxSizeOf(call, shape, dtype);
    checkHostFits(call, array, size);
    const stream = current.chooseStream(call, options);
    return uploaded(create(size, { dtype, channels: shape.channels ?? 1 }, stream, { isBlank: false }), array, stream);
  }

  /**
   * Sees the start of a buffer as rows, which by default have no gaps. The view needs no `dispose()`, and ends when the
   * buffer is disposed.
   */
  static view<D extends DType>(
    buffer: DeviceBuffer<D>,
    shape: Shape & { readonly pitchBytes?: number },
  ): PitchedBuffer<D> {
    const call = 'PitchedBuffer.view';
    const allocation = shareOfArgument(call, buffer, 'DeviceBuffer');
    const { dtype } = buffer;
    const size = boxSizeOf(call, shape, dtype, ['pitchBytes']);
    const { pitchBytes = size[0], channels = 1 } = shape;
    if (!Number.isSafeInteger(pitchBytes) || pitchBytes < size[0] || pitchBytes % bytesPerElement(dtype) !== 0) {
      throw invalid(call, `whole elements, and at least a row's ${size[0]} bytes, for "pitchBytes"`, pitchBytes);
    }
    const box = Box.whole(allocation, buffer[spanKey].start, size, pitchBytes);
    if (box.end > buffer[spanKey].end) {
      throw cudaError(
        'CU_INVALID_ARGUMENT',
        `${call} needs ${box.end - box.start} bytes for ${describeShape(shape)}, and the buffer has ${buffer.byteLength}.`,
      );
    }
    return new PitchedBuffer(box, { dtype, channels }, buffer[holdKey].parent ?? buffer);
  }

  /** Becomes one more holder of the memory of a token from `share()` or `transfer()`, and of its context. */
  static adopt<D extends DType>(token: Token<PitchedBuffer<D>>): PitchedBuffer<D> {
    const { entry, context, details } = redeem<[Placement, Texel<D>]>('PitchedBuffer', token);
    return new PitchedBuffer(new Box(new Allocation(entry, context), details[0]), details[1], 'adopted');
  }

  /** The device address of its first element, for native libraries. It does not keep the memory alive. */
  get pointer(): DevicePointer {
    return boxOf(this).pointer;
  }
}

/** The pitch is that of `cuMemAllocPitch`, and the memory is the pool's, so that freeing it waits for nothing. */
function create<D extends DType>(
  size: Triple,
  texel: Texel<D>,
  stream: StreamState,
  { isBlank }: { isBlank: boolean },
): PitchedBuffer<D> {
  const alignment = stream.context.attribute('TEXTURE_ALIGNMENT');
  const pitch = Math.ceil(size[0] / alignment) * alignment;
  const allocation = Allocation.create(stream, pitch * size[1] * size[2], isBlank);
  return new PitchedBuffer(Box.whole(allocation, 0, size, pitch), texel, 'made');
}
