// Products on tensor cores: which can have them, the copies that some need first, and the launch.

import type { DType, NDArray, Shape } from '@cu/array';
import { sizeOf } from '@cu/array/internal';
import { dtypes } from '@cu/base';
import { type ArrayLayout, classOf, maxTiledLength } from '@cu/kernel/internal';
import type { Target } from '../../target.ts';
import { planTileLaunch } from '../../tile-launch.ts';
import { alignedCopy, alignedStrides, view } from '../../views.ts';
import { keyOf } from '../problem/epilogue.ts';
import {
  type Matrices,
  type Plan,
  type Product,
  type Stack,
  type TiledProduct,
  transpose,
} from '../problem/product.ts';
import { fitsTiles, tileEpilogueOf } from './epilogue.ts';
import { tensorKernel } from './kernel.ts';
import { choosePartition, type Partition } from './tiling.ts';

/** The first architecture whose tensor cores take each type. */
const firstArchitectures: Partial<Record<DType, number>> = {
  float16: 75,
  bfloat16: 80,
  float32: 80,
  float64: 80,
  int8: 80,
  uint8: 80,
};

/** A tensor map has five axes, and one is kept for the parts of the sum. */
const maxBatchAxes = 2;
/** With fewer multiplications than this in each matrix, most of a tile is idle. */
const minMatrixWork = 2 ** 15;
/** With fewer than this in all, a copy of a factor takes longer than plain arithmetic would. */
const minWorkToCopy = 2 ** 22;
/** A reduction multiplies a vector faster, unless the matrix is this large and its sums go across its rows. */
const minVectorWork = 2 ** 25;

/** Whether tensor cores can make this product, and would be faster than plain arithmetic. */
export function suitsTensorCores(product: Product, architecture: number, tf32: boolean): boolean {
  const { batch, a, b, c } = product;
  if (architecture < (firstArchitectures[a.dtype] ?? Infinity) || (a.dtype === 'float32' && !tf32)) return false;
  if (batch.length > maxBatchAxes || Math.max(...batch, c.rows, c.columns, a.columns) > maxTiledLength) return false;
  // Tiles are counted in 32 bits.
  if (sizeOf(batch) * Math.ceil(c.rows / 16) * Math.ceil(c.columns / 16) >= 2 ** 31) return false;
  const work = c.rows * c.columns * a.columns;
  if (work < minMatrixWork || a.columns < 16) return false;
  const isVector = Math.min(c.rows, c.columns) === 1;
  if (isVector && (work < minVectorWork || (c.rows === 1 ? b.rowStride : a.columnStride) === 1)) return false;
  return !needsCopies(product) || (!isVector && sizeOf(batch) * work >= minWorkToCopy);
}

/** Whether a factor has to be copied for the tensor cores' kernel. */
export function needsCopies({ batch, a, b }: Product): boolean {
  return !(isLoadable(batch, a) && isLoadable(batch, transpose(b)));
}

/** For a product that `suitsTensorCores`. */
export function tileForTensorCores(product: Product, target: Target): TiledProduct {
  const partition = choosePartition(product, target);
  const { tiling, parts } = partition;
  const partitionOf = (each: Product): Partition =>
    each.epilogue ? choosePartition(each, { ...target, tiling }) : partition;
  return {
    parts,
    plan: (each, partStride) => planTiles(each, partitionOf(each), partStride, target),
    countTiles: (each) => partitionOf(each).tiles,
    takes: (each) => each.batch.length <= maxBatchAxes + 1 && fitsTiles(each, tiling),
  };
}

/** The layout of a stack of matrices, in which a batch axis that only repeats them has the length 1. */
function layoutOf(batch: Shape, x: Stack): ArrayLayout {
  const { rows, columns, rowStride, columnStride, batchStrides, misalignment } = x;
  return {
    shape: [...batch.map((length, axis) => (batchStrides[axis] === 0 ? 1 : length)), rows, columns],
    strides: [...batchStrides, rowStride, columnStride],
    misalignment,
  };
}

/** Whether tiles of a factor, whose rows run along the sum, can be copied asynchronously and then read at full speed. */
function isLoadable(batch: Shape, x: Matrices): boolean {
  const { isAligned, isRowMajor } = classOf(x.dtype as 'float16', layoutOf(batch, x));
  // Tensor cores cannot transpose single bytes.
  return isAligned && (isRowMajor || dtypes[x.dtype].bytes > 1);
}

/** A factor, whose rows run along the sum, as the kernel reads it: where it is, or else in a copy. */
function planFactor(batch: Shape, x: Matrices): [Matrices, (...args: Parameters<Plan>) => NDArray] {
  if (isLoadable(batch, x)) return [x, (_, operands) => operands[x.operand]];
  // The copy keeps the order of memory where it may.
  const isTurned = dtypes[x.dtype].bytes > 1 && Math.abs(x.rowStride || Infinity) < Math.abs(x.columnStride);
  const source = isTurned ? transpose(x) : x;
  const { shape, strides } = layoutOf(batch, source);
  const aligned = alignedStrides({ shape, dtype: x.dtype });
  const copy = {
    ...source,
    misalignment: 0,
    rowStride: aligned.at(-2) as number,
    columnStride: 1,
    batchStrides: x.batchStrides.map((stride, axis) => stride && (aligned[axis] as number)),
  };
  return [
    isTurned ? transpose(copy) : copy,
    (temporaries, operands) => alignedCopy(temporaries, view(temporaries, operands[x.operand], shape, strides)),
  ];
}

function planTiles(
  { batch, a, b, c, epilogue }: Product,
  partition: Partition,
  partStride: number,
  target: Target,
): Plan {
  const { tiling, parts, partSteps, tiles } = partition;
  const [left, leftArray] = planFactor(batch, a);
  const [right, rightArray] = planFactor(batch, transpose(b));
  const hasParts = parts > 1;
  const result = hasParts
    ? layoutOf([parts, ...batch], { ...c, batchStrides: [partStride, ...c.batchStrides] })
    : layoutOf(batch, c);
  const variant = { tiling, input: a.dtype, output: c.dtype, batchAxes: batch.length, hasParts };
  const work = epilogue && tileEpilogueOf(epilogue);
  const others = epilogue?.operands.map((x) => layoutOf(batch, withoutRepeats(x))) ?? [];
  const launch = planTileLaunch(
    `matmul ${JSON.stringify(variant)} ${keyOf(work)}`,
    () => tensorKernel(variant, work),
    [result, layoutOf(batch, left), layoutOf(batch, transpose(right)), ...others],
    tiles,
    target,
  );
  const sizes = [partSteps];
  return (temporaries, operands, scalars) => {
    const arrays = [operands[c.operand], leftArray(temporaries, operands), rightArray(temporaries, operands)];
    if (scalars) launch(temporaries.stream, [...arrays, ...operands.slice(3)], [partSteps, ...scalars]);
    else launch(temporaries.stream, arrays, sizes);
  };
}

/** Matrices whose rows or columns are all the same, with only one of those. */
function withoutRepeats(x: Stack): Stack {
  return { ...x, rows: x.rowStride === 0 ? 1 : x.rows, columns: x.columnStride === 0 ? 1 : x.columns };
}
