import { CudaError } from '@cu/driver';
import {
  type KernelSignature,
  kernelSignatures,
  type ModuleVariable,
  moduleVariables,
  PtxSyntaxError,
  parse,
} from '@cu/ptx';
import { decode, imageOf, normalize, notPtx } from './ptx-text.ts';

/** What a compiler knows about kernels that their images do not say. */
export interface Extras {
  /** For a kernel whose symbol has no types (`extern "C"`), the mangled name of any function with its parameter list. */
  readonly mangled?: Readonly<Record<string, string>>;
  /** More names to find kernels by, each with its symbol. */
  readonly aliases?: Readonly<Record<string, string>>;
}

/** A module's code and what it declares. It is plain data, so it crosses threads without being parsed again. */
export interface Source extends Extras {
  /** For messages: its path, or "the PTX". */
  readonly name: string;
  readonly image: Uint8Array;
  readonly kernels: readonly KernelSignature[];
  readonly variables: readonly ModuleVariable[];
}

/** Reads builds of the same code. */
export function sourceOf(name: string, images: readonly Uint8Array[], extras: Extras = {}): Source {
  const image = images.find((bytes) => bytes[0] !== 0x7f && bytes[0] !== 0x50) ?? (images[0] as Uint8Array);
  return { ...sourceOfPtx(name, decode(name, image)), ...extras };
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
