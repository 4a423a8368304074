// The memory behind a texture or a surface, as the driver wants it described.

import type { BufferDType as DType } from '@cu/base';
import { bytesPerElement, cannot, cudaError, invalid } from '@cu/base';
import { type DeviceAttribute, type DevicePointer, ResourceType } from '@cu/driver';
import type { ResourceDescription } from '@cu/driver/internal';
import type { DeviceBuffer } from '../buffer/buffer.ts';
import { type DenseArray, flatSpanOf, isDense, shapeOfDense } from '../buffer/dense.ts';
import type { PitchedBuffer } from '../buffer/pitched.ts';
import { checkChannels, formatCodeOf, type Shape, type TexelDType } from '../buffer/shape.ts';
import { boxOf } from '../buffer/shaped-memory.ts';
import type { Span } from '../memory/span.ts';
import { isHolder, shareOf } from '../ownership/holder.ts';
import type { CudaArray } from './cuda-array.ts';

/** What a texture can show. An `NDArray` of one axis of texels is as a `DeviceBuffer`, and one of two as a `PitchedBuffer`. */
export type TextureSource = CudaArray | PitchedBuffer | DeviceBuffer | DenseArray;

/** How a texture sees the bytes of a buffer. An array has its own type and channels. */
export interface TexelOptions {
  /** The type of a channel, if not the buffer's own: `int32`, say, to fetch each `float64` as two channels. */
  readonly dtype?: TexelDType;
  /** By default 1 for a `DeviceBuffer`, and its own for a `PitchedBuffer`. An `NDArray` has them as its last axis. */
  readonly channels?: 1 | 2 | 4;
}

/** A source, checked. */
export interface TextureResource {
  readonly memory: Span;
  readonly dtype: DType;
  readonly resource: ResourceDescription;
}

/** Describes an array, which must be whole. */
export function arrayResource(call: string, array: CudaArray): ResourceDescription {
  if (array.byteLength !== shareOf(array).entry.byteLength) {
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      `${call} needs a whole array, and was given a region of one.`,
      'Add the offset to the coordinates in the kernel, or copy the region to an array of its own.',
    );
  }
  return { resType: ResourceType.ARRAY, res: { array: { hArray: array.handle } } };
}

/** Describes any source. */
export function resourceOf(call: string, source: TextureSource, options: TexelOptions): TextureResource {
  if (isHolder<CudaArray>(source, 'CudaArray')) {
    const { dtype = source.dtype, channels = source.channels } = options;
    if (dtype !== source.dtype || channels !== source.channels) {
      throw cannot(call, 'change the type or the channels of an array');
    }
    return { memory: boxOf(source), dtype, resource: arrayResource(call, source) };
  }
  const { memory, pointer, channels, rowBytes, rows, ...own } = rowsOf(call, source, options);
  const { dtype = own.dtype } = options;
  const texels = { devPtr: pointer, format: formatCodeOf(call, dtype), numChannels: channels };
  const texelBytes = channels * bytesPerElement(dtype);
  if (rowBytes === 0 || rowBytes % texelBytes !== 0) {
    throw cannot(call, `make texels of ${texelBytes} bytes from a row of ${rowBytes}`);
  }
  checkAligned(call, memory, 'an address', pointer, 'TEXTURE_ALIGNMENT');
  if (!rows) {
    return {
      memory,
      dtype,
      resource: { resType: ResourceType.LINEAR, res: { linear: { ...texels, sizeInBytes: rowBytes } } },
    };
  }

  if (rows.depth > 1) {
    throw cannot(call, 'show pitched memory with a depth', 'Take one slice of it, or copy it to a CudaArray.');
  }
  checkAligned(call, memory, 'a pitch', rows.pitchBytes, 'TEXTURE_PITCH_ALIGNMENT');
  const pitch2D = { ...texels, width: rowBytes / texelBytes, height: rows.height, pitchInBytes: rows.pitchBytes };
  return { memory, dtype, resource: { resType: ResourceType.PITCH2D, res: { pitch2D } } };
}

/** Memory that has addresses. Without `rows` it is one row, which is fetched from by index. */
interface Rows {
  readonly memory: Span;
  readonly pointer: DevicePointer;
  readonly dtype: DType;
  readonly channels: 1 | 2 | 4;
  readonly rowBytes: number;
  readonly rows?: Pick<PitchedBuffer, 'height' | 'depth' | 'pitchBytes'>;
}

function rowsOf(call: string, source: unknown, options: TexelOptions): Rows {
  const isPitched = isHolder<PitchedBuffer>(source, 'PitchedBuffer');
  if (!isPitched && !isHolder<DeviceBuffer>(source, 'DeviceBuffer') && !isDense(source)) {
    throw invalid(call, 'a CudaArray, a PitchedBuffer, a DeviceBuffer or an NDArray', source);
  }
  const { channels = isPitched ? source.channels : 1 } = options;
  checkChannels(call, channels);
  const memory = isPitched ? boxOf(source) : flatSpanOf(source);
  const own = { memory, pointer: source.pointer, dtype: source.dtype as DType, channels };
  if (isPitched) return { ...own, rowBytes: boxOf(source).placement.size[0], rows: source };
  const { height, depth = 1 } = isDense(source) ? shapeOfDense(call, source, channels) : ({} as Partial<Shape>);
  if (height === undefined) return { ...own, rowBytes: memory.byteLength };
  const pitchBytes = memory.byteLength / (height * depth) || 0;
  return { ...own, rowBytes: pitchBytes, rows: { height, depth, pitchBytes } };
}

function checkAligned(
  call: string,
  memory: Span,
  what: string,
  value: number,
  attribute: keyof typeof DeviceAttribute,
): void {
  const alignment = memory.allocation.context.attribute(attribute);
  if (value % alignment === 0) return;
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} needs ${what} that is a multiple of ${alignment} bytes, and this view's is ${value % alignment} past one.`,
    'A whole buffer is aligned, and so is every row from PitchedBuffer.alloc(). CudaArray.from() takes any NDArray without gaps.',
  );
}
