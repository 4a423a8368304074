// Memory and events cross to other processes as plain values, which survive JSON.

import { cudaError, hasCode, invalid, tokenType } from '@cu/base';
import type { ContextState } from '../context/context-state.ts';
import { withReclaim } from '../context/out-of-memory.ts';

declare const standsFor: unique symbol;

/** A value for `process.send` or JSON, which `openIpc` turns into a `T` in another process of this computer. */
export interface IpcHandle<T> {
  readonly [standsFor]: T;
}

interface HandleData<Details> {
  readonly cuIpc: string;
  /** The driver's handle. */
  readonly bytes: string;
  readonly details: Details;
}

/** Wraps the driver's handle of an object of the public class `type`. */
export function ipcHandleOf<T>(type: string, bytes: string, details: unknown = null): IpcHandle<T> {
  return { cuIpc: type, bytes, details } satisfies HandleData<unknown> as unknown as IpcHandle<T>;
}

/** Unwraps a handle. Its details come from another process, and are the caller's to check. */
export function readIpcHandle<Details>(type: string, handle: unknown): HandleData<Partial<Details> | null> {
  const data = handle as HandleData<Partial<Details>> | null | undefined;
  if (data?.cuIpc === type) return data;
  const remedy = tokenType(handle) && `A token is for threads: give it to ${type}.adopt.`;
  throw invalid(`${type}.openIpc`, `the ipcHandle() of a ${type}`, handle, remedy);
}

/** Makes the driver calls that open a handle, and says why they may have been refused. */
export function openIpcHandle<T>(type: string, context: ContextState, open: () => T): T {
  try {
    return withReclaim(context, () => context.withinSlow(open));
  } catch (error) {
    const codes = ['CUDA_ERROR_INVALID_CONTEXT', 'CUDA_ERROR_INVALID_HANDLE', 'CUDA_ERROR_INVALID_VALUE'] as const;
    if (!hasCode(error, ...codes, 'CUDA_ERROR_MAP_FAILED')) throw error;
    throw cudaError(
      error.code,
      `${type}.openIpc cannot open this handle in ${context.describe()}.`,
      `A handle is good only in other processes of the same computer, while its ${type} lives. Between threads, use share().`,
    );
  }
}
