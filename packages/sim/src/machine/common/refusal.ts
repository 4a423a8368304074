import type { CudaErrorCode } from '@cu/base';

/** Why a call failed. It is no `Error`, because the only stack worth having is the caller's, on another thread. */
export class Refusal {
  constructor(
    readonly code: CudaErrorCode,
    /** What the machine knows beyond the code. */
    readonly detail?: string,
  ) {}
}

/** A driver's code without `CUDA_ERROR_`. */
export type ShortName<Code> = Code extends `CUDA_ERROR_${infer Name}` ? Name : never;

/** Fails the call with one of the driver's codes. */
export function refuse(code: ShortName<CudaErrorCode>, detail?: string): never {
  throw new Refusal(`CUDA_ERROR_${code}`, detail);
}

/** Turns whatever was thrown into a refusal. Anything that is not a CUDA error is a bug in the simulator. */
export function asRefusal(thrown: unknown): Refusal {
  if (thrown instanceof Refusal) return thrown;
  const { code, message, stack } = thrown as Partial<Error> & { code?: unknown };
  if (typeof code === 'string' && /^CU(DA_ERROR)?_/.test(code)) {
    return new Refusal(code as CudaErrorCode, message?.replaceAll('\n  ', '\n'));
  }
  return new Refusal('CU_SIM_INTERNAL', `This is a bug in the simulator; please report it.\n${stack ?? thrown}`);
}
