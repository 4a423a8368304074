// The descriptor of cuFFT: its files, and the functions, constants and statuses that this package uses.

import type { StreamHandle } from '@cu/driver';
import { params as c, declareLibrary, fn, type Handle, releaseSpec } from '@cu/driver/internal';

/** A `cufftHandle`. */
export type CufftHandle = Handle<'cufft'>;

const plan = c.paramType<CufftHandle>('cufftHandle', 'int', 'plan');
const stream = c.paramType<StreamHandle | null>('cudaStream_t', 'handle', 'stream');
const direction = c.int('direction');
const layout = (side: 'i' | 'o', embed: string) =>
  [c.int64s(embed), c.int64(`${side}stride`), c.int64(`${side}dist`)] as const;
const data = (input: string, output: string) =>
  [plan(), c.devicePointer(`${input} *`, 'input'), c.devicePointer(`${output} *`, 'output')] as const;

/** cuFFT's constants, by the prefix of their C names. */
export const cufftConstants = {
  CUFFT_: { FORWARD: -1, INVERSE: 1, C2C: 0x29, R2C: 0x2a, C2R: 0x2c, Z2Z: 0x69, D2Z: 0x6a, Z2D: 0x6c },
};

/** cuFFT. */
export const cufftLibrary = declareLibrary({
  name: 'cufft',
  title: 'cuFFT',
  majors: [12, 11],
  dll: /^cufft64_\d+\.dll$/i,
  functions: {
    cufftCreate: fn('cufftCreate', c.out(plan())),
    cufftDestroy: fn('cufftDestroy', plan()),
    cufftSetAutoAllocation: fn('cufftSetAutoAllocation', plan(), c.boolean('autoAllocate')),
    cufftMakePlanMany64: fn(
      'cufftMakePlanMany64',
      plan(),
      c.int('rank'),
      c.int64s('n'),
      ...layout('i', 'inembed'),
      ...layout('o', 'onembed'),
      c.enumeration('cufftType', 'type'),
      c.int64('batch'),
      c.out(c.size()),
    ),
    cufftSetStream: fn('cufftSetStream', plan(), stream()),
    cufftSetWorkArea: fn('cufftSetWorkArea', plan(), c.devicePointer('void *', 'workArea')),
    cufftExecC2C: fn('cufftExecC2C', ...data('cufftComplex', 'cufftComplex'), direction),
    cufftExecR2C: fn('cufftExecR2C', ...data('cufftReal', 'cufftComplex')),
    cufftExecC2R: fn('cufftExecC2R', ...data('cufftComplex', 'cufftReal')),
    cufftExecZ2Z: fn('cufftExecZ2Z', ...data('cufftDoubleComplex', 'cufftDoubleComplex'), direction),
    cufftExecD2Z: fn('cufftExecD2Z', ...data('cufftDoubleReal', 'cufftDoubleComplex')),
    cufftExecZ2D: fn('cufftExecZ2D', ...data('cufftDoubleComplex', 'cufftDoubleReal')),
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
});

/** How any thread destroys a plan. */
export const cufftPlanRelease = releaseSpec(cufftLibrary, 'cufftDestroy');
