import { CudaError } from '@cu/driver';
import type { Site } from './interface.ts';

/** The error for PTX that ptxas would refuse. */
export function invalidPtx(line: number, problem: string): CudaError {
  return new CudaError(
    'CUDA_ERROR_INVALID_PTX',
    `The PTX is not valid at line ${line}: ${problem}.\n  Correct it, or compile it again from its source.`,
  );
}

/** The error for valid PTX that the simulator cannot run. */
export function unsupported(kernel: string, line: number, what: string): CudaError {
  return new CudaError(
    'CU_SIM_UNSUPPORTED',
    `${kernel} uses ${what} (PTX line ${line}), which is not simulated.\n` +
      "  Run this kernel on a GPU. The module's other kernels are not affected.",
  );
}

/** Names a thread and its place, to start a sentence. */
export function describeSite({ kernel, block, thread, ptxLine }: Site): string {
  return `Thread (${thread.join(', ')}) of block (${block.join(', ')}) of ${kernel}, at PTX line ${ptxLine},`;
}
