// A matrix product as plain numbers, which is what both engines work from. Strides count elements.

import type { DType, NDArray, Shape } from '@cu/array';
import {
  broadcastShapes,
  broadcastStrides,
  collapse,
  contiguousStrides,
  type Epilogue,
  type OperandLayout,
  shapeOf,
  showShape,
  type Temporaries,
  workingType,
} from '@cu/array/internal';
import { cudaError, dtypes } from '@cu/base';

/** The arrays of a call: the two factors, the result, and the operands of an epilogue. */
export type Operands = readonly [a: NDArray, b: NDArray, c: NDArray, ...others: NDArray[]];

/** A stack of matrices in an array. An axis that is broadcast, or has one element, has the stride 0. */
export interface Stack extends Pick<OperandLayout, 'dtype' | 'misalignment'> {
  readonly rows: number;
  readonly columns: number;
  readonly rowStride: number;
  readonly columnStride: number;
  readonly batchStrides: readonly number[];
}

/** A factor or the result. */
export interface Matrices extends Stack {
  /** Which of the `Operands` they are in. */
  readonly operand: 0 | 1 | 2;
}

/** An `Epilogue`, whose operands are stacks like the result. They are the last of the `Operands`, in this order. */
export interface MatrixEpilogue extends Pick<Epilogue, 'formula' | 'name' | 'isInPlace'> {
  readonly operands: readonly Stack[];
}

/** `c = a b`, or `c = epilogue(a b)`, at each position of `batch`. That has no axis of length 1, so a single product has none. */
export interface Product {
  readonly batch: Shape;
  readonly a: Matrices;
  readonly b: Matrices;
  readonly c: Matrices;
  readonly epilogue?: MatrixEpilogue | undefined;
}

/** Enqueues work that has been planned for arrays with the layouts of `operands`. `scalars` are those of an epilogue. */
export type Plan = (temporaries: Temporaries, operands: Operands, scalars?: readonly unknown[]) => void;

/** A product that has been cut into tiles. */
export interface TiledProduct {
  /** How many blocks share each sum. */
  readonly parts: number;
  /** Each part of the sum has a result of its own, `partStride` elements after the last one's. */
  plan(product: Product, partStride: number): Plan;
  /** How many of its tiles the same product takes when it is stacked in another way. */
  countTiles(product: Product): number;
  /** Whether its kernel can compute the same product with this one's epilogue. */
  takes(product: Product): boolean;
}

/** What products of `dtype` are summed in. Integers wrap alike at any greater width, and a bool is 0 or 1. */
export function sumType(dtype: DType): DType {
  const { kind, bytes } = dtypes[dtype];
  return bytes < 4 && kind !== 'float' ? 'uint32' : workingType(dtype);
}

/** The shape of NumPy's `a @ b`. Throws if there is none. */
export function resultShape(call: string, a: Shape, b: Shape): Shape {
  const refuse = (reason: string) =>
    cudaError('CU_SHAPE_MISMATCH', `${call} cannot multiply the shapes ${showShape(a)} and ${showShape(b)}.`, reason);
  if (a.length === 0 || b.length === 0) throw refuse('Each needs an axis. To scale an array, use x.mul(factor).');
  const [columns, rows] = [a.at(-1), b.at(b.length > 1 ? -2 : -1)];
  if (columns !== rows) throw refuse(`The first has rows of ${columns}, and the second has columns of ${rows}.`);
  const batch = broadcastShapes(`${call}, for the axes before its matrices,`, [a.slice(0, -2), b.slice(0, -2)]);
  return shapeOf(call, [...batch, ...a.slice(-2, -1), ...b.slice(1).slice(-1)]);
}

/** The layout that an array will have once it is allocated. */
export function newLayout(shape: Shape, dtype: DType): OperandLayout {
  return { shape, strides: contiguousStrides(shape), dtype, misalignment: 0 };
}

/** `a b` into `c`, which has their `resultShape`. A vector is a row on the left, and a column on the right. */
export function productOf(a: OperandLayout, b: OperandLayout, c: OperandLayout, epilogue?: Epilogue): Product {
  const [hasRows, hasColumns] = [a.shape.length > 1, b.shape.length > 1];
  const shape = c.shape.slice(0, c.shape.length - Number(hasRows) - Number(hasColumns));
  const stacks = [stackOf(a, hasRows, true, shape), stackOf(b, true, hasColumns, shape)];
  for (const x of [c, ...(epilogue?.operands ?? [])]) stacks.push(stackOf(x, hasRows, hasColumns, shape));
  const stridesOfEach = stacks.map(({ batchStrides }) => batchStrides);
  const { shape: batch, strides } = collapse(shape, stridesOfEach);
  const collapsed = stacks.map((stack, at) => ({ ...stack, batchStrides: strides[at] as number[] }));
  const at = (operand: number) => ({ ...collapsed[operand], operand }) as Matrices;
  const work = epilogue && { ...epilogue, operands: collapsed.slice(3) };
  return withTallerRows({ batch, a: at(0), b: at(1), c: at(2), epilogue: work });
}

/** The same product with its result transposed: the transposes of `b` and `a`, in that order. */
export function transposed({ batch, a, b, c, epilogue }: Product): Product {
  const turned = epilogue && { ...epilogue, operands: epilogue.operands.map(transpose) };
  return { batch, a: transpose(b), b: transpose(a), c: transpose(c), epilogue: turned };
}

/** Each matrix with its rows as its columns. */
export function transpose<X extends Stack>(x: X): X {
  return { ...x, rows: x.columns, columns: x.rows, rowStride: x.columnStride, columnStride: x.rowStride };
}

/** The distance between rows, if each row is contiguous and ends before the next begins. */
export function pitchOf({ rows, columns, rowStride, columnStride }: Stack): number | undefined {
  if (columns > 1 && columnStride !== 1) return undefined;
  if (rows === 1) return columns;
  return rowStride >= columns ? rowStride : undefined;
}

function stackOf(array: OperandLayout, hasRows: boolean, hasColumns: boolean, batch: Shape): Stack {
  const { dtype, misalignment } = array;
  const [shape, strides] = [[...array.shape], [...array.strides]];
  const take = (exists: boolean): [length: number, stride: number] => {
    const [length, stride] = exists ? [shape.pop() as number, strides.pop() as number] : [1, 0];
    return [length, length === 1 ? 0 : stride];
  };
  const [[columns, columnStride], [rows, rowStride]] = [take(hasColumns), take(hasRows)];
  const batchStrides = broadcastStrides({ shape, strides }, batch);
  return { dtype, misalignment, rows, columns, rowStride, columnStride, batchStrides };
}

/** A stack times one matrix is one tall matrix times that, if the stack's rows are evenly spaced. That is much faster. */
function withTallerRows(product: Product): Product {
  const { batch, a, b, c, epilogue } = product;
  if (b.batchStrides.at(-1) !== 0) return product;
  const isEven = (x: Stack): boolean => x.rows === 1 || x.batchStrides.at(-1) === x.rows * x.rowStride;
  const taller = <X extends Stack>(x: X): X => ({
    ...x,
    rows: x.rows * (batch.at(-1) as number),
    rowStride: x.rows === 1 ? x.batchStrides.at(-1) : x.rowStride,
    batchStrides: x.batchStrides.slice(0, -1),
  });
  const [left, result] = [taller(a), taller(c)];
  const hasPitches = pitchOf(left) !== undefined && pitchOf(result) !== undefined;
  if (!hasPitches || ![a, c, ...(epilogue?.operands ?? [])].every(isEven)) return product;
  return {
    batch: batch.slice(0, -1),
    a: left,
    b: { ...b, batchStrides: b.batchStrides.slice(0, -1) },
    c: result,
    epilogue: epilogue && { ...epilogue, operands: epilogue.operands.map(taller) },
  };
}
