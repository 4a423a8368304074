// How attention is cut into the work of blocks.

import { type DType, dtypes, isHalf } from '@cu/base';
import type { TileOptions } from '@cu/kernel';
import type { Target } from '../target.ts';

/** The shape of a block's work. */
export interface Tiling {
  /** How many queries it has, and how many keys one step takes. */
  readonly queries: number;
  readonly keys: number;
  /** The columns of its tiles of queries and keys, and of values. Those that the arrays lack are zeros. */
  readonly keyWidth: number;
  readonly valueWidth: number;
  /** How many heads the device works on at a time. */
  readonly band: number;
  readonly options: TileOptions;
}

/** What a tiling is chosen by. */
export interface Sizes {
  readonly dtype: DType;
  /** Over the whole batch. */
  readonly heads: number;
  readonly queries: number;
  readonly keyWidth: number;
  readonly valueWidth: number;
  /** Of an element of a mask that varies with both queries and keys, or else 0. */
  readonly maskBytes: number;
}

/** The widest head whose sums fit in registers. */
export const maxWidth = 256;

type TilingSpec = readonly [queries: number, keys: number, warps: number, registers: number];

/** The fastest first, each with the registers that a thread can spare for its scores and its sums. */
const byWgmma: readonly TilingSpec[] = [
  [192, 128, 12, 96],
  [192, 96, 12, 112],
  [128, 128, 8, 128],
  [128, 64, 8, 160],
  [64, 128, 4, 160],
  [64, 64, 4, 160],
  [64, 32, 4, 160],
];

const byMma: readonly TilingSpec[] = [
  [128, 64, 8, 96],
  [64, 64, 4, 160],
  [64, 32, 4, 160],
  [32, 32, 2, 160],
  [32, 16, 2, 160],
];

/** It keeps some of the widest sums in local memory. Only wide heads of float64 can be too large for it. */
const smallest: TilingSpec = [16, 16, 1, Infinity];

const padded = (width: number): number => (width <= 16 ? 16 : 32 * Math.ceil(width / 32));

export function chooseTiling(sizes: Sizes, target: Target): Tiling {
  const { dtype, maskBytes } = sizes;
  const { architecture, multiprocessors, sharedBytes } = target;
  const { bytes } = dtypes[dtype];
  const [keyWidth, valueWidth] = [padded(sizes.keyWidth), padded(sizes.valueWidth)];
  const stages = architecture >= 80 ? 2 : 1;
  const fits = ([queries, keys, warps, registers]: TilingSpec): boolean => {
    const loaded = (queries * keyWidth + stages * keys * (keyWidth + valueWidth)) * bytes;
    // Plain arithmetic takes the weights from shared memory too, and each warp has 2 KiB for its stores.
    const others = queries * keys * (stages * maskBytes + (bytes > 2 ? bytes : 0)) + (warps + 1) * 2048;
    const words = (queries * (keys + valueWidth) * Math.max(4, bytes)) / 4;
    return loaded + others <= sharedBytes && words <= registers * 32 * warps;
  };
  const fitting = (architecture === 90 && isHalf(dtype) ? byWgmma : byMma).filter(fits);
  // A tall tile is wasted on few queries, and where it would leave multiprocessors idle.
  const isFilled = ([queries]: TilingSpec): boolean =>
    queries <= 64 ||
    (sizes.queries > 0.75 * queries && sizes.heads * Math.ceil(sizes.queries / queries) >= 0.75 * multiprocessors);
  const [queries, keys, warps] = fitting.find(isFilled) ?? fitting.at(-1) ?? smallest;
  return { queries, keys, keyWidth, valueWidth, band: 32, options: { warps }, ...target.tiling };
}
