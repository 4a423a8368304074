// How the threads of a launch share out a reduction. This fixes the order of the arithmetic, so it looks only at shapes,
// strides and sizes of elements: never at an address, nor at the device.

import { collapse, type Shape, sizeOf } from '../layout.ts';

export const T: any = ((globalThis as any).TUNE ??= {});

/** Elements that a kernel goes through. */
export interface Track {
  /** One for each axis of the whole shape. */
  readonly strides: readonly number[];
  /** The size of an element, or 0 for an index, which takes no memory. */
  readonly bytes: number;
}

/** Some axes, from the slowest in memory to the fastest, and each track's strides along them. */
export interface Axes {
  readonly shape: number[];
  readonly strides: number[][];
}

/** The axes of a reduction in the order of memory. One of them is counted in vectors, which are runs of elements. */
export interface Walk {
  /** It has one more track than `reduced`, for the results. */
  readonly kept: Axes;
  readonly reduced: Axes;
  /** Whether the elements of a vector go to one result. If not, they go to one each. */
  readonly isAlongRows: boolean;
  readonly vectorLength: number;
  /** For each track, the stride within a vector. */
  readonly steps: readonly number[];
  /** How many elements of a row come after its last whole vector. */
  readonly tailLength: number;
  /** How many vectors a thread loads before it uses the first. */
  readonly batchLength: number;
}

/**
 * The size of a launch. The bits of a thread's number are, from the lowest: `innerBits` that choose a result, `laneBits`
 * that choose among the lanes which work on that result, and more that choose a result.
 */
export interface Tiling {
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

export const maxBlockBits = 8;
export const warpBits = 5;

const vectorBytes = 16;
const sectorBytes = 32;
const maxSplits = 65_535;

/** The axes by their strides, from the slowest to the fastest. One along which nothing moves counts as the slowest. */
function memoryOrder(shape: Shape, tracks: readonly Track[]): number[] {
  const costs = shape.map(
    (_, axis) =>
      tracks.reduce((sum, { strides, bytes }) => sum + Math.abs(strides[axis] as number) * bytes, 0) ||
      Number.MAX_VALUE,
  );
  return shape
    .map((_, axis) => axis)
    .filter((axis) => shape[axis] !== 1)
    .sort((a, b) => (costs[b] as number) - (costs[a] as number));
}

/** `tracks` are what is read or written at each position, and `result` what is written once for each result. */
export function walkOf(
  shape: Shape,
  axes: readonly number[],
  tracks: readonly Track[],
  result: Track,
  accumulatorBytes: number,
): Walk {
  const order = memoryOrder(shape, tracks);
  const all = [...tracks, result];
  const isReduced = (axis: number): boolean => axes.includes(axis);
  const kept = gather(
    shape,
    order.filter((axis) => !isReduced(axis)),
    all,
  );
  const reduced = gather(shape, order.filter(isReduced), tracks);

  // Short rows that are far apart are read better as if they were columns.
  const widest = Math.max(1, ...tracks.map(({ bytes }) => bytes));
  const areScattered = reduced.shape.length > 1 && (reduced.shape.at(-1) as number) * widest < sectorBytes;
  const isAlongRows = sizeOf(kept.shape) === 1 || (isReduced(order.at(-1) as number) && !areScattered);
  const along = isAlongRows ? reduced : kept;
  const steps = all.map((_, index) => along.strides[index]?.at(-1) ?? 0);
  const moving = tracks.filter(({ bytes }, index) => bytes > 0 && steps[index] !== 0);
  const hasRuns = tracks.some(({ bytes }, index) => bytes > 0 && Math.abs(steps[index] as number) === 1);

  const length = along.shape.at(-1) as number;
  let vectorLength = hasRuns ? vectorBytes / Math.max(...moving.map(({ bytes }) => bytes)) : 1;
  const allowsTail = isAlongRows && reduced.shape.length === 1 && length >= 8 * vectorLength;
  const fits = (): boolean =>
    (allowsTail || length % vectorLength === 0) && (isAlongRows || vectorLength * accumulatorBytes <= 64);
  while (vectorLength > 1 && !fits()) vectorLength /= 2;
  along.shape[along.shape.length - 1] = Math.floor(length / vectorLength);
  for (const strides of along.strides) strides[strides.length - 1] = (strides.at(-1) as number) * vectorLength;

  const bytesPerVector = vectorLength * moving.reduce((sum, { bytes }) => sum + bytes, 0);
  const batchLength =
    2 ** clamp(Math.floor(Math.log2(Math.min((T.batch ?? 64) / bytesPerVector, 32 / vectorLength))), 0, 3);
  return { kept, reduced, isAlongRows, vectorLength, steps, tailLength: length % vectorLength, batchLength };
}

/** Shares out a walk. */
export function tilingOf({ kept, reduced, isAlongRows, batchLength }: Walk): Tiling {
  const [width, depth] = [sizeOf(kept.shape), sizeOf(reduced.shape)];
  // A thread takes more vectors as there get to be enough threads, but so few that its own sum stays accurate.
  const sizeBits = bitsFor(width * depth);
  const shareBits = Math.max(
    clamp(sizeBits - (T.few ?? 16), 0, T.mid ?? 4),
    Math.min(sizeBits - (T.many ?? 20), T.most ?? 6),
  );
  const wantedLaneBits = Math.max(
    bitsFor(depth) - shareBits,
    isAlongRows ? Math.min(bitsFor(depth + 1) - 1, T.minLanes ?? 1) : 0,
  );
  const innerBits = isAlongRows
    ? 0
    : Math.min(
        bitsFor(kept.shape.at(-1) as number),
        Math.max(maxBlockBits - wantedLaneBits, sizeBits > 22 ? (T.inner ?? warpBits) : (T.innerSmall ?? 3)),
      );
  const laneBits = clamp(wantedLaneBits, 0, maxBlockBits - innerBits);
  const blockBits = clamp(laneBits + bitsFor(width), warpBits, maxBlockBits);
  const tiles = Math.ceil(width / 2 ** (blockBits - laneBits));

  // A few more batches take less time than another launch.
  const lanes = 2 ** laneBits;
  const wanted = depth <= lanes * Math.max(4 * batchLength, 2 ** (shareBits + 1)) ? depth : lanes * 2 ** shareBits;
  const splitLength = Math.max(wanted, Math.ceil(depth / maxSplits / lanes) * lanes, 64);
  return {
    innerBits,
    laneBits,
    blockBits,
    tiles,
    splits: Math.max(1, Math.ceil(depth / splitLength)),
    splitLength,
    share: Math.ceil(Math.min(depth, splitLength) / lanes),
  };
}

/** Some of the axes, merged where they can be. There is always one, and only one if there are no elements. */
function gather(shape: Shape, axes: readonly number[], tracks: readonly Track[]): Axes {
  const pick = (each: readonly number[]): number[] => axes.map((axis) => each[axis] as number);
  const size = sizeOf(pick(shape));
  if (size <= 1) return { shape: [size], strides: tracks.map(() => [0]) };
  return collapse(
    pick(shape),
    tracks.map(({ strides }) => pick(strides)),
  );
}

/** The fewest bits that can count `count` things. */
function bitsFor(count: number): number {
  return Math.ceil(Math.log2(Math.max(count, 1)));
}

function clamp(value: number, least: number, most: number): number {
  return Math.min(Math.max(value, least), most);
}
