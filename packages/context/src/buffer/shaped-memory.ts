import type { BufferDType as DType } from '@cu/base';
import { bytesPerElement, cannot, checkOptions, cudaError, encodeElement, type HostArray, invalid } from '@cu/base';
import { holdKey, isHolder, type Origin, shareOf } from '../ownership/holder.ts';
import { current, type StreamOptions } from '../stream/current.ts';
import type { StreamState } from '../stream/stream-state.ts';
import { Box, type Triple } from '../transfer/box.ts';
import { copyBox, fillBox } from '../transfer/box-copy.ts';
import { overlapping } from '../transfer/device-copy.ts';
import { Upload } from '../transfer/upload.ts';
import type { DeviceBuffer } from './buffer.ts';
import { type DenseArray, flatSpanOf, isDense } from './dense.ts';
import { DeviceMemory, initialised } from './device-memory.ts';
import { boundsOf, describeShape, type Region } from './shape.ts';

/** The key of the `Box` of a `PitchedBuffer` or a `CudaArray`. */
const boxKey: unique symbol = Symbol.for('cu.box');

/** What a texel is. */
export interface Texel<D extends DType> {
  readonly dtype: D;
  readonly channels: 1 | 2 | 4;
}

/**
 * What `PitchedBuffer` and `CudaArray` have in common. On the host their elements are packed: channel by channel, then
 * along a row, then row by row and slice by slice. Their work is ordered as a `DeviceBuffer`'s is.
 */
export abstract class ShapedMemory<D extends DType = DType> extends DeviceMemory<D> {
  readonly width: number;
  readonly height: number;
  readonly depth: number;
  readonly channels: 1 | 2 | 4;
  readonly dtype: D;
  /** The number of elements, over all channels and without padding. */
  readonly length: number;
  readonly byteLength: number;
  readonly [boxKey]: Box;

  protected constructor(type: string, box: Box, texel: Texel<D>, origin: Origin) {
    super(type, box?.allocation, origin);
    const [rowBytes, height, depth] = box.placement.size;
    this.width = rowBytes / bytesPerElement(texel.dtype) / texel.channels;
    this.height = height;
    this.depth = depth;
    this.channels = texel.channels;
    this.dtype = texel.dtype;
    this.length = box.byteLength / bytesPerElement(texel.dtype);
    this.byteLength = box.byteLength;
    this[boxKey] = box;
  }

  /** A view of a part, to copy, fill, read or write. It needs no `dispose()`, and ends when the whole is disposed. */
  region(region: Region): this {
    const [[x, y, z], [width, height, depth]] = boundsOf(this.callName('region'), region, this);
    const texelBytes = this.channels * bytesPerElement(this.dtype);
    const part = boxOf(this).part([x * texelBytes, y, z], [width * texelBytes, height, depth]);
    const View = this.constructor as new (box: Box, texel: Texel<D>, origin: Origin) => this;
    return new View(part, this, this[holdKey].parent ?? this);
  }

  /** Sets every element of every channel, in stream order. */
  fill(value: D extends `${string}float${string}` ? number : number | bigint, options?: StreamOptions): this {
    const call = this.callName('fill');
    const stream = this.chooseStream(call, options, ['stream']);
    fillBox(boxOf(this), encodeElement(call, this.dtype, value), stream);
    return this;
  }

  /**
   * Copies the elements, in stream order, to memory of the same type and shape, or to a `DeviceBuffer` or a contiguous
   * `NDArray` that takes them packed. That may be on another device, and is returned.
   */
  copyTo<Target extends ShapedMemory<D> | DeviceBuffer<D> | DenseArray<D>>(
    target: Target,
    options?: StreamOptions,
  ): Target {
    const call = this.callName('copyTo');
    copy(call, this.#counterpart(call, target), boxOf(this), options);
    return target;
  }

  /** As `copyTo`, the other way. */
  copyFrom(source: ShapedMemory<D> | DeviceBuffer<D> | DenseArray<D>, options?: StreamOptions): this {
    const call = this.callName('copyFrom');
    copy(call, boxOf(this), this.#counterpart(call, source), options);
    return this;
  }

  /** @internal */
  protected override callName(method: string): string {
    return `${this[boxKey].isArray ? 'array' : 'pitched'}.${method}`;
  }

  /** @internal */
  protected override span(): Box {
    return boxOf(this);
  }

  /** @internal */
  protected override tokenDetails(): unknown {
    return [this[boxKey].placement, { dtype: this.dtype, channels: this.channels }];
  }

  /** The other end of a copy. */
  #counterpart(call: string, other: unknown): Box {
    const mismatch = (theirs: string): Error =>
      cannot(
        call,
        `copy between ${describeMemory(this)} and ${theirs}`,
        'Types and sizes must be equal. For a part of either side, use region() or subarray().',
      );
    if (isHolder<DeviceBuffer>(other, 'DeviceBuffer') || isDense(other)) {
      const length = isDense(other) ? other.size : other.length;
      if (other.dtype !== this.dtype || length !== this.length) throw mismatch(`${length} ${other.dtype} elements`);
      const { allocation, start } = flatSpanOf(other);
      return Box.whole(allocation, start, this[boxKey].placement.size);
    }
    if (!isShaped(other)) throw invalid(call, 'a PitchedBuffer, a CudaArray, a DeviceBuffer or an NDArray', other);
    if (describeMemory(other) !== describeMemory(this)) throw mismatch(describeMemory(other));
    return boxOf(other);
  }
}

/** Whether `value` is a `PitchedBuffer` or a `CudaArray`, from any copy of the package. */
export function isShaped(value: unknown): value is ShapedMemory {
  return isHolder(value, 'PitchedBuffer') || isHolder(value, 'CudaArray');
}

/** The box of memory that is about to be used. */
export function boxOf(memory: ShapedMemory): Box {
  shareOf(memory);
  return memory[boxKey];
}

/** Gives new memory the contents of `host`, or disposes of it. */
export function uploaded<M extends ShapedMemory>(memory: M, host: HostArray, stream: StreamState): M {
  return initialised(memory, () => new Upload(boxOf(memory), host, stream).flush());
}

/** Throws unless `length` elements are just what a box of these bytes holds. */
export function checkHostFits(call: string, { length, BYTES_PER_ELEMENT }: HostArray, [x, y, z]: Triple): void {
  const needed = (x * y * z) / BYTES_PER_ELEMENT;
  if (length === needed) return;
  throw cudaError('CU_INVALID_ARGUMENT', `${call} needs ${needed} elements for this shape, and was given ${length}.`);
}

function describeMemory(memory: ShapedMemory): string {
  return `${describeShape(memory)} (${memory.dtype})`;
}

function copy(call: string, to: Box, from: Box, options: StreamOptions | undefined): void {
  checkOptions(call, options, ['stream']);
  const stream = current.streamForCopy(call, to.allocation, from.allocation, options?.stream);
  if (to.overlaps(from)) throw overlapping(call);
  copyBox(to, from, stream);
}
