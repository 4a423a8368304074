// Products by our own kernels: in tiles, or where little is read twice, as reductions.

import type { DType, NDArray, Shape } from '@cu/array';
import {
  conversion,
  dot,
  isRecording,
  maskOf,
  type OperandLayout,
  type ProductOp,
  plain,
  type Reducer,
  recordProduct,
  reductionOp,
  runCall,
  Temporaries,
} from '@cu/array/internal';
import type { StreamState } from '@cu/context/internal';
import { PlanCache } from '../plan-cache.ts';
import { type Target, targetOf } from '../target.ts';
import { view } from '../views.ts';
import {
  newLayout,
  type Operands,
  type Plan,
  type Product,
  productOf,
  sumType,
  type TiledProduct,
  transposed,
} from './problem/product.ts';
import { tileForSimt } from './simt/plan.ts';
import { suitsTensorCores, tileForTensorCores } from './tensor/plan.ts';

/** Results of up to this many elements would leave most of the smallest tile idle. */
const maxReducedSize = 64;

/** An epilogue's operands can keep a stack from being one tall matrix. Two kernels are faster if that takes this many times the tiles. */
const maxTileGrowth = 1.1;

const plans = new PlanCache<Plan>();
/** `null` for a product whose kernels take no epilogue. */
const ops = new PlanCache<ProductOp | null>();

/** Enqueues a product whose result is not empty. */
export function multiplyByKernels(temporaries: Temporaries, operands: Operands, tf32: boolean): void {
  const target = targetOf(temporaries.stream);
  const settings = [target, tf32];
  const plan =
    plans.get(operands, settings) ??
    plans.set(operands, settings, planProduct(productOf(operands[0], operands[1], operands[2]), target, tf32));
  plan(temporaries, operands);
}

/** Records a product in the scope that is open, so that later work can join its kernel. If it cannot, it returns nothing. */
export function recordByKernels(
  stream: StreamState,
  a: NDArray,
  b: NDArray,
  shape: Shape,
  dtype: DType,
  tf32: boolean,
): NDArray | undefined {
  if (!isRecording(stream)) return undefined;
  const factors = [a, b];
  const target = targetOf(stream);
  const settings = [target, tf32, dtype];
  let op = ops.get(factors, settings);
  if (op === undefined)
    op = ops.set(factors, settings, opFor(layoutOf(a), layoutOf(b), newLayout(shape, dtype), target, tf32));
  return op ? recordProduct(stream, op, shape, factors) : undefined;
}

/** A plan must not refer to an array. */
function layoutOf({ shape, strides, dtype, misalignment }: NDArray): OperandLayout {
  return { shape, strides, dtype, misalignment };
}

/** The tiles are chosen for the product alone, so that its sums are the same with any epilogue. */
function opFor(a: OperandLayout, b: OperandLayout, c: OperandLayout, target: Target, tf32: boolean): ProductOp | null {
  const given = productOf(a, b, c);
  const product = orientedFor(given, given);
  const tiled = tile(product, target, tf32);
  if (tiled?.parts !== 1) return null;
  const maxTiles = Math.max(target.multiprocessors, maxTileGrowth * tiled.countTiles(product));
  return {
    kind: 'product',
    name: 'matmul',
    inputs: [a.dtype, b.dtype],
    scalars: [],
    outputs: [c.dtype],
    plan(epilogue) {
      const whole = epilogue ? orientedFor(given, productOf(a, b, epilogue.result, epilogue)) : product;
      if (epilogue && (!tiled.takes(whole) || tiled.countTiles(whole) > maxTiles)) return undefined;
      const plan = tiled.plan(whole, 0);
      return (stream, arrays, scalars) => {
        using temporaries = new Temporaries(stream);
        plan(temporaries, arrays as Operands, scalars);
      };
    },
  };
}

/** `product`, transposed if the result of `model` has contiguous columns, since kernels store along rows. */
function orientedFor(model: Product, product: Product): Product {
  return model.c.rowStride === 1 ? transposed(product) : product;
}

function planProduct(given: Product, target: Target, tf32: boolean): Plan {
  const product = orientedFor(given, given);
  const tiled = tile(product, target, tf32);
  if (!tiled) return planDots(given);
  return tiled.parts === 1 ? tiled.plan(product, 0) : planParts(product, tiled);
}

function tile(product: Product, target: Target, tf32: boolean): TiledProduct | undefined {
  const { a, c } = product;
  if (a.columns === 0 || c.rows * c.columns <= maxReducedSize) return undefined;
  if (suitsTensorCores(product, target.architecture, tf32)) return tileForTensorCores(product, target);
  return c.rows === 1 || c.columns === 1 ? undefined : tileForSimt(product, target.multiprocessors);
}

function planDots(product: Product): Plan {
  const { batch, a, b, c } = product;
  const shape = [...batch, c.rows, c.columns, a.columns];
  const leftStrides = [...a.batchStrides, a.rowStride, 0, a.columnStride];
  const rightStrides = [...b.batchStrides, 0, b.columnStride, b.rowStride];
  const reduce = planReduction(shape, shape.length - 1, dot(a.dtype, b.dtype, c.dtype), product);
  return (temporaries, operands) => {
    const left = view(temporaries, operands[a.operand], shape, leftStrides);
    const right = view(temporaries, operands[b.operand], shape, rightStrides);
    reduce(temporaries, [left, right], operands[c.operand]);
  };
}

/** For few tiles with long sums: blocks take a part of the sum each, and the parts are then added in a fixed order. */
function planParts(product: Product, tiled: TiledProduct): Plan {
  const { batch, a, c } = product;
  const { shape, strides, dtype, misalignment } = newLayout(
    [tiled.parts, ...batch, c.rows, c.columns],
    sumType(a.dtype),
  );
  const [partStride, ...batchStrides] = strides.slice(0, -2) as [number, ...number[]];
  const parts = { ...c, dtype, misalignment, batchStrides, rowStride: c.columns, columnStride: 1 };
  const multiply = tiled.plan({ ...product, c: parts }, partStride);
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
