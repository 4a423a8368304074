import { CudaError } from '@cu/driver';
import {
  type KernelSignature,
  kernelSignatures,
  type ModuleVariable,
  moduleVariables,
  PtxSyntaxError,
  parse,
} from '@cu/ptx';
import { imageOf, normalize, notPtx } from './ptx-text.ts';

/** A module's code and what it declares. It is plain data, so it crosses threads without being parsed again. */
export interface Source {
  /** For messages: its path, or "the PTX". */
  readonly name: string;
  readonly image: Uint8Array;
  readonly kernels: readonly KernelSignature[];
  readonly variables: readonly ModuleVariable[];
}

/** Parses PTX. */
export function sourceOfPtx(name: string, given: string): Source {
  const text = normalize(given);
  if (!text.includes('.version'))
    throw notPtx(name, text.includes('__global__') ? 'CUDA C++' : 'text with no .version line');
  try {
    const tree = parse(text);
    return { name, image: imageOf(text), kernels: kernelSignatures(tree), variables: moduleVariables(tree) };
  } catch (error) {
    if (!(error instanceof PtxSyntaxError)) throw error;
    throw new CudaError('CUDA_ERROR_INVALID_PTX', `Cannot parse ${name}: ${error.message}`, { cause: error });
  }
}
