import type { ArrayHandle, DevicePointer } from './handles.ts';
import { layout } from './layout.ts';

/** A `CUDA_ARRAY3D_DESCRIPTOR`. What is left out is zero. */
export interface ArrayDescription {
  readonly Width: number;
  readonly Height?: number;
  readonly Depth?: number;
  readonly Format: number;
  readonly NumChannels: number;
  readonly Flags?: number;
}

interface Texels {
  readonly devPtr: DevicePointer;
  readonly format: number;
  readonly numChannels: number;
}

/** A `CUDA_RESOURCE_DESC`. `res` has the one member that `resType` names. */
export interface ResourceDescription {
  readonly resType: number;
  readonly res: {
    readonly array?: { readonly hArray: ArrayHandle };
    readonly linear?: Texels & { readonly sizeInBytes: number };
    readonly pitch2D?: Texels & { readonly width: number; readonly height: number; readonly pitchInBytes: number };
  };
}

/** A `CUDA_TEXTURE_DESC`. What is left out is zero. */
export interface TextureDescription {
  readonly addressMode?: ArrayLike<number>;
  readonly filterMode?: number;
  readonly flags?: number;
  readonly borderColor?: ArrayLike<number>;
}

/** Their layouts, by their C names. */
export const textureStructs = {
  CUDA_ARRAY3D_DESCRIPTOR: layout(
    40,
    {
      Width: [0, 'uint64'],
      Height: [8, 'uint64'],
      Depth: [16, 'uint64'],
      Format: [24, 'int'],
      NumChannels: [28, 'uint'],
      Flags: [32, 'uint'],
    },
    { isSparse: true },
  ),
  CUDA_RESOURCE_DESC: layout(
    144,
    {
      resType: [0, 'int'],
      'res.array.hArray': [8, 'handle'],
      'res.linear.devPtr': [8, 'uint64'],
      'res.linear.format': [16, 'int'],
      'res.linear.numChannels': [20, 'uint'],
      'res.linear.sizeInBytes': [24, 'uint64'],
      'res.pitch2D.devPtr': [8, 'uint64'],
      'res.pitch2D.format': [16, 'int'],
      'res.pitch2D.numChannels': [20, 'uint'],
      'res.pitch2D.width': [24, 'uint64'],
      'res.pitch2D.height': [32, 'uint64'],
      'res.pitch2D.pitchInBytes': [40, 'uint64'],
    },
    { isSparse: true },
  ),
  CUDA_TEXTURE_DESC: layout(
    104,
    {
      'addressMode.0': [0, 'int'],
      'addressMode.1': [4, 'int'],
      'addressMode.2': [8, 'int'],
      filterMode: [12, 'int'],
      flags: [16, 'uint'],
      'borderColor.0': [40, 'float'],
      'borderColor.1': [44, 'float'],
      'borderColor.2': [48, 'float'],
      'borderColor.3': [52, 'float'],
    },
    { isSparse: true },
  ),
};
