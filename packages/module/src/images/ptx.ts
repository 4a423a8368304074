import { createHash } from 'node:crypto';
import { BoundedCache, CudaError, cudaError } from '@cu/base';
import { type PtxFunction, type PtxModule, PtxSyntaxError, parse } from '@cu/ptx';
import {
  callDepthOf,
  completeModule,
  kernelSignatures,
  MAX_EAGER_CHARACTERS,
  moduleVariables,
  parseFunctionAt,
  parseOutline,
} from '@cu/ptx/internal';
import { normalize, nulAdvice } from '../io/text.ts';
import type { Image, KernelLayout } from './image.ts';

/** The time that the driver's compiler takes grows with the square of this depth, to minutes at ten thousand. */
const maxCallDepth = 4096;

/** All of an image but its code. */
type Declarations = Omit<Image, 'bytes'>;

/** What recent large modules declare, by a digest of their text, since each test of a suite may read the same file. */
const declared = new BoundedCache<string, Declarations>(4);

/** Parses PTX, and reads its kernels and variables. The bodies of a large module's functions are left to the driver. */
export function readPtx(name: string, given: string): Image {
  const text = normalize(given);
  if (!text.includes('.version')) {
    if (text.includes('\0')) throw notPtx(name, 'data with NUL characters', nulAdvice);
    throw notPtx(name, text.includes('__global__') ? 'CUDA C++' : 'text with no .version line');
  }
  const declarations =
    text.length > MAX_EAGER_CHARACTERS ? cachedDeclarationsIn(name, text) : declarationsIn(name, text);
  // Parsing has shown that any character outside ASCII, which the driver refuses, is in a comment or a string.
  return { ...declarations, bytes: new TextEncoder().encode(text.replace(/[^\t\n -~]/g, ' ')) };
}

function cachedDeclarationsIn(name: string, text: string): Declarations {
  const key = createHash('sha256').update(text).digest('hex');
  // A copy, since the names are slices of the text, and would keep all of it alive.
  return declared.get(key) ?? declared.set(key, structuredClone(declarationsIn(name, text)));
}

function declarationsIn(name: string, text: string): Declarations {
  const outline = explained(name, () => parseOutline(text));
  const tree = outline.module;
  const mayBeDeep = tree.items.filter((item) => item.kind === 'func' && item.body).length >= maxCallDepth;
  if (mayBeDeep && callDepthOf(explained(name, () => completeModule(outline))) > maxCallDepth) {
    const problem = `The calls in ${name} are nested past the limit of ${maxCallDepth} functions.`;
    throw cudaError('CUDA_ERROR_INVALID_PTX', problem, 'Write the chain of calls as a loop.');
  }
  const [, digits = 0, suffix = ''] = /\b(?:sm|compute)_(\d+)([af]?)/.exec(tree.target.join()) ?? [];
  return {
    kind: 'ptx',
    architecture: Number(digits),
    suffix,
    kernels: layoutsIn(tree, text),
    variables: moduleVariables(tree).map((variable) => variable.name),
  };
}

/** The PTX of kernels that have been traced, in parts. It is all ASCII. */
export interface TracedPtx {
  /** The directives that start the module. */
  readonly header: string;
  readonly functions: readonly string[];
  readonly kernels: readonly {
    /** Its text up to the brace that opens its body, and what is between the braces. */
    readonly declaration: string;
    readonly body: string;
    /** As in its `KernelLayout`. */
    readonly mayStartEarly?: boolean;
  }[];
}

/** The text that has these parts. */
export function textOfTraced({ header, functions, kernels }: TracedPtx): string {
  const entries = kernels.map(({ declaration, body }) => `${declaration}\n{\n${body}\n}`);
  return `${[header, ...functions, ...entries].join('\n\n')}\n`;
}

/** As `readPtx`, but it parses only the declarations. Parsing the rest would take as long as tracing it did. */
export function readTracedPtx(name: string, ptx: TracedPtx): Image {
  const bare = ptx.kernels.map(({ declaration }) => ({ declaration, body: '' }));
  const outline = readPtx(name, textOfTraced({ ...ptx, functions: [], kernels: bare }));
  const text = textOfTraced(ptx);
  const starts = bare.map(({ declaration }) => text.indexOf(declaration));
  const kernels = outline.kernels.map((kernel, at) => ({
    ...kernel,
    textRange: [starts[at] as number, starts[at + 1] ?? text.length] as const,
    mayStartEarly: ptx.kernels[at]?.mayStartEarly,
  }));
  return { ...outline, bytes: new TextEncoder().encode(text), kernels };
}

/** The error for something that was given as PTX and is not. */
export function notPtx(name: string, what: string, ...advice: string[]): Error {
  return cudaError(
    'CUDA_ERROR_INVALID_IMAGE',
    `${name} is ${what}, not PTX.`,
    ...advice,
    'Make PTX with `nvcc -ptx kernels.cu`. Module.fromFile and Module.fromImages take cubins and fatbins too.',
  );
}

/** The image has a byte for each character of `text`. A kernel ends by the end of the line on which the next starts. */
function layoutsIn(tree: PtxModule, text: string): KernelLayout[] {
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

function explained<T>(name: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof PtxSyntaxError)) throw error;
    throw new CudaError('CUDA_ERROR_INVALID_PTX', `Cannot parse ${name}: ${error.message}`, { cause: error });
  }
}

/** The `.version` of parsed PTX, and a way to make the same PTX with another. Lines keep their numbers. */
export function versionOf({ bytes }: Image): { version: string; restamp(version: string): Uint8Array } {
  const text = new TextDecoder().decode(bytes);
  const { found, offset } = parseAt(text, '.target', (at) => parse(`${text.slice(0, at)}.target sm_50`).version) ?? {};
  const lineEnds = '\n'.repeat(text.slice(0, offset).split('\n').length - 1);
  return {
    version: `${found?.major}.${found?.minor}`,
    restamp: (version) => new TextEncoder().encode(`.version ${version} ${lineEnds}${text.slice(offset)}`),
  };
}

/** The syntax tree of one kernel of parsed PTX. `text` is that of its `textRange`. */
export function parseKernel(text: string, symbol: string): PtxFunction | undefined {
  return parseAt(text, '.entry', (at) => {
    const kernel = parseFunctionAt(text, at);
    return kernel.name === symbol && kernel.body ? kernel : undefined;
  })?.found;
}

/** The first result of `read` at an occurrence of `directive`. A syntax error is a comment, or the driver's to report. */
function parseAt<T>(
  text: string,
  directive: string,
  read: (offset: number) => T | undefined,
): { found: T; offset: number } | undefined {
  for (let offset = text.indexOf(directive); offset >= 0; offset = text.indexOf(directive, offset + 1)) {
    try {
      const found = read(offset);
      if (found) return { found, offset };
    } catch (error) {
      if (!(error instanceof PtxSyntaxError)) throw error;
    }
  }
  return undefined;
}
