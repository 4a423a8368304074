// Whether a function is being fused. While one is, operations are recorded, and nothing may be launched.

import { type CudaError, cudaError, singleton } from '@cu/base';

/** The `Recording` of the function that this thread is fusing. Operations know it by the recorder interface that they need. */
export const fusing = singleton('arrayFusing', (): { recording: unknown } => ({ recording: undefined }));

/** The error for what one kernel cannot do. */
export function cannotFuse(
  what: string,
  remedy = 'Do it outside the function, and pass or return the array.',
): CudaError {
  return cudaError('CU_INVALID_TRACE', `cu.fuse cannot fuse ${what}.`, remedy);
}

/** The property that marks the stand-ins of `fuse`. */
export const standInKey = Symbol.for('cu.standIn');

/** Whether it is a stand-in, of a trace that may have ended. */
export function isStandIn(value: unknown): boolean {
  return typeof value === 'object' && value !== null && standInKey in value;
}

/** The error for a stand-in that has outlived its trace. */
export function escaped(call: string): CudaError {
  return cudaError(
    'CU_INVALID_TRACE',
    `${call} was given a stand-in of cu.fuse, outside the function that it was made for.`,
    'That function runs once, with no values. To get an array out of it, return it.',
  );
}
