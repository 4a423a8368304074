// What the driver does for a running kernel, besides giving it memory.

import type { Dim3, Region, Site } from './interface.ts';

/** How texels are arranged, by PTX's names. `linear` is plain memory that is fetched from by index. */
export type Geometry = 'linear' | '1d' | '2d' | '3d' | 'a1d' | 'a2d' | 'cube' | 'acube';

/** The type of a texel's channels. */
export interface ChannelFormat {
  readonly kind: 'unsigned' | 'signed' | 'float';
  readonly byteCount: 1 | 2 | 4;
}

/** What a texture or a surface shows. Layers and the faces of a cube count as depth. */
export interface Texels {
  readonly geometry: Geometry;
  readonly size: Dim3;
  readonly format: ChannelFormat;
  readonly channels: number;
  /** The bytes from one row to the next. */
  readonly pitch: number;
  readonly view: DataView;
}

/** What a coordinate outside the texels stands for. */
export type Addressing = 'wrap' | 'clamp' | 'mirror' | 'border';

/** How a texture is read. */
export interface Sampler {
  readonly addressing: readonly [x: Addressing, y: Addressing, z: Addressing];
  readonly filters: boolean;
  readonly normalizesCoordinates: boolean;
  /** Whether integers are read as floats from 0, or -1, to 1. */
  readonly normalizesReads: boolean;
  readonly borderColor: readonly number[];
}

/** A texture or a surface. */
export interface TexelObject {
  readonly texels: Texels;
  readonly sampler: Sampler;
}

/** The driver, as one launch sees it. */
export interface Services {
  /** Which of its context's launches this is, from 1. */
  readonly gridId: number;
  readonly warpsPerMultiprocessor: number;
  /** A texture or a surface object. If it finds nothing, a write is dropped and a read gives zeros. */
  findTexels(kind: 'texture' | 'surface', handle: number, site: () => Site): TexelObject | undefined;
  /** `malloc`: the address of a new block, or 0 if there is no room. It belongs to the context, and outlives the launch. */
  allocate(byteCount: number, site: Site): number;
  /** Gives the region that has gone, if one has. What `regionAt` has answered is no longer good after this. */
  free(address: number, site: Site): Region | undefined;
  /** Keeps text for the process to print once the launch is over. It has one character for each byte. */
  print(stream: 'stdout' | 'stderr', text: string): void;
  /** Told once that the launch is over, whether it ran to its end or failed. */
  end(): void;
}
