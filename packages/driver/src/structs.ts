import { copyStructs } from './copy-structs.ts';
import { layout } from './layout.ts';
import { textureStructs } from './texture-structs.ts';

/** A `CUmemLocation`. */
export interface MemoryLocation {
  readonly type: number;
  readonly id: number;
}

/** A `CUmemPoolProps`. */
export interface PoolProperties {
  readonly allocType: number;
  readonly handleTypes: number;
  readonly location: MemoryLocation;
}

/** A `CUmemAccessDesc`. */
export interface AccessDescription {
  readonly location: MemoryLocation;
  readonly flags: number;
}

/** The structs that driver functions take, by their C names. */
export const structs = {
  CUmemPoolProps: layout(88, {
    allocType: [0, 'int'],
    handleTypes: [4, 'int'],
    'location.type': [8, 'int'],
    'location.id': [12, 'int'],
  }),
  CUmemAccessDesc: layout(12, { 'location.type': [0, 'int'], 'location.id': [4, 'int'], flags: [8, 'int'] }),
  CUlaunchConfig: layout(56, {
    gridDimX: [0, 'uint'],
    gridDimY: [4, 'uint'],
    gridDimZ: [8, 'uint'],
    blockDimX: [12, 'uint'],
    blockDimY: [16, 'uint'],
    blockDimZ: [20, 'uint'],
    sharedMemBytes: [24, 'uint'],
    hStream: [32, 'handle'],
  }),
  ...copyStructs,
  ...textureStructs,
};
