import type { DType } from '@cu/base';
import { partType } from '../core/dtype.ts';

/** The parameter for an array of `dtype` that a kernel reads. */
export function inputParam(dtype: DType) {
  return `const ${partType(dtype)}*` as const;
}

/** The parameter for an array of `dtype` that a kernel writes. */
export function outputParam(dtype: DType) {
  return `${partType(dtype)}*` as const;
}
