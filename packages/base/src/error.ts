import type { DriverErrorCode } from './results.ts';

/** Most of NVIDIA's libraries name their errors as cuBLAS does. */
type LibraryErrorCode = `${string}_STATUS_${string}` | `CUFFT_${string}` | `nccl${string}`;

/** NVIDIA's name for an error (`CUDA_ERROR_INVALID_HANDLE`, `ncclRemoteError`), or one of ours (`CU_WRONG_CONTEXT`). */
export type CudaErrorCode = DriverErrorCode | LibraryErrorCode | `CU_${string}`;

const brand = Symbol.for('cu.CudaError');

const fatalCodes: ReadonlySet<CudaErrorCode> = new Set<CudaErrorCode>([
  'CUDA_ERROR_ASSERT',
  'CUDA_ERROR_CONTAINED',
  'CUDA_ERROR_ECC_UNCORRECTABLE',
  'CUDA_ERROR_HARDWARE_STACK_ERROR',
  'CUDA_ERROR_ILLEGAL_ADDRESS',
  'CUDA_ERROR_ILLEGAL_INSTRUCTION',
  'CUDA_ERROR_INVALID_ADDRESS_SPACE',
  'CUDA_ERROR_INVALID_PC',
  'CUDA_ERROR_LAUNCH_FAILED',
  'CUDA_ERROR_LAUNCH_TIMEOUT',
  'CUDA_ERROR_MISALIGNED_ADDRESS',
  'CUDA_ERROR_TENSOR_MEMORY_LEAK',
]);

/** Whether an error with this code ends CUDA for the process. */
export function isFatal(code: CudaErrorCode): boolean {
  return fatalCodes.has(code);
}

/** Every error of the `@cu` packages. Branch on `code`; the message is for people, and may change. */
export class CudaError extends Error {
  readonly code: CudaErrorCode;
  /** True if a kernel has faulted, which ends CUDA for the whole process. Other errors leave everything usable. */
  readonly fatal: boolean;

  constructor(code: CudaErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.fatal = isFatal(code);
    this.stack = this.stack?.replace(/^\w*Error/, `CudaError [${code}]`);
  }

  static {
    Object.defineProperties(CudaError.prototype, {
      name: { value: 'CudaError', writable: true, configurable: true },
      [brand]: { value: true },
    });
  }

  /** Also recognises the errors of another copy of this package. */
  static override [Symbol.hasInstance](value: unknown): value is CudaError {
    return typeof value === 'object' && value !== null && brand in value;
  }
}

/** A line of a message. One that is `false` or `undefined` is left out. */
export type MessageLine = string | false | undefined;

/** Joins what happened, and then indented lines that give the detail and the way out. */
export function messageOf(lines: readonly MessageLine[]): string {
  return lines.filter((line) => typeof line === 'string').join('\n  ');
}

/** Makes an error from the lines of its message. */
export function cudaError(code: CudaErrorCode, ...lines: MessageLine[]): CudaError {
  return new CudaError(code, messageOf(lines));
}

/** Whether `error` is a `CudaError` with one of these codes. */
export function hasCode(error: unknown, ...codes: CudaErrorCode[]): error is CudaError {
  return error instanceof CudaError && codes.includes(error.code);
}
