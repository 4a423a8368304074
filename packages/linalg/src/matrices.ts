// Views, masks and checks of the matrices in an array's last two axes. What makes arrays is for use in a scope.

import { arange, type NDArray, where } from '@cu/array';
import { showShape, viewOf } from '@cu/array/internal';
import { cudaError, dtypes } from '@cu/base';

/** The lengths of the last two axes. */
export function sidesOf(x: NDArray): [rows: number, columns: number] {
  return x.shape.slice(-2) as [number, number];
}

/** As `sidesOf`, for an array from the user. */
export function checkMatrices(call: string, x: NDArray): [rows: number, columns: number] {
  if (x.ndim >= 2) return sidesOf(x);
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} needs matrices, and was given the shape ${showShape(x.shape)}.`,
    'A matrix is the last two axes. Add an axis with expandDims().',
  );
}

/** The order of the square matrices in an array from the user. */
export function checkSquare(call: string, x: NDArray): number {
  const [rows, columns] = checkMatrices(call, x);
  if (rows === columns) return rows;
  throw cudaError(
    'CU_SHAPE_MISMATCH',
    `${call} needs square matrices, and was given the shape ${showShape(x.shape)}.`,
    'The last two axes must have the same length. For other matrices there are lstsq, pinv, qr and svd.',
  );
}

/** Whether its dtype is complex. */
export function isComplex(x: NDArray): boolean {
  return dtypes[x.dtype].kind === 'complex';
}

/** The complex conjugate. A real array is its own. */
export function conjugate(x: NDArray): NDArray {
  return isComplex(x) ? x.conj() : x;
}

/** The conjugate transpose. */
export function adjoint(x: NDArray): NDArray {
  return conjugate(x).swapAxes(-1, -2);
}

/** A view of the diagonals that are `offset` above the main one, along a last axis. */
export function diagonalOf(x: NDArray, offset = 0): NDArray {
  const [rows, columns] = sidesOf(x);
  const [rowStride, columnStride] = x.strides.slice(-2) as [number, number];
  const [row, column] = [Math.max(0, -offset), Math.max(0, offset)];
  const length = Math.max(0, Math.min(rows - row, columns - column));
  return viewOf(x, {
    shape: [...x.shape.slice(0, -2), length],
    strides: [...x.strides.slice(0, -2), rowStride + columnStride],
    offset: x.offset + (length > 0 ? row * rowStride + column * columnStride : 0),
  });
}

/** Each matrix with its three parts from three sources: below the diagonal, on it, and above it. */
export function byTriangles(like: NDArray, ...[below, on, above]: [Part, Part, Part]): NDArray {
  const [rows, columns] = sidesOf(like);
  const [row, column] = [arange(rows, 'int32').expandDims(1), arange(columns, 'int32')];
  return where(row.gt(column), below, where(row.eq(column), on, above));
}

/** `false` is zeros and `true` is ones, which unlike numbers promote no dtype. */
type Part = NDArray | boolean;
