import { fn } from '../functions.ts';
import type { Handle } from '../handles.ts';
import * as c from '../params.ts';
import type { LibraryTable } from './library.ts';

/** A `cufftHandle`. */
export type CufftHandle = Handle<'cufft'>;

const plan = c.word<CufftHandle>('cufftHandle', 'int', 'plan');

/** cuFFT's constants, by the prefix of their C names. */
export const cufftConstants = {};

/** cuFFT. */
export const cufft = {
  title: 'cuFFT',
  functions: {
    cufftCreate: fn('cufftCreate', c.out(plan())),
  },
  statuses: {
    CUFFT_INVALID_PLAN: [1, 'there is no such plan'],
    CUFFT_ALLOC_FAILED: [2, 'cuFFT could not get the memory that it needs', 'Free some device memory.'],
    CUFFT_INVALID_TYPE: [3, 'cuFFT has no transform of this type'],
    CUFFT_INVALID_VALUE: [4, 'an argument is out of range, or a pointer is misaligned'],
    CUFFT_INTERNAL_ERROR: [5, 'a CUDA call inside cuFFT failed', 'The device may be out of memory.'],
    CUFFT_EXEC_FAILED: [
      6,
      'its kernels could not be launched',
      'The plan and the stream must belong to the current context.',
    ],
    CUFFT_SETUP_FAILED: [7, 'cuFFT could not start in this context'],
    CUFFT_INVALID_SIZE: [8, 'cuFFT has no transform of this size'],
    CUFFT_UNALIGNED_DATA: [9, 'a pointer is misaligned'],
    CUFFT_INVALID_DEVICE: [11, 'the plan was made for another device'],
    CUFFT_NO_WORKSPACE: [13, 'the plan was given no work area'],
    CUFFT_NOT_IMPLEMENTED: [14, 'cuFFT does not implement this'],
    CUFFT_NOT_SUPPORTED: [16, 'cuFFT does not support these arguments together'],
  },
  major: { symbol: 'cufftGetProperty', aheadOfCuda: -1 },
  advice: "Install the CUDA toolkit, or conda-forge's libcufft, for a CUDA no newer than the driver's.",
} as const satisfies LibraryTable;
