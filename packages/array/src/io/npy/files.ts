// What loading and saving have in common.

import { fileURLToPath } from 'node:url';
import { CudaError, invalid } from '@cu/base';

/** Files pass through the host in pieces of at most this size, which is a multiple of every element's. */
export const chunkBytes = 8 << 20;

/** The path that `file` is, if it is a string or a URL. */
export function pathOf(call: string, file: unknown): string | undefined {
  if (file instanceof URL) {
    if (file.protocol === 'file:') return fileURLToPath(file);
    throw invalid(call, 'a file: URL', file.href, 'For anything but a file, give it a stream.');
  }
  if (typeof file !== 'string') return undefined;
  if (file === '' || file.includes('\0')) throw invalid(call, 'a path', file);
  return file;
}

/** As `pathOf`, for a call that takes no stream. */
export function requirePath(call: string, file: unknown): string {
  const isPath = typeof file === 'string' || (file instanceof URL && file.protocol === 'file:');
  if (isPath) return pathOf(call, file) as string;
  throw invalid(call, 'a path or a file: URL first', file instanceof URL ? file.href : file);
}

/** The error for a file that the system would not read or write, with Node's own as its cause. */
export function fileError(attempt: string, cause: NodeJS.ErrnoException): CudaError {
  const code = cause.code === 'ENOENT' ? 'CUDA_ERROR_FILE_NOT_FOUND' : 'CUDA_ERROR_OPERATING_SYSTEM';
  // Node's message ends in the system call and its path, which may be that of a draft.
  return new CudaError(code, `${attempt}: ${cause.message.replace(/, \w+( '.*')?$/, '')}.`, { cause });
}

/** What a save throws when writing has failed with `error`. */
export function writeError(call: string, path: string | undefined, error: unknown, signal?: AbortSignal): unknown {
  // Node has an AbortError of its own, and every other wait of ours rejects with the signal's reason.
  if (signal?.aborted) return signal.reason;
  const cause = error as NodeJS.ErrnoException;
  return path && cause.syscall ? fileError(`${call} cannot write ${path}`, cause) : error;
}
