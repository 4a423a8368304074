// What the tokens of all packages have in common.

import { cudaError } from './error.ts';

/** The error for a token that was copied in a way that does not share memory. */
export function lostItsMemory(call: string): Error {
  return cudaError(
    'CU_INVALID_ARGUMENT',
    `${call} was given a token that has lost its shared memory.`,
    'Send tokens by postMessage or workerData. They do not survive JSON, or the way to another process.',
  );
}

/** The class that a token is for, if `value` is one. */
export function tokenType(value: unknown): string | undefined {
  return (value as { cuToken?: string } | null | undefined)?.cuToken;
}
