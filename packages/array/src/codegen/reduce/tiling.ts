// How the threads of a launch divide a loop nest. Counts that are powers of two are given as exponents, as `...Bits`.

import { sizeOf } from '../../core/layout.ts';
import type { ReduceLoopNest } from './loop-nest.ts';

/**
 * The size of a launch. The bits of a thread's number are, from the lowest: `innerBits` that choose a result, `laneBits`
 * that choose among the lanes which work on that result, and more that choose a result.
 */
export interface ReduceTiling {
  readonly innerBits: number;
  readonly laneBits: number;
  readonly blockBits: number;
  /** How many blocks it takes to cover the kept axes. */
  readonly tiles: number;
  /** How many blocks share each result. If several do, each leaves an accumulator for another pass. */
  readonly splits: number;
  /** How many vectors each of those takes. */
  readonly splitLength: number;
  /** The most vectors that a thread takes. */
  readonly share: number;
}

/** The log2 of the threads in the largest block. */
export const maxBlockBits = 8;
/** The log2 of the threads in a warp. */
export const warpBits = 5;
/** The log2 of how many vectors fill a cache line. */
const lineBits = 3;
/** The log2 of a count of vectors that no longer fits in the L2 cache. */
const largeBits = 23;

/** The most that a grid's second axis can have. */
const maxSplits = 65_535;
/** Each pass shrinks the input of the next by at least this factor. */
const minSplitLength = 64;

/** Divides a loop nest among blocks and threads. */
export function tilingOf({ kept, reduced, isAlongRows, batchLength }: ReduceLoopNest): ReduceTiling {
  const [width, depth] = [sizeOf(kept.shape), sizeOf(reduced.shape)];
  const sizeBits = bitsFor(width * depth);
  const shareBits = shareBitsFor(sizeBits);

  // Neighbouring threads read neighbouring vectors: across the results as far as those are adjacent, and then down.
  const acrossBits = isAlongRows ? 0 : bitsFor(kept.shape.at(-1) as number);
  const downBits = Math.min(lineBits - acrossBits, Math.floor(Math.log2((2 * depth) / batchLength)));
  const wantedBits = Math.max(bitsFor(depth) - shareBits, downBits, 0);
  const innerBits = Math.min(
    acrossBits,
    Math.max(maxBlockBits - wantedBits, sizeBits < largeBits ? lineBits : warpBits),
  );
  const laneBits = Math.min(wantedBits, maxBlockBits - innerBits);
  const blockBits = clamp(laneBits + bitsFor(width), warpBits, maxBlockBits);

  // A few more batches take less time than another launch.
  const lanes = 2 ** laneBits;
  const isWhole = depth <= lanes * Math.max(4 * batchLength, 2 * 2 ** shareBits);
  const wantedLength = isWhole ? depth : lanes * Math.max(2 ** shareBits, Math.ceil(depth / maxSplits / lanes));
  const splitLength = Math.max(wantedLength, minSplitLength);
  return {
    innerBits,
    laneBits,
    blockBits,
    tiles: Math.ceil(width / 2 ** (blockBits - laneBits)),
    splits: Math.max(1, Math.ceil(depth / splitLength)),
    splitLength,
    share: Math.ceil(Math.min(depth, splitLength) / lanes),
  };
}

/**
 * How many vectors a thread should take: one until there are 2^16 threads, then up to 16 until there are 2^20, and never
 * more than 64, so that its own sum stays accurate.
 */
function shareBitsFor(sizeBits: number): number {
  return clamp(sizeBits - 16, 0, 4) + clamp(sizeBits - 24, 0, 2);
}

/** The fewest bits that can count `count` things. */
function bitsFor(count: number): number {
  return Math.ceil(Math.log2(Math.max(count, 1)));
}

function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}
