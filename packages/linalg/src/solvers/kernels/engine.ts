import type { SolverEngine } from '../engine/engine.ts';
import { pivots, solve } from './lu.ts';
import { qr } from './qr.ts';
import { eigh, svd } from './spectral.ts';
import { cholesky, solveTriangular } from './triangular.ts';

/** The solvers on this package's own kernels. */
export const kernels: SolverEngine = { solve, pivots, solveTriangular, cholesky, qr, eigh, svd };
