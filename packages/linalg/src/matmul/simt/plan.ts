// Products by plain arithmetic, for the types and the devices that tensor cores do not serve.

import { Addressing, overwritingProgram, vectorLength, widestAccess } from '@cu/array/internal';
import { keyOf, variationOf } from '../problem/epilogue.ts';
import {
  type Matrices,
  type Plan,
  type Product,
  type Stack,
  type TiledProduct,
  transpose,
} from '../problem/product.ts';
import { simtKernel } from './kernel.ts';
import { type Loading, loadsPerThread } from './loader.ts';
import type { Reading } from './store.ts';
import { choosePartition, countTiles, type Partition, type Tiling } from './tiling.ts';

const maxBlocks = 2 ** 31 - 1;

/** Nothing if the product has more tiles than a grid has blocks. */
export function tileForSimt(product: Product, multiprocessors: number): TiledProduct | undefined {
  const partition = choosePartition(product, multiprocessors);
  if (partition.blocks > maxBlocks) return undefined;
  return {
    parts: partition.parts,
    plan: (each, partStride) => planTiles(each, partition, partStride),
    countTiles: (each) => countTiles(each, partition.tiling),
    takes: (each) => countTiles(each, partition.tiling) <= maxBlocks,
  };
}

function planTiles(product: Product, partition: Partition, partStride: number): Plan {
  const { batch, a, b, c, epilogue } = product;
  const { tiling, parts, partLength } = partition;
  const others = epilogue?.operands ?? [];
  const { rows, columns, run } = tiling;
  const [left, right] = [a, transpose(b)];
  const still = batch.map(() => 0);
  // From a block's index: where it starts in a, b and c; in the sum, the rows and the columns; and in the epilogue's operands.
  const addressing = new Addressing(
    [parts, ...batch, Math.ceil(c.rows / rows), Math.ceil(c.columns / columns)],
    [
      [partLength * a.columnStride, ...a.batchStrides, rows * a.rowStride, 0],
      [partLength * b.rowStride, ...b.batchStrides, 0, columns * b.columnStride],
      [partStride, ...c.batchStrides, rows * c.rowStride, columns * c.columnStride],
      [partLength, ...still, 0, 0],
      [0, ...still, rows, 0],
      [0, ...still, 0, columns],
      ...others.map((x) => [0, ...x.batchStrides, rows * x.rowStride, columns * x.columnStride]),
    ],
  );
  const variant = {
    tiling,
    input: a.dtype,
    output: c.dtype,
    left: loadingOf(left, rows, tiling),
    right: loadingOf(right, columns, tiling),
    storeWidth: vectorWidth(c, run),
  };
  const work = epilogue && { ...epilogue, operands: others.map((x) => readingOf(x, variant.storeWidth)) };
  const key = `matmul ${addressing.key} ${JSON.stringify(variant)} ${keyOf(work)}`;
  const sizes = [c.rows, c.columns, a.columns, partLength];
  const strides = [left, right, c, ...others].flatMap(({ rowStride, columnStride }) => [rowStride, columnStride]);
  const tiles = overwritingProgram(key, () => simtKernel(variant, addressing, work));
  const size = { grid: parts * countTiles(product, tiling), block: tiling.threads };
  const args = [...[...sizes, ...strides].map(BigInt), ...addressing.args];
  return ({ stream }, operands, scalars) => {
    const rest = scalars ? [...args, ...operands.slice(3), ...scalars] : args;
    tiles.launch(stream, size, operands[c.operand], operands[a.operand], operands[b.operand], ...rest);
  };
}

function readingOf(x: Stack, storeWidth: number): Reading {
  return { ...variationOf(x), width: vectorWidth(x, storeWidth) };
}

/** How to read tiles of `x`, whose rows run along the sum, so that neighbouring threads read neighbouring memory. */
function loadingOf(x: Matrices, tileRows: number, tiling: Tiling): Loading {
  const isAlongSum = Math.abs(x.columnStride) <= Math.abs(x.rowStride);
  const most = Math.min(loadsPerThread(tileRows, tiling), tiling.depth);
  return { isAlongSum, width: vectorWidth(isAlongSum ? x : transpose(x), most) };
}

/** How many elements of a row one access takes: `most`, or 16 bytes, if all rows are made of such aligned vectors; else 1. */
function vectorWidth(x: Stack, most: number): number {
  const { dtype, misalignment, columns, rowStride, columnStride, batchStrides } = x;
  const wanted = Math.min(most, vectorLength(dtype));
  const widest = widestAccess({ dtype, misalignment }, [columns, rowStride, ...batchStrides]);
  return columnStride === 1 && widest >= wanted ? wanted : 1;
}
