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
  CUDA_KERNEL_NODE_PARAMS: layout(72, {
    func: [0, 'handle'],
    gridDimX: [8, 'uint'],
    gridDimY: [12, 'uint'],
    gridDimZ: [16, 'uint'],
    blockDimX: [20, 'uint'],
    blockDimY: [24, 'uint'],
    blockDimZ: [28, 'uint'],
    sharedMemBytes: [32, 'uint'],
    extra: [48, 'uint64'],
  }),
  CUgraphExecUpdateResultInfo: layout(24, { result: [0, 'int'] }),
  ...copyStructs,
  ...textureStructs,
};
