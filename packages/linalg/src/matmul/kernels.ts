// Products by our own kernels: in tiles, or where little is read twice, as reductions.

import type { DType, NDArray, Shape } from '@cu/array';
import {
  isRecording,
  type OperandLayout,
  type ProductOp,
  perform,
  recordProduct,
  Temporaries,
} from '@cu/array/internal';
import type { StreamState } from '@cu/context/internal';
import { PlanCache } from '../plan-cache.ts';
import { type Target, targetOf } from '../target.ts';
import {
  newLayout,
  type Operands,
  type Plan,
  type Product,
  productOf,
  type TiledProduct,
  transposed,
} from './problem/product.ts';
import { planDots, planParts, type Reduction, runningAtOnce } from './reduced.ts';
import { tileForSimt } from './simt/plan.ts';
import { suitsTensorCores, tileForTensorCores } from './tensor/plan.ts';

/** Results of up to this many elements would leave most of the smallest tile idle. */
const maxReducedSize = 64;

/** An epilogue's operands can keep a stack from being one tall matrix. Two kernels are faster if that takes this many times the tiles. */
const maxTileGrowth = 1.1;

const plans = new PlanCache<Plan>();
const recordings = new PlanCache<ProductOp | Reduction>();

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
  // The factors do not imply the shape, since a converted copy has only one of the matrices that its source repeats.
  const settings = [target, tf32, dtype, shape];
  const recording =
    recordings.get(factors, settings) ??
    recordings.set(factors, settings, recordingFor(layoutOf(a), layoutOf(b), newLayout(shape, dtype), target, tf32));
  if (typeof recording !== 'function') return recordProduct(stream, recording, shape, factors);
  using temporaries = new Temporaries(stream);
  return perform(stream, recording(temporaries, a, b), shape)[0];
}

/** A plan must not refer to an array. */
function layoutOf({ shape, strides, dtype, misalignment }: NDArray): OperandLayout {
  return { shape, strides, dtype, misalignment };
}

/** The tiles are chosen for the product alone, so that its sums are the same with any epilogue. */
function recordingFor(
  a: OperandLayout,
  b: OperandLayout,
  c: OperandLayout,
  target: Target,
  tf32: boolean,
): ProductOp | Reduction {
  const given = productOf(a, b, c);
  const product = orientedFor(given, given);
  const tiled = tile(product, target, tf32);
  if (!tiled) return planDots(given);
  if (tiled.parts > 1) return planParts(product, tiled);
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
      // A single row or column is read as if it were broadcast, and so also by threads that race with the one that stores it.
      if (epilogue?.isInPlace && Math.min(whole.c.rows, whole.c.columns) === 1) return undefined;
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
  if (!tiled) return runningAtOnce(planDots(given), given);
  return tiled.parts === 1 ? tiled.plan(product, 0) : runningAtOnce(planParts(product, tiled), product);
}

function tile(product: Product, target: Target, tf32: boolean): TiledProduct | undefined {
  const { a, c } = product;
  if (a.columns === 0 || c.rows * c.columns <= maxReducedSize) return undefined;
  if (suitsTensorCores(product, target.architecture, tf32)) return tileForTensorCores(product, target);
  return c.rows === 1 || c.columns === 1 ? undefined : tileForSimt(product, target.multiprocessors);
}
