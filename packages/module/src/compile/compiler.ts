/** One run of a compiler. */
export interface CompilerRun {
  /** The texts of the source, under `mainFile`, and of its headers. */
  readonly files: ReadonlyMap<string, string>;
  readonly includePaths: readonly string[];
  /** Whether `files` has all of the user's headers. */
  readonly isComplete: boolean;
  /** `sm_90` for a cubin and its PTX, or `compute_90` for PTX alone. */
  readonly target: string;
  /** Flags in the spelling that both compilers take. */
  readonly flags: readonly string[];
  /** The instances of templates to make. */
  readonly instantiate: readonly string[];
}

/** What a compiler has read by itself. */
export interface Reads {
  /** The folders that it searches for headers, in order. */
  readonly folders: readonly string[];
  /** The files, if it tells. */
  readonly files?: readonly string[];
}

/** What a run made. It has no PTX if the compiler refused. */
export interface Output {
  readonly log: string;
  readonly reads?: Reads;
  readonly ptx?: Uint8Array;
  readonly cubin?: Uint8Array;
  /** The symbol of each of `instantiate`, if the compiler can tell. */
  readonly symbols?: readonly string[];
}

/** Which compiler one is. */
export interface CompilerInfo {
  readonly name: 'NVRTC' | 'nvcc';
  readonly version: string;
  readonly path: string;
  /** The compute capabilities that it builds for, lowest first: 90 is 9.0. */
  readonly capabilities: readonly number[];
}

/** NVRTC or nvcc. */
export interface Compiler {
  readonly info: CompilerInfo;
  run(run: CompilerRun): Output;
}
