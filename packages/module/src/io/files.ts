// Files of code, as users name them.

import { readFileSync, type Stats, statSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { type CudaError, cudaError, invalid } from '@cu/base';

/** The most bytes that a file may have, and that a fatbin's entries may unpack to. */
export const maxImageBytes = 256 << 20;

/** The error for a file or an image of more than `maxImageBytes`. */
export function tooLarge(name: string): CudaError {
  return cudaError(
    'CUDA_ERROR_INVALID_IMAGE',
    `${name} is larger than ${maxImageBytes >> 20} MiB, the limit for a module.`,
  );
}

/** The path that a user gave as a string, a file URL or the text of one. */
export function pathOf(call: string, file: string | URL): string {
  const isUrl = file instanceof URL ? file.protocol === 'file:' : typeof file === 'string' && file.startsWith('file:');
  try {
    if (isUrl) return fileURLToPath(file);
  } catch (error) {
    throw invalid(call, 'the URL of a local file', String(file), `${(error as Error).message}.`);
  }
  if (typeof file === 'string' && file !== '') return file;
  throw invalid(call, 'a path or a file URL', file instanceof URL ? file.href : file);
}

/** The bytes of a file of code. */
export function readCode(path: string): Uint8Array {
  try {
    const { size } = statSync(path);
    if (size <= maxImageBytes) return readFileSync(path);
  } catch (error) {
    throw cudaError(
      'CUDA_ERROR_FILE_NOT_FOUND',
      `Cannot read ${path}: ${(error as Error).message}.`,
      "A relative path starts from the working directory. For a file beside your code, pass new URL('x.ptx', import.meta.url).",
    );
  }
  throw tooLarge(path);
}

/** What the file system says of the file at `path`, if there is one that can be reached. */
export function statOf(path: string): Stats | undefined {
  const stats = attempt(() => statSync(path, { throwIfNoEntry: false }));
  return stats?.isFile() ? stats : undefined;
}

/** Whether there is a file at `path` that can be reached. */
export const isFile = (path: string): boolean => statOf(path) !== undefined;

/** The result of some work on files, unless it fails. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
