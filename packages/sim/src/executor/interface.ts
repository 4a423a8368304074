// What the machine and the executor know of each other. The executor knows nothing of contexts, streams or threads.

export type Dim3 = readonly [x: number, y: number, z: number];

/** A run of addresses that a kernel may touch: an allocation, or a module's variable. */
export interface Region {
  /** The device address of its first byte: a multiple of 256, below 2^48. */
  readonly address: number;
  /** Its contents, of exactly its size. `byteOffset` is a multiple of 16. */
  readonly bytes: Uint8Array;
}

/** Which thread did something, and where in the PTX. */
export interface Site {
  readonly kernel: string;
  readonly block: Dim3;
  readonly thread: Dim3;
  readonly ptxLine: number;
}

/** One load, store or atomic operation. */
export interface Access {
  readonly kind: 'read' | 'write' | 'atomic';
  readonly address: number;
  readonly byteCount: number;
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
}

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

/** Texture and surface objects, as one launch sees them. */
export interface Textures {
  /** Throws where the GPU would fault. If it finds nothing, a write is dropped and a read gives zeros. */
  find(kind: 'texture' | 'surface', handle: number, site: () => Site): { texels: Texels; sampler: Sampler } | undefined;
}

/** One launch of a kernel. */
export interface Launch {
  readonly grid: Dim3;
  readonly block: Dim3;
  readonly dynamicSharedBytes: number;
  /** The packed arguments, of the kernel's full parameter size. */
  readonly params: Uint8Array;
  readonly memory: GlobalMemory;
  /** For a cooperative launch, the address of eight zeroed bytes for the grid's barrier. */
  readonly gridWorkspace?: number;
  readonly textures: Textures;
  /** Picks among the orders in which blocks and warps may run. */
  readonly seed: number;
  /** The simulated time at which the launch starts, for `%globaltimer` and `%clock64`. */
  readonly startNs: number;
  /** Told of a bug that the GPU would let pass; the launch goes on. Absent when checks are off. */
  readonly report?: (code: `CU_SIM_${string}`, message: string) => void;
}

/** A launch under way. */
export interface Execution {
  /** The simulated time that it has taken so far. */
  readonly elapsedNs: number;
  /** About how many instructions it has run so far, over all threads. */
  readonly instructions: number;
  /**
   * Runs one slice of about `budget` instructions, and says whether the launch has ended. Throws a `CudaError` with the
   * driver's code where the GPU would fault, or with a `CU_SIM_` code where the launch cannot go on.
   */
  run(budget: number): boolean;
}

/** A kernel of a loaded module. */
export interface Kernel {
  readonly name: string;
  readonly params: readonly { readonly offset: number; readonly size: number }[];
  readonly paramBytes: number;
  readonly staticSharedBytes: number;
  readonly localBytes: number;
  /** From `.maxntid` or `.reqntid`. */
  readonly maxThreads: number | undefined;
  /** From `.reqntid`. */
  readonly requiredBlock: Dim3 | undefined;
  /** Compiles on first use. Throws `CU_SIM_UNSUPPORTED`, naming the instruction, if it has one that is not simulated. */
  prepare(): void;
  start(launch: Launch): Execution;
}

/** A module's code, with its `.global` and `.const` variables placed and initialised. */
export interface Program {
  readonly kernels: ReadonlyMap<string, Kernel>;
  readonly variables: ReadonlyMap<string, Region>;
}

/** Gives a module's variable its zeroed memory. */
export type PlaceVariable = (name: string, byteCount: number, space: 'global' | 'const') => Region;
