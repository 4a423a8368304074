// What it takes to declare one of NVIDIA's libraries.

import type { DriverFunction } from '../functions.ts';
import type { Param } from '../params.ts';

/** A status other than success: its value, what it means, and the way out. */
export type Status = readonly [value: number, meaning: string, remedy?: string];

/** One of NVIDIA's libraries. Its functions return a status, which is 0 for success. */
export interface LibraryTable {
  /** As NVIDIA writes it. */
  readonly title: string;
  /** Every function that a copy must have to be of use. */
  readonly functions: Readonly<Record<string, DriverFunction>>;
  /** By their C names, which become the codes of errors. */
  readonly statuses: Readonly<Record<string, Status>>;
  /** A status that is no failure: the call was taken, and goes on in the background. */
  readonly inProgress?: number;
  /** The function that gives a copy's major version, and by how much that is ahead of its CUDA's. */
  readonly major?: { readonly symbol: string; readonly aheadOfCuda: number };
  /** The function that takes NULL and says more about the last failure. */
  readonly lastError?: string;
  /** How to install it. */
  readonly advice: string;
}

/** A function that returns its result, a C string, in place of a status. */
export function text<Params extends Param[]>(
  symbol: string,
  ...params: Params
): DriverFunction<Params> & { readonly returnsText: true } {
  return { symbol, params, returnsText: true };
}
