// What the machine and the executor know of each other. The executor knows nothing of contexts, streams or threads.

import type { KernelSignature } from '@cu/ptx/internal';
import type { Dim3 } from './dim3.ts';
import type { WrittenBytes } from './written-bytes.ts';

/** A run of addresses that a kernel may touch: an allocation, or a module's variable. */
export interface Region {
  /** The device address of its first byte: a multiple of 256, below 2^48. */
  readonly address: number;
  /** Its contents, of exactly its size. `byteOffset` is a multiple of 16. */
  readonly bytes: Uint8Array;
  readonly written: WrittenBytes;
}

/** Which thread did something, and where in the PTX. */
export interface Site {
  /** Demangled. */
  readonly kernel: string;
  readonly block: Dim3;
  readonly thread: Dim3;
  /** 0 if it is not known. */
  readonly ptxLine: number;
  /** The file and line of the source, where the PTX has them. */
  readonly source?: string;
}

/** One load, store or atomic operation. */
export interface Access {
  readonly kind: 'read' | 'write' | 'atomic';
  readonly address: number;
  readonly byteCount: number;
}

/** Bytes of a region, from the offset `start` to `end`, that a launch used in one way. */
export interface Span {
  readonly start: number;
  readonly end: number;
  /** An atomic operation is a strong write. */
  readonly kind: 'read' | 'write';
  /** Whether the accesses were atomic, volatile or otherwise meant to meet those of other threads. */
  readonly isStrong: boolean;
}

/** What a launch did to one region. It holds on to nothing else of the launch. */
export interface Footprint {
  /** The offsets between which all its spans lie. */
  readonly start: number;
  readonly end: number;
  readonly writes: boolean;
  /** Works them out anew, in no order. They may overlap, and a strided kernel has one for each element. */
  spans(): Iterable<Span>;
  /** A thread that made an access of this kind to a byte of one of the spans. */
  siteAt(offset: number, kind: Span['kind']): Site;
}

/** Global memory, as one launch sees it. */
export interface GlobalMemory {
  /** The region that holds `address`, if this launch may touch it. The answer is good until the slice ends. */
  regionAt(address: number): Region | undefined;
  /**
   * Told of an access that does not lie wholly within one region. Throws where the GPU would fault; if it returns, a
   * write is dropped and a read gives zeros.
   */
  stray(access: Access, site: Site): void;
  /** Names a region and where it came from, to go in a sentence. */
  describe(region: Region): string;
  /**
   * With checks on, told of each region that the launch used, as it ends and before it reports reads of memory that was
   * never written. `hasFenced` says whether any thread ran a fence or a release at the scope of the device.
   */
  touched(region: Region, footprint: Footprint, hasFenced: boolean): void;
}

/** One launch of a kernel. */
export interface Launch {
  readonly grid: Dim3;
  readonly block: Dim3;
  /** In blocks, if the launch has clusters. It divides the grid. */
  readonly cluster?: Dim3;
  readonly dynamicSharedBytes: number;
  /** The packed arguments, of the kernel's full parameter size. */
  readonly params: Uint8Array;
  readonly memory: GlobalMemory;
  /** For a cooperative launch, the address of eight zeroed bytes for the grid's barrier. */
  readonly gridWorkspace?: number;
  readonly services: Services;
  /** How many the device has. */
  readonly multiprocessors: number;
  /** How many of its blocks each of them holds at once. */
  readonly blocksPerMultiprocessor: number;
  /** How many instructions its threads may run between them. */
  readonly instructionBudget: number;
  /** Picks among the orders in which blocks and warps may run. */
  readonly seed: number;
  /** The simulated time at which the launch starts, for `%globaltimer` and `%clock64`. */
  readonly startNs: number;
  /** Told of a bug that the GPU would let pass; the launch goes on. Absent when checks are off. */
  readonly report?: (code: Finding['code'], message: string) => void;
  /** Whether a finding at these sites is not to be reported. */
  readonly isWaived: (code: Finding['code'], sites: readonly Site[]) => boolean;
}

/** A bug that the GPU would let pass. */
export interface Finding {
  readonly code: `CU_SIM_${string}`;
  readonly message: string;
}

/** A finding about a launch that spins, and the addresses that it spins on. */
export interface Stuck extends Finding {
  readonly addresses: readonly number[];
}

/** A launch under way. */
export interface Execution {
  /** The simulated time that it has taken so far. */
  readonly elapsedNs: number;
  /** About how many instructions it has run so far, over all threads. */
  readonly instructions: number;
  /**
   * Set while all its threads go round loops that change nothing, so that only a write from outside can end them.
   * It is the finding to end the launch with, if no such write can come.
   */
  readonly stuck?: Stuck;
  /**
   * Runs one slice of about `budget` instructions, and says whether the launch has ended. Throws a `CudaError` with the
   * driver's code where the GPU would fault, or with a `CU_SIM_` code where the launch cannot go on.
   */
  run(budget: number): boolean;
  /** Ends it where it stands, with what it has found so far. */
  end?(): void;
}

/** A kernel of a loaded module. */
export interface Kernel extends KernelSignature {
  readonly staticSharedBytes: number;
  readonly localBytes: number;
  /** From `.maxntid` or `.reqntid`. */
  readonly maxThreads: number | undefined;
  /** From `.reqnctapercluster`. */
  readonly requiredCluster: Dim3 | undefined;
  /** Compiles on first use. Throws `CU_SIM_UNSUPPORTED`, naming the instruction, if it has one that is not simulated. */
  prepare(): void;
  start(launch: Launch): Execution;
}

/** A module's code, with its `.global` and `.const` variables placed and initialised. */
export interface Program {
  /** In a large module, the first call for a kernel reads its code, and throws `CUDA_ERROR_INVALID_PTX` if that is wrong. */
  readonly kernels: ReadonlyMap<string, () => Kernel>;
  readonly variables: ReadonlyMap<string, Region>;
}

/** Gives a module's variable its zeroed memory. */
export type PlaceVariable = (name: string, byteCount: number, space: 'global' | 'const') => Region;

// What the driver does for a running kernel, besides giving it memory.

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
interface TexelObject {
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
