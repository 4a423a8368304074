// Products that end in a reduction: those in which little is read twice, and those whose sums are cut in parts.

import type { NDArray, Shape } from '@cu/array';
import {
  type Call,
  conversion,
  dot,
  maskOf,
  plain,
  type Reducer,
  reductionOp,
  runCall,
  type Temporaries,
} from '@cu/array/internal';
import { view } from '../views.ts';
import { newLayout, type Plan, type Product, sumType, type TiledProduct } from './problem/product.ts';

/** Enqueues what comes before the reduction, and gives that. Its results are the product's, in C order. */
export type Reduction = (temporaries: Temporaries, a: NDArray, b: NDArray) => Call;

/** Each element of the result is the reduction of a row and a column. `product` must not have been transposed. */
export function planDots({ batch, a, b, c }: Product): Reduction {
  const shape = [...batch, c.rows, c.columns, a.columns];
  const leftStrides = [...a.batchStrides, a.rowStride, 0, a.columnStride];
  const rightStrides = [...b.batchStrides, 0, b.columnStride, b.rowStride];
  const callFor = planCall(shape, shape.length - 1, dot(a.dtype, b.dtype, c.dtype));
  return (temporaries, left, right) =>
    callFor([view(temporaries, left, shape, leftStrides), view(temporaries, right, shape, rightStrides)]);
}

/** For few tiles with long sums: blocks take a part of the sum each, and the parts are then added in a fixed order. */
export function planParts(product: Product, tiled: TiledProduct): Reduction {
  const { batch, a, c } = product;
  const { shape, strides, dtype, misalignment } = newLayout(
    [tiled.parts, ...batch, c.rows, c.columns],
    sumType(a.dtype),
  );
  const [partStride, ...batchStrides] = strides.slice(0, -2) as [number, ...number[]];
  const parts = { ...c, dtype, misalignment, batchStrides, rowStride: c.columns, columnStride: 1 };
  const multiply = tiled.plan({ ...product, c: parts }, partStride);
  const callFor = planCall(shape, 0, { ...plain('add', dtype, dtype), outputs: [c.dtype] });
  return (temporaries, left, right) => {
    const sums = temporaries.empty(shape, dtype);
    multiply(temporaries, [left, right, sums]);
    return callFor([sums]);
  };
}

/** The plan that runs a reduction at once, into the result of `product`. */
export function runningAtOnce(reduction: Reduction, { batch, c }: Product): Plan {
  const shape = [...batch, c.rows, c.columns];
  const strides = [...c.batchStrides, c.rowStride, c.columnStride];
  return (temporaries, [left, right, result]) => {
    runCall(temporaries.stream, reduction(temporaries, left, right), [view(temporaries, result, shape, strides)]);
  };
}

/** The launches of a reduction are cached by its identity, so each is made once. */
const reducers = new Map<string, Reducer>();

function planCall(shape: Shape, axis: number, reducer: Reducer): (operands: readonly NDArray[]) => Call {
  const key = `${reducer.inputs} ${reducer.outputs}`;
  const known = reducers.get(key) ?? reducer;
  reducers.set(key, known);
  const op = reductionOp('matmul', conversion(reducer.inputs), known);
  const [axes, scalars] = [maskOf([axis]), [0]];
  return (operands) => ({ op, shape, axes, operands, scalars });
}
