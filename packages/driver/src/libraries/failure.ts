import { inspect } from 'node:util';
import { type CudaError, type CudaErrorCode, cudaError } from '@cu/base';
import { describeCall } from '../failure.ts';
import type { DriverFunction } from '../functions.ts';
import type { LibraryTable } from './library.ts';
import { type BackendLibrary, libraries } from './tables.ts';

/** The table of a library whose name a user gave. */
export function tableOf(library: BackendLibrary): LibraryTable {
  if (Object.hasOwn(libraries, library)) return libraries[library];
  throw cudaError(
    'CU_INVALID_ARGUMENT',
    `A backend has no library called ${inspect(library)}.`,
    `The names are ${Object.keys(libraries).join(', ')}. Bind any other library with koffi.`,
  );
}

/** The code of the error that a library's status stands for. */
export function codeOfStatus(library: BackendLibrary, status: number): CudaErrorCode {
  const known = Object.entries(tableOf(library).statuses).find(([, [value]]) => value === status);
  return (known?.[0] as CudaErrorCode | undefined) ?? 'CU_LIBRARY_FAILED';
}

/** Turns a failed call of a library into its error. `detail` is whatever more the backend knows. */
export function libraryFailure(
  library: BackendLibrary,
  name: string,
  args: readonly unknown[],
  code: CudaErrorCode,
  detail?: string,
): CudaError {
  const { functions, statuses } = tableOf(library);
  const [, meaning, remedy] = statuses[code] ?? [];
  const call = describeCall(name, functions[name] as DriverFunction, args);
  const lines = [meaning ? `${call} failed: ${meaning}.` : `${call} failed.`, ...(detail?.split('\n') ?? []), remedy];
  return cudaError(code, ...lines.filter((line): line is string => Boolean(line)));
}
