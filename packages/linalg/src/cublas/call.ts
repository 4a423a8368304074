// Giving cuBLAS work: its handle, its workspace and its types.

import type { DType, NDArray } from '@cu/array';
import { dtypes } from '@cu/base';
import { defineKind, type StreamState } from '@cu/context/internal';
import type { LibraryApi } from '@cu/driver';
import { callLibrary } from '../library-call.ts';
import { handleCache } from '../object-cache.ts';
import {
  CublasCompute,
  type CublasHandle,
  CublasMath,
  CudaDataType,
  cublasHandleRelease,
  type cublasLibrary,
} from './library.ts';

/** The functions of cuBLAS. */
export type Cublas = LibraryApi<typeof cublasLibrary>;

/** The `cudaDataType` of each dtype that has one. */
export const dataTypes: Partial<Record<DType, number>> = {
  float16: CudaDataType.R_16F,
  bfloat16: CudaDataType.R_16BF,
  float32: CudaDataType.R_32F,
  float64: CudaDataType.R_64F,
  complex64: CudaDataType.C_32F,
  complex128: CudaDataType.C_64F,
};

/** The workspace that NVIDIA advises before sm_90, which is also a size that the block cache keeps. */
export const smallWorkspaceBytes = 4 << 20;

/** How products are summed, with the factors 1 and 0 in that precision. Each has an imaginary part, for complex types. */
const precisions = {
  single: { compute: CublasCompute['32F'], one: Float32Array.of(1, 0), zero: Float32Array.of(0, 0) },
  double: { compute: CublasCompute['64F'], one: Float64Array.of(1, 0), zero: Float64Array.of(0, 0) },
};

/** A precision that cuBLAS computes in. */
export type Precision = (typeof precisions)[keyof typeof precisions];

/** The precision for matrices of a dtype. */
export function precisionOf(dtype: DType): Precision {
  return dtypes[dtype].part === 'float64' ? precisions.double : precisions.single;
}

const useHandle = handleCache<Cublas, { handle: CublasHandle }>(
  defineKind({ name: 'cuBLAS handle', destroy: cublasHandleRelease }),
  (cublas) => cublas.cublasCreate(),
);

/**
 * As `callLibrary`, with a handle that is ready for `calls`. The handle's own workspace would be shared by all streams and
 * graphs, so it is given an array of bytes, which is ordered, and which a graph keeps.
 */
export function callCublas(
  cublas: Cublas,
  stream: StreamState,
  { reads, target, workspace }: { reads: readonly NDArray[]; target: NDArray; workspace: NDArray },
  calls: (handle: CublasHandle) => void,
): void {
  const { handle } = useHandle(stream, cublas);
  callLibrary('cuBLAS', stream, { reads, writes: [target], workspace }, (streamHandle) => {
    cublas.cublasSetStream(handle, streamHandle);
    cublas.cublasSetWorkspace(handle, workspace.address, workspace.size);
    // Otherwise cuBLAS may add up the parts of a split sum in 16 bits.
    cublas.cublasSetMathMode(handle, CublasMath.DISALLOW_REDUCED_PRECISION_REDUCTION);
    calls(handle);
  });
}
