// Products by our own kernels: in tiles, or where little is read twice, as reductions.

import type { NDArray } from '@cu/array';
import {
  Addressing,
  conversion,
  dot,
  limitsOf,
  maskOf,
  overwritingProgram,
  plain,
  type Reducer,
  reductionOp,
  runCall,
  type Temporaries,
  vectorLength,
  viewOf,
  widestAccess,
} from '@cu/array/internal';
import { type Matrices, type Product, transpose, transposed } from './product.ts';
import { tileKernel } from './tile-kernel.ts';
import { type Loading, loadsPerThread } from './tile-loader.ts';
import { choosePartition, type Partition, sumType, type Tiling } from './tiling.ts';

/** Results of up to this many elements would leave most of the smallest tile idle. */
const maxReducedSize = 64;
const maxBlocks = 2 ** 31 - 1;

/** Enqueues a product whose result is not empty. */
export function multiplyByKernels(temporaries: Temporaries, given: Product): void {
  const product = given.c.rowStride === 1 ? transposed(given) : given;
  const { a, c } = product;
  const isThin = a.columns === 0 || c.rows === 1 || c.columns === 1 || c.rows * c.columns <= maxReducedSize;
  const partition = isThin ? undefined : choosePartition(product, limitsOf(temporaries.stream).multiprocessors);
  if (!partition || partition.blocks > maxBlocks) multiplyByReduction(temporaries, given);
  else if (partition.parts === 1) launchTiles(temporaries, product, partition, 0);
  else multiplyInParts(temporaries, product, partition);
}

function multiplyByReduction(temporaries: Temporaries, { batch, a, b, c }: Product): void {
  const shape = [...batch, c.rows, c.columns, a.columns];
  const view = ({ array, batchStrides }: Matrices, ...strides: number[]): NDArray =>
    temporaries.add(viewOf(array, { shape, strides: [...batchStrides, ...strides], offset: array.offset }));
  const inputs = [view(a, a.rowStride, 0, a.columnStride), view(b, 0, b.columnStride, b.rowStride)];
  reduceInto(temporaries, inputs, -1, dot(a.array.dtype, b.array.dtype), { batch, c });
}

/** For few tiles with long sums: blocks take a part of the sum each, and the parts are then added in a fixed order. */
function multiplyInParts(temporaries: Temporaries, product: Product, partition: Partition): void {
  const { batch, a, c } = product;
  const sums = sumType(a.array.dtype);
  const array = temporaries.empty([partition.parts, ...batch, c.rows, c.columns], sums);
  const [partStride, ...batchStrides] = array.strides.slice(0, -2) as [number, ...number[]];
  const parts = { ...c, array, batchStrides, rowStride: c.columns, columnStride: 1 };
  launchTiles(temporaries, { ...product, c: parts }, partition, partStride);
  reduceInto(temporaries, [array], 0, plain('add', sums, sums), product);
}

/** The launches of a reduction are cached by its identity, so each is made once. */
const reducers = new Map<string, Reducer>();

function reduceInto(
  { stream }: Temporaries,
  inputs: readonly NDArray[],
  axis: number,
  reducer: Reducer,
  { batch, c }: Pick<Product, 'batch' | 'c'>,
): void {
  const { dtype, offset } = c.array;
  const key = `${reducer.inputs} ${dtype}`;
  const known = reducers.get(key) ?? { ...reducer, outputs: [dtype] };
  reducers.set(key, known);
  const strides = [...c.batchStrides, c.rowStride, c.columnStride];
  using out = viewOf(c.array, { shape: [...batch, c.rows, c.columns], strides, offset });
  const { shape } = inputs[0] as NDArray;
  const op = reductionOp('matmul', conversion(reducer.inputs), known);
  runCall(stream, { op, shape, axes: maskOf([(axis + shape.length) % shape.length]), operands: inputs, scalars: [0] }, [
    out,
  ]);
}

function launchTiles(
  { stream }: Temporaries,
  { batch, a, b, c }: Product,
  partition: Partition,
  partStride: number,
): void {
  const { tiling, parts, partLength, blocks } = partition;
  const { rows, columns, run } = tiling;
  const [left, right] = [a, transpose(b)];
  const still = batch.map(() => 0);
  // From a block's index: where it starts in each array, and then in the sum, in the rows and in the columns.
  const addressing = new Addressing(
    [parts, ...batch, Math.ceil(c.rows / rows), Math.ceil(c.columns / columns)],
    [
      [partLength * a.columnStride, ...a.batchStrides, rows * a.rowStride, 0],
      [partLength * b.rowStride, ...b.batchStrides, 0, columns * b.columnStride],
      [partStride, ...c.batchStrides, rows * c.rowStride, columns * c.columnStride],
      [partLength, ...still, 0, 0],
      [0, ...still, rows, 0],
      [0, ...still, 0, columns],
    ],
  );
  const variant = {
    tiling,
    input: a.array.dtype,
    output: c.array.dtype,
    left: loadingOf(left, rows, tiling),
    right: loadingOf(right, columns, tiling),
    storeWidth: vectorWidth(c, run),
  };
  const key = `matmul ${addressing.key} ${JSON.stringify(variant)}`;
  const sizes = [c.rows, c.columns, a.columns, partLength];
  const strides = [left, right, c].flatMap(({ rowStride, columnStride }) => [rowStride, columnStride]);
  const tiles = overwritingProgram(key, () => tileKernel(variant, addressing));
  const args = [c.array, a.array, b.array, ...[...sizes, ...strides].map(BigInt), ...addressing.args];
  tiles.launch(stream, { grid: blocks, block: tiling.threads }, ...args);
}

/** How to read tiles of `x`, whose rows run along the sum, so that neighbouring threads read neighbouring memory. */
function loadingOf(x: Matrices, tileRows: number, tiling: Tiling): Loading {
  const isAlongSum = Math.abs(x.columnStride) <= Math.abs(x.rowStride);
  const most = Math.min(loadsPerThread(tileRows, tiling), tiling.depth);
  return { isAlongSum, width: vectorWidth(isAlongSum ? x : transpose(x), most) };
}

/** How many elements of a row one access takes: `most`, or 16 bytes, if all rows are made of such aligned vectors; else 1. */
function vectorWidth({ array, columns, rowStride, columnStride, batchStrides }: Matrices, most: number): number {
  const wanted = Math.min(most, vectorLength(array.dtype));
  return columnStride === 1 && widestAccess(array, [columns, rowStride, ...batchStrides]) >= wanted ? wanted : 1;
}
