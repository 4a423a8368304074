import type { ParamType } from '@cu/kernel';
import { partType } from '../codegen/element.ts';
import type { DType, IndexDType } from '../core/dtype.ts';
import type { NDArray } from '../core/ndarray.ts';
import type { Place } from '../core/place.ts';

/** Rows to sort, which are the last axis of contiguous arrays. None of them is empty. */
export interface Job {
  readonly place: Place;
  readonly source: NDArray;
  readonly descending: boolean;
  /** Where the first elements of each sorted row go, if they are wanted: as many as fit. */
  readonly values?: NDArray | undefined;
  /** The same for the indices that those elements had. */
  readonly indices?: NDArray<IndexDType> | undefined;
}

/** The length of the rows of `x`. */
export function lengthOf(x: NDArray): number {
  return x.shape.at(-1) as number;
}

/** How many elements of each row a job keeps. */
export function keptBy({ values, indices }: Job): number {
  return lengthOf((values ?? indices) as NDArray);
}

/** The parameter for an array of `dtype` that a kernel reads. */
export function input(dtype: DType) {
  return `const ${partType(dtype)}*` as const satisfies ParamType;
}

/** The parameter for an array of `dtype` that a kernel writes. */
export function output(dtype: DType) {
  return `${partType(dtype)}*` as const satisfies ParamType;
}
