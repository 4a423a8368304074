// What a product's kernels are given.

import type { DType } from '@cu/array';
import { partType } from '@cu/array/internal';
import { dtypes } from '@cu/base';
import { blockThreads, tileParams } from './tiles.ts';

/** What the code of a product's kernel depends on. */
export interface Types {
  /** Of the matrix's entries. */
  readonly data: DType;
  /** Of what they multiply. Without it, each row's entries are only summed. */
  readonly x: DType | undefined;
  readonly sum: DType;
}

/** The result, each tile's sum of the row that goes on past it, the entries, their columns, `x`, its width, and the tiles. */
export function productParams({ data, x = data, sum }: Types) {
  const sums = `${partType(sum)}*` as const;
  const inputs = [`const ${partType(data)}*`, 'const uint32*', `const ${partType(x)}*`] as const;
  return [sums, sums, ...inputs, 'uint32', ...tileParams] as const;
}

/** Leaves each thread the registers to have all its loads under way at once, without spilling any. */
export function productBounds({ sum }: Types) {
  const { bytes } = dtypes[sum];
  return { block: blockThreads, blocksPerMultiprocessor: bytes <= 4 ? 6 : bytes === 8 ? 5 : 3 };
}
