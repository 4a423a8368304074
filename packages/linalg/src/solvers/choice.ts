// Which engine does each step of a solver.

import { chooseStream, sizeOf } from '@cu/array/internal';
import type { LibraryApi } from '@cu/driver';
import type { LibraryDescriptor } from '@cu/driver/internal';
import { cublasLibrary } from '../cublas/library.ts';
import { cusolverLibrary } from '../cusolver/library.ts';
import { chooseLibrary } from '../engine.ts';
import { sidesOf } from '../matrices.ts';
import { type Basis, lengthsOf, type SolverEngine, type Stack } from './engine/engine.ts';
import { noteStep, requestedEngine } from './engine/request.ts';
import { kernels } from './kernels/engine.ts';
import { sizesFor } from './kernels/sizes.ts';
import * as factorizations from './library/factorizations.ts';
import * as systems from './library/systems.ts';

/** Parts of cuSOLVER count elements in 32 bits. */
const maxElements = 2 ** 31 - 1;

/** The elements of the largest matrix in these stacks. */
function largestOf(...stacks: Stack[]): number {
  return Math.max(...stacks.map((x) => sizeOf(sidesOf(x))));
}

/** As `largestOf`, for a stack and its orthogonal factor. A tall matrix is smaller than its complete basis. */
function largestWithBasis(a: Stack, basis: Basis): number {
  const [, rows, columns] = lengthsOf(a);
  return rows * (basis === 'complete' ? Math.max(rows, columns) : columns);
}

function obstacleFor(elementCount: number, isCapturing: boolean): string | undefined {
  if (isCapturing) return "A graph is being captured, and the libraries' solvers may wait for the device.";
  return elementCount > maxElements ? 'The libraries take and give only matrices of under 2^31 elements.' : undefined;
}

/**
 * A method of `SolverEngine` that runs on a library or on our kernels, as its first stack and the call's option decide.
 * `largest` counts the elements of the largest matrix that it takes or gives.
 */
function step<Library extends LibraryDescriptor, Rest extends unknown[], Result>(
  call: string,
  descriptor: Library,
  byLibrary: (library: LibraryApi<Library>, a: Stack, ...rest: Rest) => Result,
  byKernels: (a: Stack, ...rest: Rest) => Result,
  largest: (a: Stack, ...rest: Rest) => number,
) {
  return (a: Stack, ...rest: Rest): Result => {
    const [batch, rows, columns] = lengthsOf(a);
    const stream = chooseStream(call, [a]);
    const isLarge = Math.min(rows, columns) > batch * sizesFor(a).librarySide;
    const engine = requestedEngine() ?? (isLarge ? undefined : 'kernels');
    const obstacle = obstacleFor(largest(a, ...rest), stream.isCapturing);
    const library = chooseLibrary(call, stream, descriptor, engine, obstacle);
    noteStep(library ? 'library' : 'kernels');
    return library ? byLibrary(library, a, ...rest) : byKernels(a, ...rest);
  };
}

/** The engine for the steps of a user's call. */
export function engineFor(call: string): SolverEngine {
  return {
    solve: step(call, cusolverLibrary, systems.solve, kernels.solve, largestOf),
    pivots: step(call, cusolverLibrary, systems.pivots, kernels.pivots, largestOf),
    solveTriangular: step(call, cublasLibrary, systems.solveTriangular, kernels.solveTriangular, (a, b) =>
      largestOf(a, b),
    ),
    cholesky: step(call, cusolverLibrary, systems.cholesky, kernels.cholesky, largestOf),
    qr: step(call, cusolverLibrary, factorizations.qr, kernels.qr, largestWithBasis),
    eigh: step(call, cusolverLibrary, factorizations.eigh, kernels.eigh, (a) => largestOf(a)),
    svd: step(call, cusolverLibrary, factorizations.svd, kernels.svd, largestWithBasis),
  };
}
