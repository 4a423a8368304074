// How the threads of a launch divide a loop nest. Counts that are powers of two are given as exponents, as `...Bits`.

import { bytesOf } from '../ir/analysis.ts';
import { accumulatorBytesOf, largeRowsSize, maxRegisterRowLength, type ReduceLoopNest } from './loop-nest.ts';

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

/** The log2 of the threads in a block: usually, and for a long row that one block must take whole. */
export const [usualBlockBits, largeBlockBits] = [8, 10];
/** The log2 of the threads in a warp. */
export const warpBits = 5;
/** The log2 of how many vectors fill a cache line. */
const lineBits = 3;
/** The log2 of a count of vectors that no longer fits in the L2 cache. */
const largeBits = 23;

/** The most that a grid's second axis can have. */
export const maxSplits = 65_535;
/** The most vectors of accumulators that splits leave in memory. What is reduced may be far larger than the device's. */
const maxPartials = 2 ** 24;
/** Each pass shrinks the input of the next by at least this factor. */
const minSplitLength = 64;
/** The most elements of a row that a thread keeps. A block of 1024 has 64 registers for each thread. */
const maxRowElements = maxRegisterRowLength >> largeBlockBits;
/** Where columns are reduced too: the log2 of the most lanes that take a row, and the most that each has of it, and of accumulators. */
const bandLimits = { laneBits: 9, elements: 16, accumulatorBytes: 128 };
/** A row of this many elements is long, and this many rows give each multiprocessor several. */
const [minLongRowLength, minManyRows] = [2 ** 14, 256];
/** With a thread for each of this many vectors, the device is still far from full. */
const fewVectors = 2 ** 15;
/** The log2 of about as many threads as a device holds at once. */
const residentBits = 18;
/** A sector of memory. */
const minRunBytes = 32;

/** Divides a loop nest among blocks and threads. `splits` is given where it has been chosen already. */
export function tilingOf(nest: ReduceLoopNest, splits?: number): ReduceTiling {
  const tiling = usualTilingOf(nest);
  const wantsBlocks = tiling.splits > 1 || (nest.stages.length > 1 && isLong(nest));
  if (splits === 1 && nest.isAlongRows && wantsBlocks) return blockPerRow(nest);
  if (splits === undefined || splits === tiling.splits) return tiling;
  const splitLength = Math.ceil(nest.depth / splits);
  return { ...tiling, splits, splitLength, share: Math.ceil(splitLength / 2 ** tiling.laneBits) };
}

function blockPerRow(nest: ReduceLoopNest): ReduceTiling {
  const { width, depth } = nest;
  const bits = clamp(bitsFor(depth), warpBits, blockBitsForRow(nest));
  const share = Math.ceil(depth / 2 ** bits);
  return { innerBits: 0, laneBits: bits, blockBits: bits, tiles: width, splits: 1, splitLength: depth, share };
}

function isLong({ depth, vector }: ReduceLoopNest): boolean {
  return depth * vector.length >= minLongRowLength;
}

/**
 * The size of a block that takes a row whole. Few rows need the most threads. Otherwise a multiprocessor has several blocks, so
 * that one loads while another computes: two of long rows, since each keeps its row in shared memory.
 */
function blockBitsForRow(nest: ReduceLoopNest): number {
  if (nest.width < minManyRows) return largeBlockBits;
  return isLong(nest) ? largeBlockBits - 1 : usualBlockBits;
}

/**
 * The tiling in which each thread keeps its `share` of a row in registers, if the row is short enough. Few values of
 * `share` are used, since each is a kernel to compile. With `bandCount`, the lanes of a row take a whole band.
 */
export function rowTilingOf(nest: ReduceLoopNest, bandCount?: number): ReduceTiling | undefined {
  const { width, depth, vector, stages } = nest;
  const columnBytes = accumulatorBytesOf(stages.flatMap(({ columnReduces }) => columnReduces));
  const mostElements = bandCount
    ? Math.min(bandLimits.elements, bandLimits.accumulatorBytes / columnBytes)
    : maxRowElements;
  // Rows that are not made of vectors go without this, so that a growing length compiles few kernels.
  const isSmall = vector.length > 1 && depth <= 2 ** largeBlockBits && width * depth <= fewVectors;
  const usual = bandCount ? Math.max(1, 8 / vector.length) : isSmall ? 1 : Math.max(4, 16 / vector.length);
  // Memory takes a warp's stores a sector at a time, so the lanes of a short row must be enough to store runs.
  const storedBytes = stages.flatMap(({ stores }) => stores.map(bytesOf));
  const runLength = Math.min(depth / 2, minRunBytes / vector.length / Math.min(...storedBytes));
  const laneBits = Math.min(
    bitsFor(Math.max(depth / usual, runLength)),
    bandCount ? bandLimits.laneBits : largeBlockBits,
  );
  const needed = Math.ceil(depth / 2 ** laneBits);
  const isLarge = width * depth * vector.length >= largeRowsSize;
  const shares = isLarge ? [1, 2, 3, 4, 6, 8, 12, 16, 24, 32] : [usual, 2 * usual];
  const share = shares.find((each) => each >= needed);
  if (!share || share * vector.length > mostElements) return undefined;
  const blockBits = clamp(laneBits + bitsFor(width), warpBits, Math.max(laneBits, usualBlockBits));
  const tiles = Math.ceil((bandCount ?? width) / 2 ** (blockBits - laneBits));
  return { innerBits: 0, laneBits, blockBits, tiles, splits: 1, splitLength: depth, share };
}

function usualTilingOf(nest: ReduceLoopNest): ReduceTiling {
  const { kept, width, depth, isAlongRows, vector, batchLength } = nest;
  const sizeBits = bitsFor(width * depth);
  // What is read again is spread over more lanes, so that all that the threads have read stays in the L1 cache.
  const isReread = nest.stages.length > 1 && (isAlongRows || depth <= 2 ** usualBlockBits);
  const shareBits = Math.min(shareBitsFor(sizeBits), isReread ? 2 + Number(!isAlongRows) : sizeBits);

  // Neighbouring threads read neighbouring vectors: across the results as far as those are adjacent, and then down.
  const acrossBits = isAlongRows ? 0 : bitsFor((kept.at(-1)?.length ?? 1) / vector.length);
  const downBits = Math.min(lineBits - acrossBits, Math.floor(Math.log2((2 * depth) / batchLength)));
  // A thread waits for each batch in turn. So until the device is full, rows get enough lanes to need only two.
  const fillingBits = Math.min(residentBits - bitsFor(width), bitsFor(depth / (2 * batchLength)));
  const wantedBits = Math.max(bitsFor(depth) - shareBits, downBits, isAlongRows ? fillingBits : 0, 0);
  const innerBits = Math.min(
    acrossBits,
    Math.max(usualBlockBits - wantedBits, sizeBits < largeBits ? lineBits : warpBits),
  );
  const laneBits = Math.min(wantedBits, usualBlockBits - innerBits);
  const blockBits = clamp(laneBits + bitsFor(width), warpBits, usualBlockBits);

  // A few more batches take less time than another launch.
  const lanes = 2 ** laneBits;
  const isWhole = depth <= lanes * Math.max(4 * batchLength, 2 * 2 ** shareBits);
  const mostSplits = clamp(Math.floor(maxPartials / width), 1, maxSplits);
  const wantedLength = isWhole ? depth : lanes * Math.max(2 ** shareBits, Math.ceil(depth / mostSplits / lanes));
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
 * How many vectors a thread should take: one until there are 2^16 threads, then up to 16 until there are 2^20, and then
 * up to 64, so that its own sum stays accurate. It takes more only where the splits would be too many.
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
