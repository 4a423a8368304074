// The order in which a reduction goes through memory. With the tiling, this fixes the order of the arithmetic, so both
// look only at shapes, strides and sizes of elements: never at an address, nor at the device.

import { collapseAxes, pick, type Shape, sizeOf } from '../../core/layout.ts';

/** An array that the loop reads or writes, or an index that it counts. */
export interface LoopOperand {
  /** One for each axis of the whole shape. */
  readonly strides: readonly number[];
  /** The size of an element, or 0 for an index, which takes no memory. */
  readonly bytes: number;
}

/** Some axes, from the slowest in memory to the fastest, and each operand's strides along them. */
export interface Axes {
  readonly shape: number[];
  readonly strides: number[][];
}

/** The axes of a reduction in the order of memory. One of them is counted in vectors, which are runs of elements. */
export interface ReduceLoopNest {
  /** It has one more operand than `reduced`, for the results. */
  readonly kept: Axes;
  readonly reduced: Axes;
  /** Whether the elements of a vector go to one result. If not, they go to one each. */
  readonly isAlongRows: boolean;
  readonly vectorLength: number;
  /** For each operand, the stride within a vector. */
  readonly steps: readonly number[];
  /** How many elements of a row come after its last whole vector. */
  readonly tailLength: number;
  /** How many vectors a thread loads before it uses the first. */
  readonly batchLength: number;
}

const vectorBytes = 16;
const sectorBytes = 32;
/** What a thread keeps in registers: the loads of a batch, the code for its elements, and the accumulators of a vector. */
const limits = { batchBytes: 64, batchLength: 8, batchElements: 32, accumulatorBytes: 64 };

/** The axes by their strides, from the slowest to the fastest. One along which nothing moves counts as the slowest. */
function memoryOrder(shape: Shape, loopOperands: readonly LoopOperand[]): number[] {
  const costs = shape.map(
    (_, axis) =>
      loopOperands.reduce((sum, { strides, bytes }) => sum + Math.abs(strides[axis] as number) * bytes, 0) ||
      Number.MAX_VALUE,
  );
  return shape
    .map((_, axis) => axis)
    .filter((axis) => shape[axis] !== 1)
    .sort((a, b) => (costs[b] as number) - (costs[a] as number));
}

/** `loopOperands` are what is read or written at each position, and `result` what is written once for each result. */
export function reduceLoopNestOf(
  shape: Shape,
  axes: readonly number[],
  loopOperands: readonly LoopOperand[],
  result: LoopOperand,
  accumulatorBytes: number,
): ReduceLoopNest {
  const order = memoryOrder(shape, loopOperands);
  const all = [...loopOperands, result];
  const isReduced = (axis: number): boolean => axes.includes(axis);
  const isKept = (axis: number): boolean => !isReduced(axis);
  const kept = gather(shape, order.filter(isKept), all);
  const reduced = gather(shape, order.filter(isReduced), loopOperands);

  // Short rows that are far apart are read better as if they were columns.
  const widest = Math.max(1, ...loopOperands.map(({ bytes }) => bytes));
  const areScattered = reduced.shape.length > 1 && (reduced.shape.at(-1) as number) * widest < sectorBytes;
  const isAlongRows = sizeOf(kept.shape) === 1 || (isReduced(order.at(-1) as number) && !areScattered);
  const along = isAlongRows ? reduced : kept;
  const steps = all.map((_, index) => along.strides[index]?.at(-1) ?? 0);
  const moving = loopOperands.filter(({ bytes }, index) => bytes > 0 && steps[index] !== 0);
  const hasRuns = loopOperands.some(({ bytes }, index) => bytes > 0 && Math.abs(steps[index] as number) === 1);

  const length = along.shape.at(-1) as number;
  let vectorLength = hasRuns ? vectorBytes / Math.max(...moving.map(({ bytes }) => bytes)) : 1;
  // The length ignores alignment, so that the order of the arithmetic does not depend on an address.
  const allowsTail = isAlongRows && reduced.shape.length === 1 && length >= 8 * vectorLength;
  const fits = (): boolean =>
    (allowsTail || length % vectorLength === 0) &&
    (isAlongRows || vectorLength * accumulatorBytes <= limits.accumulatorBytes);
  while (vectorLength > 1 && !fits()) vectorLength /= 2;
  along.shape[along.shape.length - 1] = Math.floor(length / vectorLength);
  for (const strides of along.strides) strides[strides.length - 1] = (strides.at(-1) as number) * vectorLength;

  const bytesPerVector = vectorLength * moving.reduce((sum, { bytes }) => sum + bytes, 0);
  const room = Math.min(limits.batchBytes / bytesPerVector, limits.batchElements / vectorLength, limits.batchLength);
  const batchLength = 2 ** Math.max(Math.floor(Math.log2(room)), 0);
  return { kept, reduced, isAlongRows, vectorLength, steps, tailLength: length % vectorLength, batchLength };
}

/** Some of the axes, merged where they can be. There is always one, and only one if there are no elements. */
function gather(shape: Shape, axes: readonly number[], loopOperands: readonly LoopOperand[]): Axes {
  const size = sizeOf(pick(shape, axes));
  if (size <= 1) return { shape: [size], strides: loopOperands.map(() => [0]) };
  const stridesOfEach = loopOperands.map(({ strides }) => strides);
  return collapseAxes(shape, stridesOfEach, axes);
}
