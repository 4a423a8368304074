// The checks and the copies around a product's kernels.

import type { NDArray, OutOptions } from '@cu/array';
import {
  checkArray,
  checkOut,
  chooseStream,
  mayOverlap,
  promote,
  showShape,
  Temporaries,
  workingType,
} from '@cu/array/internal';
import { checkOptions, cudaError } from '@cu/base';
import { type Entries, multiply } from './kernels/launch.ts';

const call = 'matrix.dot';

/** The product of a sparse matrix of this shape with a dense vector or matrix. */
export function product(shape: readonly [number, number], a: Entries, x: NDArray, options?: OutOptions): NDArray {
  checkOptions(call, options, ['out', 'stream']);
  checkArray(call, x);
  if (x.ndim > 2 || x.shape[0] !== shape[1]) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `${call} cannot multiply the shape ${showShape(shape)} by ${showShape(x.shape)}.`,
      `It takes a vector of length ${shape[1]}, or a matrix with that many rows.`,
    );
  }
  const resultShape = [shape[0], ...x.shape.slice(1)];
  const dtype = promote(a.data.dtype, x.dtype);
  const { out, stream: given } = options ?? {};
  if (out !== undefined) checkOut(call, out, resultShape, dtype);
  const stream = chooseStream(call, [a.data, a.indices, a.indptr, a.tileRows, x, out], options);

  using temporaries = new Temporaries(stream);
  const result = out ?? temporaries.empty(resultShape, dtype);
  if (a.data.size === 0 || result.size === 0) result.fill(false, { stream: given });
  else {
    const sumType = workingType(dtype);
    const isFit = result.dtype === sumType && result.isContiguous;
    const isDirect = isFit && !(out && (mayOverlap(out, x) || mayOverlap(out, a.data)));
    const sums = isDirect ? result : temporaries.empty(resultShape, sumType);
    multiply(stream, sums, a, x.isContiguous ? x : temporaries.copy(x));
    if (!isDirect) sums.astype(dtype, { out: result, stream: given });
  }
  temporaries.release([result]);
  return result;
}
