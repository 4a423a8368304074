// The memory behind a texture or a surface, as the driver wants it described.

import type { BufferDType as DType } from '@cu/base';
import { bytesPerElement, cudaError, invalid } from '@cu/base';
import { type DeviceAttribute, ResourceType } from '@cu/driver';
import type { ResourceDescription } from '@cu/driver/internal';
import type { DeviceBuffer } from '../buffer/buffer.ts';
import type { PitchedBuffer } from '../buffer/pitched.ts';
import { checkChannels, formatCodeOf, type TexelDType } from '../buffer/shape.ts';
import { boxOf } from '../buffer/shaped-memory.ts';
import { type Span, spanKey } from '../memory/span.ts';
import { isHolder, shareOf } from '../ownership/holder.ts';
import type { CudaArray } from './cuda-array.ts';

/** What a texture can show. */
export type TextureSource = CudaArray | PitchedBuffer | DeviceBuffer;

/** How a texture sees the bytes of a buffer. An array has its own type and channels. */
export interface TexelOptions {
  /** The type of a channel, if not the buffer's own: `int32`, say, to fetch each `float64` as two channels. */
  readonly dtype?: TexelDType;
  /** By default 1 for a `DeviceBuffer`, and its own for a `PitchedBuffer`. */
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
      throw cudaError('CU_INVALID_ARGUMENT', `${call} cannot change the type or the channels of an array.`);
    }
    return { memory: boxOf(source), dtype, resource: arrayResource(call, source) };
  }
  const isPitched = isHolder<PitchedBuffer>(source, 'PitchedBuffer');
  if (!isPitched && !isHolder<DeviceBuffer>(source, 'DeviceBuffer')) {
    throw invalid(call, 'a CudaArray, a PitchedBuffer or a DeviceBuffer', source);
  }

  const { dtype = source.dtype, channels = isPitched ? source.channels : 1 } = options;
  checkChannels(call, channels);
  const texels = { devPtr: source.pointer, format: formatCodeOf(call, dtype), numChannels: channels };
  const memory = source[spanKey];
  const texelBytes = channels * bytesPerElement(dtype);
  const rowBytes = isPitched ? boxOf(source).placement.size[0] : source.byteLength;
  if (rowBytes === 0 || rowBytes % texelBytes !== 0) {
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      `${call} cannot make texels of ${texelBytes} bytes from a row of ${rowBytes}.`,
    );
  }
  checkAligned(call, memory, 'an address', memory.pointer, 'TEXTURE_ALIGNMENT');
  if (!isPitched) {
    return {
      memory,
      dtype,
      resource: { resType: ResourceType.LINEAR, res: { linear: { ...texels, sizeInBytes: rowBytes } } },
    };
  }

  if (source.depth > 1) {
    throw cudaError(
      'CU_INVALID_ARGUMENT',
      `${call} cannot show pitched memory with a depth.`,
      'Take one slice with region(), or copy it to a CudaArray.',
    );
  }
  checkAligned(call, memory, 'a pitch', source.pitchBytes, 'TEXTURE_PITCH_ALIGNMENT');
  const pitch2D = { ...texels, width: rowBytes / texelBytes, height: source.height, pitchInBytes: source.pitchBytes };
  return { memory, dtype, resource: { resType: ResourceType.PITCH2D, res: { pitch2D } } };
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
    'A whole buffer is aligned, and so is every row from PitchedBuffer.alloc().',
  );
}
