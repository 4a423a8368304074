import { CudaError } from '@cu/base';
import { PtxSyntaxError } from '@cu/ptx';
import { shortName } from '@cu/ptx/internal';
import type { Site } from './interface.ts';

/** The error for PTX that ptxas would refuse. */
export function invalidPtx(line: number, problem: string): CudaError {
  return new CudaError(
    'CUDA_ERROR_INVALID_PTX',
    `The PTX is not valid at line ${line}: ${problem}.\n  Correct it, or compile it again from its source.`,
  );
}

/** Runs a parser, whose syntax error becomes the driver's. */
export function parsing<T>(parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw error instanceof PtxSyntaxError ? new CudaError('CUDA_ERROR_INVALID_PTX', error.message) : error;
  }
}

/** The error for valid PTX that the simulator cannot run. */
export function unsupported(kernel: string, line: number, what: string): CudaError {
  return new CudaError(
    'CU_SIM_UNSUPPORTED',
    `${shortName(kernel)} uses ${what} (PTX line ${line}), which is not simulated.\n` +
      "  Run this kernel on a GPU. The module's other kernels are not affected.",
  );
}

/** Names a thread and its place, to start a sentence. */
export function describeSite({ kernel, block, thread, ptxLine, source }: Site): string {
  const who = `Thread (${thread.join(', ')}) of block (${block.join(', ')}) of ${kernel}`;
  return ptxLine === 0 ? who : `${who}, at ${source ?? `PTX line ${ptxLine}`},`;
}

/** What an access did, to follow a thread's name. */
export const VERBS = { read: 'read', write: 'wrote', atomic: 'atomically changed' } as const;

/** "1 byte", "4 bytes". */
export function countOfBytes(count: number): string {
  return count === 1 ? '1 byte' : `${count} bytes`;
}

/** An address, a handle or a mask, as messages show it. */
export function hex(value: number): string {
  return `0x${value.toString(16)}`;
}

/** The way out of a read of global memory that was never written. */
export const FILL_IT_FIRST = 'New memory is undefined: fill it or copy to it first.';
