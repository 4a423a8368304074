import { DeviceAttribute } from '@cu/driver';
import type { ProfileName } from '../../options/settings.ts';

type Attributes = Readonly<Record<keyof typeof DeviceAttribute, number>>;

/** A model of card. */
export interface Profile {
  readonly name: string;
  readonly attributes: Attributes;
  /** A block's shared memory is rounded up to this. */
  readonly sharedGranuleBytes: number;
}

const common = {
  MAX_THREADS_PER_BLOCK: 1024,
  MAX_BLOCK_DIM_X: 1024,
  MAX_BLOCK_DIM_Y: 1024,
  MAX_BLOCK_DIM_Z: 64,
  MAX_GRID_DIM_X: 2 ** 31 - 1,
  MAX_GRID_DIM_Y: 65535,
  MAX_GRID_DIM_Z: 65535,
  MAX_SHARED_MEMORY_PER_BLOCK: 49152,
  TOTAL_CONSTANT_MEMORY: 65536,
  WARP_SIZE: 32,
  MAX_PITCH: 2 ** 31 - 1,
  MAX_REGISTERS_PER_BLOCK: 65536,
  TEXTURE_ALIGNMENT: 512,
  KERNEL_EXEC_TIMEOUT: 0,
  INTEGRATED: 0,
  CAN_MAP_HOST_MEMORY: 1,
  COMPUTE_MODE: 0,
  CONCURRENT_KERNELS: 1,
  ECC_ENABLED: 1,
  PCI_BUS_ID: 1,
  PCI_DEVICE_ID: 0,
  TCC_DRIVER: 0,
  ASYNC_ENGINE_COUNT: 3,
  UNIFIED_ADDRESSING: 1,
  TEXTURE_PITCH_ALIGNMENT: 32,
  MAXIMUM_SURFACE1D_WIDTH: 32768,
  PCI_DOMAIN_ID: 0,
  STREAM_PRIORITIES_SUPPORTED: 1,
  MAX_REGISTERS_PER_MULTIPROCESSOR: 65536,
  MANAGED_MEMORY: 1,
  MULTI_GPU_BOARD: 0,
  PAGEABLE_MEMORY_ACCESS: 0,
  CONCURRENT_MANAGED_ACCESS: 1,
  COOPERATIVE_LAUNCH: 1,
  HOST_REGISTER_SUPPORTED: 1,
  MEMORY_POOLS_SUPPORTED: 1,
};

/** The cards that can be simulated: a T4, an A100, an H100 and a B200. They are the columns of `varying`. */
const cards: readonly ProfileName[] = ['sm_75', 'sm_80', 'sm_90', 'sm_100'];

const varying: Record<Exclude<keyof Attributes, keyof typeof common>, [number, number, number, number]> = {
  COMPUTE_CAPABILITY_MAJOR: [7, 8, 9, 10],
  COMPUTE_CAPABILITY_MINOR: [5, 0, 0, 0],
  CLUSTER_LAUNCH: [0, 0, 1, 1],
  MULTIPROCESSOR_COUNT: [40, 108, 132, 148],
  MAX_THREADS_PER_MULTIPROCESSOR: [1024, 2048, 2048, 2048],
  MAX_BLOCKS_PER_MULTIPROCESSOR: [16, 32, 32, 32],
  MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: [64 << 10, 164 << 10, 228 << 10, 228 << 10],
  MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: [64 << 10, 163 << 10, 227 << 10, 227 << 10],
  RESERVED_SHARED_MEMORY_PER_BLOCK: [0, 1024, 1024, 1024],
  CLOCK_RATE: [1_590_000, 1_410_000, 1_980_000, 1_965_000],
  MEMORY_CLOCK_RATE: [5_001_000, 1_215_000, 2_619_000, 3_996_000],
  GLOBAL_MEMORY_BUS_WIDTH: [256, 5120, 5120, 7680],
  L2_CACHE_SIZE: [4 << 20, 40 << 20, 50 << 20, 126 << 20],
};

/** The profile of a card. `overrides` are the attributes that one device has for itself. */
export function profileOf(card: ProfileName, overrides: Partial<Attributes>): Profile {
  const column = Object.entries(varying).map(([name, values]) => [name, values[cards.indexOf(card)]]);
  return {
    name: `Simulated GPU (${card})`,
    attributes: { ...common, ...Object.fromEntries(column), ...overrides },
    sharedGranuleBytes: card === 'sm_75' ? 256 : 128,
  };
}

const names = new Map(Object.entries(DeviceAttribute).map(([name, attribute]) => [attribute as number, name]));
/** The last `CUdevice_attribute` of CUDA 13.0. */
const lastAttribute = 147;

/** The value of a `CUdevice_attribute`, if there is such an attribute. Those without a name here are features it lacks. */
export function attributeOf({ attributes }: Profile, attribute: number): number | undefined {
  if (attribute < 1 || attribute > lastAttribute) return undefined;
  return attributes[names.get(attribute) as keyof typeof attributes] ?? 0;
}

/** The compute capability as one number: 90 for sm_90. */
export function architectureOf({ attributes }: Profile): number {
  return attributes.COMPUTE_CAPABILITY_MAJOR * 10 + attributes.COMPUTE_CAPABILITY_MINOR;
}
