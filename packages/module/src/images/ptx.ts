import { CudaError, cudaError } from '@cu/base';
import { type PtxModule, PtxSyntaxError, parse } from '@cu/ptx';
import { callDepthOf, kernelSignatures, moduleVariables } from '@cu/ptx/internal';
import { imageOf, normalize, notPtx } from '../ptx-text.ts';
import type { Image, Layout } from './image.ts';

/** The time that the driver's compiler takes grows with the square of this depth, to minutes at ten thousand. */
const maxCallDepth = 4096;

/** Parses PTX, and reads its kernels and variables. */
export function readPtx(name: string, given: string): Image {
  const text = normalize(given);
  if (!text.includes('.version'))
    throw notPtx(name, text.includes('__global__') ? 'CUDA C++' : 'text with no .version line');
  const tree = parseOrExplain(name, text);
  if (tree.items.length > maxCallDepth && callDepthOf(tree) > maxCallDepth) {
    const problem = `The calls in ${name} are nested past the limit of ${maxCallDepth} functions.`;
    throw cudaError('CUDA_ERROR_INVALID_PTX', problem, 'Write the chain of calls as a loop.');
  }
  const [, digits = 0, suffix = ''] = /\b(?:sm|compute)_(\d+)([af]?)/.exec(tree.target.join()) ?? [];
  return {
    kind: 'ptx',
    architecture: Number(digits),
    suffix,
    bytes: imageOf(text),
    kernels: layoutsIn(tree, text),
    variables: moduleVariables(tree).map((variable) => variable.name),
  };
}

/** The image has a byte for each character of `text`. A kernel ends by the end of the line on which the next starts. */
function layoutsIn(tree: PtxModule, text: string): Layout[] {
  let [line, offset] = [1, 0];
  const starts = tree.items.flatMap((item) => {
    if (item.kind !== 'entry' || !item.body) return [];
    for (; line < item.line; line++) offset = text.indexOf('\n', offset) + 1;
    return offset;
  });
  return kernelSignatures(tree).map((signature, index) => {
    const end = text.indexOf('\n', starts[index + 1] ?? text.length);
    return { ...signature, textRange: [starts[index] as number, end < 0 ? text.length : end] };
  });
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
