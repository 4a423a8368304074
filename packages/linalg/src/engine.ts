// The choice between NVIDIA's libraries and our kernels.

import { limitsOf, runStep, type Step } from '@cu/array/internal';
import { cudaError, invalid } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import type { StreamState } from '@cu/context/internal';
import type { Backend, LibraryApi } from '@cu/driver';
import { internals, type LibraryDescriptor } from '@cu/driver/internal';

/**
 * What does the work: cuBLAS, cuSOLVER or cuFFT, or this package's own kernels.
 *
 * | engine | what it is | used by default |
 * |---|---|---|
 * | `'library'` | For products cuBLAS, and for transforms cuFFT, of CUDA 12 or later | If the backend has the library, and it can do the work. cuBLAS takes floats and complex numbers, with up to 2^30 columns, terms of a sum, and rows in the whole batch. |
 * | `'kernels'` | Kernels written in TypeScript, which need only the driver | Otherwise, and so always on the simulator. Also for the products below |
 *
 * A fixed rule gives cu's kernels the products on which they are at least as fast as cuBLAS:
 *
 * - On any device, those of up to 128 terms in a sum and 2^21 multiplications in all. Calling cuBLAS would take longer
 *   than the work.
 * - On sm_90, these products of `float16` or `bfloat16`: one matrix and a vector; those of up to 128 terms; those whose
 *   largest tiles keep the whole device busy; and those of 2^28 multiplications or more whose rows are not aligned to
 *   16 bytes.
 *
 * `{ engine }` forces one. If that is a library which cannot be loaded, the call throws `CU_NO_LIBRARY` and lists what
 * was tried; if it cannot do the work, `CU_INVALID_ARGUMENT`.
 *
 * The libraries of CUDA 13 do not run on Volta (sm_70 and sm_72). A machine with such a device uses those of CUDA 12 if
 * it has them. Otherwise that device uses the kernels, and any newer devices use the library.
 *
 * cu's kernels use tensor cores for `float16` from sm_75 on, and for `bfloat16`, `float64`, 8-bit integers and TF32
 * from sm_80 on. On an H100 they match cuBLAS's speed, except with TF32, and come close for plain `float32`. They have
 * been tuned on no other device.
 *
 * **Solvers**
 *
 * | engine | used by default |
 * |---|---|
 * | `'library'`: cuSOLVER, and cuBLAS for `solveTriangular` | If it is installed, for a few large matrices: their shorter side must exceed 64 times their count |
 * | `'kernels'`: cu's own | Otherwise: for batches of small matrices, in a graph, on the simulator, and from 2^31 elements in a matrix |
 *
 * `{ engine }` forces one, and `lastEngine()` says which did the last factorization. The two round differently, and may
 * give vectors of other signs.
 *
 * cu's kernels never wait for the device. cuSOLVER's `eigh` and `svd` do, and block the thread meanwhile, as do the
 * calls that use them. Where the event loop must stay free, call them in a Worker, or with `{ engine: 'kernels' }`.
 *
 * cuSOLVER's `svd` goes by the polar decomposition, and for a nearly singular matrix by QR iteration, which takes about
 * five times as long.
 */
export type Engine = 'library' | 'kernels';

/** What every call of this package takes. */
export interface EngineOptions extends StreamOptions {
  /** Insists on one. By default it is the library, if the backend has that and it can do the work. */
  readonly engine?: Engine;
}

let last: Engine | undefined;

/** They are steps, so that a call that is replayed sets it too. */
const setters = { library: setter('library'), kernels: setter('kernels') };
const noArrays: readonly never[] = [];

function setter(engine: Engine): Step {
  return () => {
    last = engine;
  };
}

/** The engine of this thread's last product, solver or transform, or `undefined` before the first. */
export function lastEngine(): Engine | undefined {
  return last;
}

/** Sets what `lastEngine` returns. */
export function noteEngine(stream: StreamState, engine: Engine): void {
  runStep(stream, noArrays, setters[engine]);
}

/** Throws unless this is a value of the `engine` option. */
export function checkEngine(call: string, engine: unknown): void {
  if (engine === undefined || engine === 'library' || engine === 'kernels') return;
  throw invalid(call, `'library' or 'kernels' for "engine"`, engine);
}

/**
 * Chooses a call's engine, and notes it for `lastEngine`. Returns the library's functions, or `null` for our kernels.
 * `obstacle` is a sentence on why the library cannot do this work, if it cannot.
 */
export function chooseLibrary<N extends LibraryDescriptor>(
  call: string,
  stream: StreamState,
  name: N,
  engine: Engine | undefined,
  obstacle?: string,
): LibraryApi<N> | null {
  checkEngine(call, engine);
  const { cu } = stream.context;
  const why = engine === 'kernels' ? undefined : (obstacle ?? deviceObstacle(stream, name));
  const library = engine === 'kernels' || why ? null : cu.library(name);
  if (engine === 'library' && !library) throw why ? unable(call, why) : missing(call, cu, name);
  noteEngine(stream, library ? 'library' : 'kernels');
  return library;
}

/** Where old and new devices are mixed, the copy that was found may run only on the new ones. */
function deviceObstacle(stream: StreamState, name: LibraryDescriptor): string | undefined {
  const { path, minArchitecture } = stream.context.cu[internals].libraryAccount(name);
  if (minArchitecture === undefined || limitsOf(stream).architecture >= minArchitecture) return undefined;
  return `${path} needs sm_${minArchitecture} or later, and the device is sm_${limitsOf(stream).architecture}. CUDA 12's library runs on it.`;
}

const remedy = 'Leave out "engine", and the kernels of @cu/linalg do the work.';

function unable(call: string, obstacle: string) {
  return cudaError('CU_INVALID_ARGUMENT', `${call} cannot use { engine: 'library' } here.`, obstacle, remedy);
}

function missing(call: string, cu: Backend, name: LibraryDescriptor) {
  const { whyNot } = cu[internals].libraryAccount(name);
  return cudaError('CU_NO_LIBRARY', `${call} was given { engine: 'library' }, and has no library.`, ...whyNot, remedy);
}
