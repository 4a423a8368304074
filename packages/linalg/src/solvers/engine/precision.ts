import { partType } from '@cu/array/internal';
import type { DType } from '@cu/base';

/** Whether a dtype that the solvers compute in has single precision. */
export function isSingle(dtype: DType): boolean {
  return partType(dtype) === 'float32';
}

/** The gap between 1 and the next number, in a dtype that the solvers compute in. */
export function epsilonOf(dtype: DType): number {
  return isSingle(dtype) ? 2 ** -23 : 2 ** -52;
}
