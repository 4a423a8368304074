import type { Value } from '@cu/kernel';
import type { DType } from '../core/dtype.ts';
import type { Element } from './element.ts';

/** What is computed at each position of some arrays. Maps, reductions and scans are kernels built around one. */
export interface Formula {
  /** Formulas with the same key trace to the same code, so they share their kernels. */
  readonly key: string;
  /** The dtypes of the arrays that it reads. */
  readonly inputs: readonly DType[];
  /** The dtypes of the host values that it takes, which are arguments of the kernel. */
  readonly scalars: readonly DType[];
  /** The dtypes of its results. */
  readonly outputs: readonly DType[];
  /** Whether it is given the position, counted in C order. */
  readonly usesIndex?: boolean;
  /** Traces it for one position. */
  evaluate(inputs: readonly Element[], scalars: readonly Element[], index?: Value<'int64'>): Element[];
}
