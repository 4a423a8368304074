import { type CudaError, type CudaErrorCode, cudaError } from '@cu/base';
import { describeCall } from '../api/failure.ts';
import type { DriverFunction } from '../api/functions.ts';
import { type BackendLibrary, descriptorOf } from './descriptor.ts';

/** The code of the error that a library's status stands for. */
export function codeOfStatus(library: BackendLibrary, status: number): CudaErrorCode {
  const known = Object.entries(descriptorOf(library).statuses).find(([, [value]]) => value === status);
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
  const { functions, statuses } = descriptorOf(library);
  const [, meaning, remedy] = statuses[code] ?? [];
  const call = describeCall(name, functions[name] as DriverFunction, args);
  const details = detail ? detail.split('\n') : [];
  return cudaError(code, meaning ? `${call} failed: ${meaning}.` : `${call} failed.`, ...details, remedy);
}
