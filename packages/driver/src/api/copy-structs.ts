// The structs of 2D and 3D copies, which are the only ones that point at host memory.

import { MemoryType } from './constants.ts';
import type { ArrayHandle, ContextHandle, DevicePointer } from './handles.ts';
import { layout } from './layout.ts';

/** A `CUDA_MEMCPY2D`. What is left out is zero. */
export interface Copy2D {
  readonly srcXInBytes?: number;
  readonly srcY?: number;
  readonly srcMemoryType: number;
  readonly srcHost?: ArrayBufferView;
  readonly srcDevice?: DevicePointer;
  readonly srcArray?: ArrayHandle;
  readonly srcPitch?: number;
  readonly dstXInBytes?: number;
  readonly dstY?: number;
  readonly dstMemoryType: number;
  readonly dstHost?: ArrayBufferView;
  readonly dstDevice?: DevicePointer;
  readonly dstArray?: ArrayHandle;
  readonly dstPitch?: number;
  readonly WidthInBytes: number;
  readonly Height: number;
}

/** A `CUDA_MEMCPY3D`. What is left out is zero. */
export interface Copy3D extends Copy2D {
  readonly srcZ?: number;
  readonly srcHeight?: number;
  readonly dstZ?: number;
  readonly dstHeight?: number;
  readonly Depth: number;
}

/** A `CUDA_MEMCPY3D_PEER`. */
export interface PeerCopy3D extends Copy3D {
  readonly srcContext: ContextHandle;
  readonly dstContext: ContextHandle;
}

function overrunOf(copy: Copy3D, end: 'src' | 'dst'): string | undefined {
  const type = copy[`${end}MemoryType`];
  // With CU_MEMORYTYPE_UNIFIED the driver takes an address that it does not know for host memory.
  if (type === MemoryType.UNIFIED) return `${end}MemoryType is UNIFIED, whose bounds cannot be checked`;
  if (type !== MemoryType.HOST) return undefined;
  const host = copy[`${end}Host`];
  if (!host) return `${end}MemoryType is HOST, and there is no ${end}Host`;

  const { WidthInBytes = 0, Height = 0, Depth = 0 } = copy;
  if (WidthInBytes * Height * Depth === 0) return undefined;
  const rowEnd = (copy[`${end}XInBytes`] ?? 0) + WidthInBytes;
  const sliceEnd = (copy[`${end}Y`] ?? 0) + Height;
  // The driver may put these in place of a pitch or a height that is smaller.
  const pitch = Math.max(copy[`${end}Pitch`] ?? 0, rowEnd);
  const height = Math.max(copy[`${end}Height`] ?? 0, sliceEnd);
  const extent = (((copy[`${end}Z`] ?? 0) + Depth - 1) * height + sliceEnd - 1) * pitch + rowEnd;
  if (extent <= host.byteLength) return undefined;
  return `the copy needs ${extent} bytes of ${end}Host, which has ${host.byteLength}`;
}

const overrun = (copy: Copy3D): string | undefined => overrunOf(copy, 'src') ?? overrunOf(copy, 'dst');

const fields3D = {
  srcXInBytes: [0, 'uint64'],
  srcY: [8, 'uint64'],
  srcZ: [16, 'uint64'],
  srcMemoryType: [32, 'int'],
  srcHost: [40, 'host-source'],
  srcDevice: [48, 'uint64'],
  srcArray: [56, 'handle'],
  srcPitch: [72, 'uint64'],
  srcHeight: [80, 'uint64'],
  dstXInBytes: [88, 'uint64'],
  dstY: [96, 'uint64'],
  dstZ: [104, 'uint64'],
  dstMemoryType: [120, 'int'],
  dstHost: [128, 'host-destination'],
  dstDevice: [136, 'uint64'],
  dstArray: [144, 'handle'],
  dstPitch: [160, 'uint64'],
  dstHeight: [168, 'uint64'],
  WidthInBytes: [176, 'uint64'],
  Height: [184, 'uint64'],
  Depth: [192, 'uint64'],
} as const;

/** Their layouts, by their C names. */
export const copyStructs = {
  CUDA_MEMCPY2D: layout(
    128,
    {
      srcXInBytes: [0, 'uint64'],
      srcY: [8, 'uint64'],
      srcMemoryType: [16, 'int'],
      srcHost: [24, 'host-source'],
      srcDevice: [32, 'uint64'],
      srcArray: [40, 'handle'],
      srcPitch: [48, 'uint64'],
      dstXInBytes: [56, 'uint64'],
      dstY: [64, 'uint64'],
      dstMemoryType: [72, 'int'],
      dstHost: [80, 'host-destination'],
      dstDevice: [88, 'uint64'],
      dstArray: [96, 'handle'],
      dstPitch: [104, 'uint64'],
      WidthInBytes: [112, 'uint64'],
      Height: [120, 'uint64'],
    },
    { isSparse: true, overrun: (copy: Copy2D) => overrun({ ...copy, Depth: 1 }) },
  ),
  CUDA_MEMCPY3D: layout(200, fields3D, { isSparse: true, overrun }),
  CUDA_MEMCPY3D_PEER: layout(
    200,
    { ...fields3D, srcContext: [64, 'handle'], dstContext: [152, 'handle'] },
    { isSparse: true, overrun },
  ),
};
