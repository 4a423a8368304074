// Products by our own kernels: in tiles, or where little is read twice, as reductions.

import type { NDArray, Shape } from '@cu/array';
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
import { PlanCache } from '../plan-cache.ts';
import { type Matrices, newLayout, type Operands, type Product, productOf, transpose, transposed } from './product.ts';
import { tileKernel } from './tile-kernel.ts';
import { type Loading, loadsPerThread } from './tile-loader.ts';
import { choosePartition, type Partition, sumType, type Tiling } from './tiling.ts';

/** Results of up to this many elements would leave most of the smallest tile idle. */
const maxReducedSize = 64;
const maxBlocks = 2 ** 31 - 1;

/** Enqueues work that has been planned for arrays with the layouts of `operands`. */
type Plan = (temporaries: Temporaries, operands: Operands) => void;

const plans = new PlanCache<Plan>();

/** Enqueues a product whose result is not empty. */
export function multiplyByKernels(temporaries: Temporaries, operands: Operands): void {
  const { multiprocessors } = limitsOf(temporaries.stream);
  const settings = [multiprocessors];
  const plan =
    plans.get(operands, settings) ??
    plans.set(operands, settings, planProduct(productOf(...operands), multiprocessors));
  plan(temporaries, operands);
}

function planProduct(given: Product, multiprocessors: number): Plan {
  const product = given.c.rowStride === 1 ? transposed(given) : given;
  const { a, c } = product;
  const isThin = a.columns === 0 || c.rows === 1 || c.columns === 1 || c.rows * c.columns <= maxReducedSize;
  const partition = isThin ? undefined : choosePartition(product, multiprocessors);
  if (!partition || partition.blocks > maxBlocks) return planDots(given);
  return partition.parts === 1 ? planTiles(product, partition, 0) : planParts(product, partition);
}

function planDots(product: Product): Plan {
  const { batch, a, b, c } = product;
  const shape = [...batch, c.rows, c.columns, a.columns];
  const leftStrides = [...a.batchStrides, a.rowStride, 0, a.columnStride];
  const rightStrides = [...b.batchStrides, 0, b.columnStride, b.rowStride];
  const reduce = planReduction(shape, shape.length - 1, dot(a.dtype, b.dtype), product);
  return (temporaries, operands) => {
    const left = view(temporaries, operands[a.operand], shape, leftStrides);
    const right = view(temporaries, operands[b.operand], shape, rightStrides);
    reduce(temporaries, [left, right], operands[c.operand]);
  };
}

/** For few tiles with long sums: blocks take a part of the sum each, and the parts are then added in a fixed order. */
function planParts(product: Product, partition: Partition): Plan {
  const { batch, a, c } = product;
  const { shape, strides, dtype, misalignment } = newLayout(
    [partition.parts, ...batch, c.rows, c.columns],
    sumType(a.dtype),
  );
  const [partStride, ...batchStrides] = strides.slice(0, -2) as [number, ...number[]];
  const parts = { ...c, dtype, misalignment, batchStrides, rowStride: c.columns, columnStride: 1 };
  const multiply = planTiles({ ...product, c: parts }, partition, partStride);
  const reduce = planReduction(shape, 0, plain('add', dtype, dtype), product);
  return (temporaries, operands) => {
    const sums = temporaries.empty(shape, dtype);
    multiply(temporaries, [operands[0], operands[1], sums]);
    reduce(temporaries, [sums], operands[2]);
  };
}

/** The launches of a reduction are cached by its identity, so each is made once. */
const reducers = new Map<string, Reducer>();

/** Reduces one axis of inputs that have this shape, into the result of a product. */
function planReduction(shape: Shape, axis: number, reducer: Reducer, { batch, c }: Product) {
  const key = `${reducer.inputs} ${c.dtype}`;
  const known = reducers.get(key) ?? { ...reducer, outputs: [c.dtype] };
  reducers.set(key, known);
  const op = reductionOp('matmul', conversion(reducer.inputs), known);
  const [axes, scalars] = [maskOf([axis]), [0]];
  const resultShape = [...batch, c.rows, c.columns];
  const resultStrides = [...c.batchStrides, c.rowStride, c.columnStride];
  return (temporaries: Temporaries, operands: readonly NDArray[], result: NDArray): void => {
    const out = view(temporaries, result, resultShape, resultStrides);
    runCall(temporaries.stream, { op, shape, axes, operands, scalars }, [out]);
  };
}

function view(temporaries: Temporaries, x: NDArray, shape: Shape, strides: readonly number[]): NDArray {
  return temporaries.add(viewOf(x, { shape, strides, offset: x.offset }));
}

function planTiles({ batch, a, b, c }: Product, partition: Partition, partStride: number): Plan {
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
    input: a.dtype,
    output: c.dtype,
    left: loadingOf(left, rows, tiling),
    right: loadingOf(right, columns, tiling),
    storeWidth: vectorWidth(c, run),
  };
  const key = `matmul ${addressing.key} ${JSON.stringify(variant)}`;
  const sizes = [c.rows, c.columns, a.columns, partLength];
  const strides = [left, right, c].flatMap(({ rowStride, columnStride }) => [rowStride, columnStride]);
  const tiles = overwritingProgram(key, () => tileKernel(variant, addressing));
  const size = { grid: blocks, block: tiling.threads };
  const args = [...[...sizes, ...strides].map(BigInt), ...addressing.args];
  return ({ stream }, operands) =>
    tiles.launch(stream, size, operands[c.operand], operands[a.operand], operands[b.operand], ...args);
}

/** How to read tiles of `x`, whose rows run along the sum, so that neighbouring threads read neighbouring memory. */
function loadingOf(x: Matrices, tileRows: number, tiling: Tiling): Loading {
  const isAlongSum = Math.abs(x.columnStride) <= Math.abs(x.rowStride);
  const most = Math.min(loadsPerThread(tileRows, tiling), tiling.depth);
  return { isAlongSum, width: vectorWidth(isAlongSum ? x : transpose(x), most) };
}

/** How many elements of a row one access takes: `most`, or 16 bytes, if all rows are made of such aligned vectors; else 1. */
function vectorWidth(x: Matrices, most: number): number {
  const { dtype, misalignment, columns, rowStride, columnStride, batchStrides } = x;
  const wanted = Math.min(most, vectorLength(dtype));
  const widest = widestAccess({ dtype, misalignment }, [columns, rowStride, ...batchStrides]);
  return columnStride === 1 && widest >= wanted ? wanted : 1;
}
