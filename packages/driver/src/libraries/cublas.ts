import { fn } from '../functions.ts';
import type { Handle } from '../handles.ts';
import * as c from '../params.ts';
import type { LibraryTable } from './library.ts';

/** A `cublasHandle_t`. */
export type CublasHandle = Handle<'cublas'>;

const handle = c.word<CublasHandle>('cublasHandle_t', 'handle', 'handle');

/** cuBLAS's constants, by the prefix of their C names. */
export const cublasConstants = {};

/** cuBLAS. */
export const cublas = {
  title: 'cuBLAS',
  functions: {
    cublasCreate: fn('cublasCreate_v2', c.out(handle())),
  },
  statuses: {
    CUBLAS_STATUS_NOT_INITIALIZED: [
      1,
      'cuBLAS could not start in this context',
      'The device may be out of memory, or a kernel may have faulted earlier.',
    ],
    CUBLAS_STATUS_ALLOC_FAILED: [3, 'cuBLAS could not get the memory that it needs', 'Free some device memory.'],
    CUBLAS_STATUS_INVALID_VALUE: [7, 'an argument is out of range'],
    CUBLAS_STATUS_ARCH_MISMATCH: [8, 'the device lacks a feature that this needs'],
    CUBLAS_STATUS_MAPPING_ERROR: [11, 'device memory could not be reached'],
    CUBLAS_STATUS_EXECUTION_FAILED: [
      13,
      'its kernel could not be launched',
      'The handle and the stream must belong to the current context.',
    ],
    CUBLAS_STATUS_INTERNAL_ERROR: [14, 'a CUDA call inside cuBLAS failed'],
    CUBLAS_STATUS_NOT_SUPPORTED: [15, 'cuBLAS does not support these types, sizes or alignments together'],
    CUBLAS_STATUS_LICENSE_ERROR: [16, 'its licence could not be checked'],
  },
  major: { symbol: 'cublasGetProperty', aheadOfCuda: 0 },
  advice: "Install the CUDA toolkit, or conda-forge's libcublas, for a CUDA no newer than the driver's.",
} as const satisfies LibraryTable;
