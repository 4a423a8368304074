import { ArrayFormat } from '@cu/driver';
import type { Dim3 } from '../../executor/dim3.ts';
import type { ChannelFormat, Geometry, Sampler, Texels } from '../../executor/interface.ts';
import { refuse } from '../common/refusal.ts';
import type { Context } from '../contexts/context.ts';
import type { Allocation } from './allocation.ts';

const formats: Readonly<Record<number, ChannelFormat>> = {
  [ArrayFormat.UNSIGNED_INT8]: { kind: 'unsigned', byteCount: 1 },
  [ArrayFormat.UNSIGNED_INT16]: { kind: 'unsigned', byteCount: 2 },
  [ArrayFormat.UNSIGNED_INT32]: { kind: 'unsigned', byteCount: 4 },
  [ArrayFormat.SIGNED_INT8]: { kind: 'signed', byteCount: 1 },
  [ArrayFormat.SIGNED_INT16]: { kind: 'signed', byteCount: 2 },
  [ArrayFormat.SIGNED_INT32]: { kind: 'signed', byteCount: 4 },
  [ArrayFormat.HALF]: { kind: 'float', byteCount: 2 },
  [ArrayFormat.FLOAT]: { kind: 'float', byteCount: 4 },
};

/** What one texel is. */
type TexelType = Pick<TexelStore, 'format' | 'channels' | 'texelBytes'>;

/** The texel of a `CUarray_format` and a count of channels. */
export function texelTypeOf(formatCode = 0, channels = 0): TexelType {
  const format =
    formats[formatCode] ?? refuse('INVALID_VALUE', `The format ${formatCode} is unknown, or not simulated.`);
  if (![1, 2, 4].includes(channels)) refuse('INVALID_VALUE', `A texel has 1, 2 or 4 channels, not ${channels}.`);
  return { format, channels, texelBytes: format.byteCount * channels };
}

/** Refuses a size that is empty, or beyond `limits`. */
export function checkSize(size: Dim3, limits: Dim3): void {
  if (size.every((length, axis) => length >= 1 && length <= (limits[axis] as number))) return;
  refuse('INVALID_VALUE', `The size is ${size.join(' x ')}, and must be from 1 x 1 x 1 to ${limits.join(' x ')}.`);
}

/** Where texels are, and how they are arranged. */
type TexelLayout = Pick<TexelStore, 'geometry' | 'size' | 'address' | 'pitch'>;

/** The texels of a `CUarray`, or those that a texture sees in linear memory. Both are plain rows in an allocation. */
export class TexelStore implements Texels {
  readonly geometry: Geometry;
  readonly size: Dim3;
  readonly address: number;
  readonly pitch: number;
  readonly format: ChannelFormat;
  readonly channels: number;
  readonly texelBytes: number;
  #view: DataView | undefined;

  constructor(
    readonly allocation: Allocation,
    type: TexelType,
    layout: TexelLayout,
  ) {
    ({ format: this.format, channels: this.channels, texelBytes: this.texelBytes } = type);
    ({ geometry: this.geometry, size: this.size, address: this.address, pitch: this.pitch } = layout);
  }

  get view(): DataView {
    if (this.#view) return this.#view;
    const { buffer, byteOffset, length } = this.allocation.bytesAt(this.address, this.allocation.end - this.address);
    this.#view = new DataView(buffer, byteOffset, length);
    return this.#view;
  }
}

/** A `CUtexObject` or a `CUsurfObject`. */
export interface TexelView {
  readonly handle: number;
  readonly context: Context;
  readonly texels: TexelStore;
  readonly sampler: Sampler;
}
