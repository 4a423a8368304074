// Shapes and types of texel, as users give them.

import type { BufferDType as DType } from '@cu/base';
import { bytesPerElement, cannot, checkWholeNumber, invalid, requireOptions } from '@cu/base';
import { ArrayFormat } from '@cu/driver';
import type { Triple } from '../transfer/box.ts';

/**
 * A size in texels. A texel is `channels` elements that lie side by side, as those of a `float4` do.
 *
 * On the host, elements are packed: channel by channel, then along a row, then row by row and slice by slice.
 */
export interface Shape {
  readonly width: number;
  readonly height?: number;
  readonly depth?: number;
  /** 1 by default. */
  readonly channels?: 1 | 2 | 4;
}

/** A part of a shape, in texels. By default it starts at 0 and goes on to the end, on each axis. */
export interface Region {
  readonly x?: number;
  readonly y?: number;
  readonly z?: number;
  readonly width?: number;
  readonly height?: number;
  readonly depth?: number;
}

const formatCodes = {
  int8: ArrayFormat.SIGNED_INT8,
  uint8: ArrayFormat.UNSIGNED_INT8,
  int16: ArrayFormat.SIGNED_INT16,
  uint16: ArrayFormat.UNSIGNED_INT16,
  int32: ArrayFormat.SIGNED_INT32,
  uint32: ArrayFormat.UNSIGNED_INT32,
  float16: ArrayFormat.HALF,
  float32: ArrayFormat.FLOAT,
};

/** The element types that arrays and textures can have. */
export type TexelDType = keyof typeof formatCodes;

/** The `CUarray_format` of an element type, after checking it. */
export function formatCodeOf(call: string, dtype: unknown): number {
  if (typeof dtype === 'string' && Object.hasOwn(formatCodes, dtype)) return formatCodes[dtype as TexelDType];
  const remedy =
    typeof dtype === 'string' &&
    dtype.endsWith('64') &&
    'The texture unit has no 64-bit types: use two int32 channels, and join them in the kernel.';
  throw invalid(call, `a type of texel (${Object.keys(formatCodes).join(', ')})`, dtype, remedy);
}

/** Throws unless a texel can have this many channels. */
export function checkChannels(call: string, channels: unknown): void {
  if (channels === 1 || channels === 2 || channels === 4) return;
  throw invalid(call, '1, 2 or 4 for "channels"', channels, channels === 3 && 'Pad each texel to 4.');
}

/** The size of a box that holds a shape, after checking it. `moreKeys` are the caller's to check. */
export function boxSizeOf(call: string, shape: Shape, dtype: DType, moreKeys: readonly string[] = []): Triple {
  requireOptions(call, shape, ['width', 'height', 'depth', 'channels', ...moreKeys]);
  const { width, height = 1, depth = 1, channels = 1 } = shape;
  for (const [key, length] of Object.entries({ width, height, depth })) checkWholeNumber(call, key, length, 1);
  checkChannels(call, channels);
  const rowBytes = width * channels * bytesPerElement(dtype);
  if (Number.isSafeInteger(rowBytes * height * depth)) return [rowBytes, height, depth];
  throw cannot(call, `count the bytes of ${describeShape(shape)}`);
}

/** The origin and the size of a region of a shape, in texels, after checking it. */
export function boundsOf(call: string, region: Region, whole: Required<Shape>): [origin: Triple, size: Triple] {
  requireOptions(call, region, ['x', 'y', 'z', 'width', 'height', 'depth']);
  const along = (axis: 'x' | 'y' | 'z', extent: 'width' | 'height' | 'depth'): [number, number] => {
    const { [axis]: first = 0, [extent]: length = whole[extent] - first } = region;
    checkWholeNumber(call, axis, first, 0, whole[extent] - 1);
    checkWholeNumber(call, extent, length, 1, whole[extent] - first);
    return [first, length];
  };
  const [[x, width], [y, height], [z, depth]] = [along('x', 'width'), along('y', 'height'), along('z', 'depth')];
  return [
    [x, y, z],
    [width, height, depth],
  ];
}

/** A shape for messages: "4 x 3 x 1 texels of 2 channels". */
export function describeShape({ width, height = 1, depth = 1, channels = 1 }: Shape): string {
  return `${width} x ${height} x ${depth} texels${channels > 1 ? ` of ${channels} channels` : ''}`;
}
