import { CudaError } from '@cu/driver';
import { type PtxModule, PtxSyntaxError, parse } from '@cu/ptx';
import { kernelSignatures, moduleVariables } from '@cu/ptx/internal';
import { imageOf, normalize, notPtx } from '../ptx-text.ts';
import type { Image } from './image.ts';

/** Parses PTX, and reads its kernels and variables. */
export function readPtx(name: string, given: string): Image {
  const text = normalize(given);
  if (!text.includes('.version'))
    throw notPtx(name, text.includes('__global__') ? 'CUDA C++' : 'text with no .version line');
  const tree = parseOrExplain(name, text);
  const [, digits = 0, suffix = ''] = /\b(?:sm|compute)_(\d+)([af]?)/.exec(tree.target.join()) ?? [];
  return {
    kind: 'ptx',
    architecture: Number(digits),
    suffix,
    bytes: imageOf(text),
    kernels: kernelSignatures(tree),
    variables: moduleVariables(tree).map((variable) => variable.name),
  };
}

function parseOrExplain(name: string, text: string): PtxModule {
  try {
    return parse(text);
  } catch (error) {
    if (!(error instanceof PtxSyntaxError)) throw error;
    throw new CudaError('CUDA_ERROR_INVALID_PTX', `Cannot parse ${name}: ${error.message}`, { cause: error });
  }
}

/** The `.version` of parsed PTX, and a way to make the same PTX with another. */
export function versionOf({ bytes }: Image): { version: string; restamp(version: string): Uint8Array } {
  const text = new TextDecoder().decode(bytes);
  const blank = /\s+|\/\/[^\n]*|\/\*.*?\*\/|\.version/sy;
  let start = 0;
  while (blank.test(text)) start = blank.lastIndex;
  const version = /^[\d.]*/.exec(text.slice(start, start + 20))?.[0] ?? '';
  const restamp = (other: string): Uint8Array =>
    new TextEncoder().encode(text.slice(0, start) + other + text.slice(start + version.length));
  return { version, restamp };
}
