import { cudaError, type DType } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import type { FloatType } from '@cu/kernel';
import { conversion } from '../../codegen/formula.ts';
import { checkArray } from '../../core/checks.ts';
import { chooseStream } from '../../core/choose-stream.ts';
import type { IndexDType } from '../../core/dtype.ts';
import { axesOf, sameShape, shapeOf, showShape } from '../../core/layout.ts';
import { type NDArray, viewOf } from '../../core/ndarray.ts';
import type { MeanType, Promoted, SpreadType, SumType } from '../../core/promotion.ts';
import type { OutOptions, TypeOf } from '../elementwise/operand.ts';
import type { KeepsFloat, KeepsFloatWith } from '../generic-floats.ts';
import { performReduction, type ReduceOp } from './perform.ts';
import { type AnyOptions, builtInReduceOp, type ReductionName, reduceOpOf, reductionNames } from './table.ts';

/**
 * Which axes a reduction goes over.
 *
 * | method | gives | dtype for bools and integers | for floats | for complex | of no elements |
 * |---|---|---|---|---|---|
 * | `sum`, `prod` | The sum, the product | `int64`, or `uint64` if unsigned | the same | the same | 0, 1 |
 * | `mean` | The sum divided by the count | `float64` | the same | the same | NaN |
 * | `var`, `std` | The sum of squared distances from the mean, divided by the count minus `ddof`; the square root of that | `float64` | the same | real | NaN |
 * | `min`, `max` | NaN if there is one. Complex numbers go by their real parts first | the same | the same | the same | refused |
 * | `argmin`, `argmax` | The index of the first NaN, or else of the first extreme | `int64` | `int64` | `int64` | refused |
 * | `any`, `all` | Whether some, or all, are not zero | `bool` | `bool` | `bool` | false, true |
 * | `countNonzero` | How many are not zero. It takes no `dtype` or `out` | `int64` | `int64` | `int64` | 0 |
 * | `norm` | NumPy's `linalg.norm` | `float64` | the same | real | 0 |
 *
 * | option | meaning |
 * |---|---|
 * | `axis` | One axis or a list, counted from the end if negative. By default, all. Unlike NumPy's, `argmin` and `argmax` take a list too, and count the elements of those axes in C order. |
 * | `keepDims` | The reduced axes stay, with length 1. |
 * | `dtype` | For `sum`, `prod` and `mean`, the type that elements are converted to, and that of the result. For `var` and `std`, a real float type. For `argmin` and `argmax`, `'int32'` gives indices that read as plain numbers. |
 * | `ddof` | For `var` and `std`. It is 0 by default, and 1 for a sample's estimate. |
 * | `out` | An array of the result's shape, which is written and returned. It may be strided, or overlap the input. Its dtype may be any of the same kind or a higher one; unlike in NumPy, that does not change the type that is computed in. |
 * | `stream` | By default, the current one. |
 *
 * A reduction takes one launch if each result has few elements or there are very many results. Otherwise a second,
 * small launch combines what the blocks of the first have left in a temporary array.
 *
 * **Accuracy, and the same bits**
 *
 * Sums are added mostly in pairs, as a tree, so their error is close to that of NumPy's pairwise summation, along every
 * axis. `float16` and `bfloat16` are accumulated in `float32`, and rounded once. `var` and `std` read the data once and
 * merge means and squared distances, so a large mean does not cancel them.
 *
 * The order of the arithmetic follows from the shape, the strides, the dtypes and the axes alone. So a call gives the
 * same bits on every run, on any stream and at any alignment, and also on every device and on the simulator. The
 * exceptions are the bits of a NaN, and between the simulator and a GPU the last bits of math functions, such as the
 * powers in a norm. A view and its contiguous copy may differ by rounding. In a scope, the order also depends on the
 * work that the reduction is fused with.
 *
 * **Skipping NaNs**
 *
 * The following methods leave NaNs out, and have the dtypes of the plain methods. They take `axis`, `keepDims` and
 * `stream`.
 *
 * | method | also takes | if all elements are NaN |
 * |---|---|---|
 * | `nanSum`, `nanProd` | `dtype` | 0, 1 |
 * | `nanMean`, `nanMin`, `nanMax` | | NaN |
 * | `nanVar`, `nanStd` | `ddof` | NaN, as also if no more than `ddof` are left |
 * | `nanArgmin`, `nanArgmax` | `dtype` | `CU_INVALID_ARGUMENT` from each read of the result |
 * | `nanCumsum`, `nanCumprod` | `dtype`, and no `keepDims` | Running totals of 0, of 1 |
 *
 * As in NumPy, `nanArgmin` counts a NaN as `Infinity`, so where the least number is `Infinity` it can give the index of
 * a NaN. The same goes for `nanArgmax` and `-Infinity`.
 */
export interface AxisOptions extends StreamOptions {
  /** One axis or several. By default it is all, and the result has no axes. */
  readonly axis?: number | readonly number[];
  /** Whether those axes stay, with length 1, so that the result broadcasts against the array. */
  readonly keepDims?: boolean;
}

/** A method whose result has dtype `R`, or that of `dtype` if it takes one among `Choices`, or that of `out`. */
interface Reduce<R extends DType, Choices extends DType = never, Options = AxisOptions> {
  (options?: Options & { readonly dtype?: undefined; readonly out?: undefined }): NDArray<R>;
  <O extends DType>(options: Options & { readonly dtype?: Choices; readonly out: NDArray<O> }): NDArray<O>;
  <E extends Choices>(options: Options & { readonly dtype: E }): NDArray<E>;
}

// As a default, the promotion is worked out only at a call. In the result, the compiler would try every pair of dtypes.
type Dot<D extends DType> = <B extends NDArray, O extends DType = Promoted<D, TypeOf<B>>>(
  other: B,
  options?: OutOptions<NDArray<O>>,
) => NDArray<NoInfer<O>>;

/** The options of `var` and `std`. */
export interface SpreadOptions extends AxisOptions {
  /** The divisor is the count less this: 0 by default, and 1 for a sample's estimate. */
  readonly ddof?: number;
}

/** The options of `norm`. */
export interface NormOptions extends AxisOptions {
  /** Any number for one axis; `'fro'`, 1, -1, `Infinity` or `-Infinity` for two. By default it is Euclid's, for any. */
  readonly ord?: number | 'fro';
}

/** The methods of an array that reduce it. The same call gives the same bits every time. */
export interface Reductions<D extends DType> {
  /** The sum. Bools and integers are added in 64 bits, unless `dtype` says otherwise. */
  readonly sum: KeepsFloat<AxisOptions> & Reduce<SumType[D], DType>;
  /** The product, with the dtype of a sum. */
  readonly prod: KeepsFloat<AxisOptions> & Reduce<SumType[D], DType>;
  /** The mean, which is a float64 for bools and integers, and NaN for no elements. */
  readonly mean: KeepsFloat<AxisOptions> & Reduce<MeanType[D], DType>;
  /** The least, or NaN if there is one. */
  readonly min: Reduce<D>;
  /** The greatest, or NaN if there is one. */
  readonly max: Reduce<D>;
  /** Whether some element is not zero. */
  readonly any: Reduce<'bool'>;
  /** Whether no element is zero. */
  readonly all: Reduce<'bool'>;
  /** The variance. */
  readonly var: KeepsFloat<SpreadOptions> & Reduce<SpreadType[D], FloatType, SpreadOptions>;
  /** The standard deviation. */
  readonly std: KeepsFloat<SpreadOptions> & Reduce<SpreadType[D], FloatType, SpreadOptions>;
  /** The index of the first NaN, or else of the first least. Over several axes it counts their elements in C order. */
  readonly argmin: Reduce<'int64', IndexDType>;
  /** The index of the first NaN, or else of the first greatest. Over several axes it counts their elements in C order. */
  readonly argmax: Reduce<'int64', IndexDType>;
  /**
   * NumPy's `linalg.norm`.
   *
   * Without `ord` it is the root of the sum of squares, over any axes. As in NumPy, that sum is not scaled, so it
   * overflows for elements past about 10¹⁹ in float32.
   *
   * | `ord` | over one axis | over two, `[rows, columns]` |
   * |---|---|---|
   * | `Infinity`, `-Infinity` | The greatest or least magnitude | The greatest or least sum of magnitudes along a row |
   * | 1, -1 | As for other numbers | The same, down a column |
   * | 0 | How many are not zero | |
   * | another number, p | The p-th root of the sum of the magnitudes' p-th powers | Not offered: 2, -2 and `'nuc'` need singular values |
   * | `'fro'` | | The root of the sum of squares |
   */
  readonly norm: KeepsFloat<NormOptions> & Reduce<SpreadType[D], never, NormOptions>;
  /**
   * The sum of products along the last axis of this, and the last but one of `other`, or its only one.
   *
   * It does not conjugate, and its dtype is that of `mul`. It runs at the speed of memory for vectors, and for a matrix
   * and a vector. For two large matrices, `matmul` of `@cu/linalg` is far faster.
   */
  readonly dot: KeepsFloatWith<never> & Dot<D>;
}

type Options = AnyOptions & StreamOptions & { readonly out?: NDArray | undefined };

/** Reduces arrays of one shape. */
function run(reduceOp: ReduceOp, inputs: readonly NDArray[], options: Options | undefined): NDArray {
  const out = options?.out;
  const stream = chooseStream(reduceOp.call, out ? [...inputs, out] : inputs, options);
  const [formula, { shape }] = [conversion(reduceOp.reducer.inputs), inputs[0] as NDArray];
  const outs = out === undefined ? undefined : [out];
  return performReduction(stream, reduceOp, { formula, shape, operands: inputs, outs })[0] as NDArray;
}

function reduce(name: ReductionName, x: NDArray, options: Options | undefined): NDArray {
  return run(builtInReduceOp(name, [x.dtype], options), [x], options);
}

function norm(this: NDArray, options?: Options): NDArray {
  const reduceOp = builtInReduceOp('norm', [this.dtype], options);
  const { ord, axis = this.shape.map((_, index) => index), keepDims, out, stream } = options ?? {};
  const size = Math.abs(ord as number);
  const isMatrix =
    (size === 1 || size === Number.POSITIVE_INFINITY) && axesOf(reduceOp.call, axis, this.ndim).length === 2;
  if (!isMatrix) return run(reduceOp, [this], options);

  // The greatest or the least of the sums of magnitudes down the columns, or along the rows.
  const on = stream && { stream };
  using sums = reduce('norm', this, { ord: 1, axis: (axis as number[])[size === 1 ? 0 : 1], keepDims: true, ...on });
  const extreme = builtInReduceOp('norm', [sums.dtype], { ord: (ord as number) * Number.POSITIVE_INFINITY });
  const parameter: ReduceOp['parameter'] = (reduced) => extreme.parameter({ ...reduced, axes: reduced.axes.slice(1) });
  return run(reduceOpOf(reduceOp.call, extreme.reducer, { axis, keepDims }, parameter), [sums], { out, ...on });
}

function dot(this: NDArray, other: NDArray, options?: Options): NDArray {
  checkArray('array.dot', this);
  checkArray('array.dot', other);
  const reduceOp = builtInReduceOp('dot', [this.dtype, other.dtype], options);
  if (this.ndim === 1 && sameShape(this.shape, other.shape)) return run(reduceOp, [this, other], options);

  // With an operand of no axes, nothing is summed.
  const summed = this.ndim > 0 && other.ndim > 0 ? 1 : 0;
  const [left, right] = [split(this, summed, this.ndim - 1), split(other, summed, Math.max(other.ndim - 2, 0))];
  if (left.length !== right.length) {
    throw cudaError(
      'CU_SHAPE_MISMATCH',
      `array.dot cannot multiply the shapes ${showShape(this.shape)} and ${showShape(other.shape)}.`,
      `It sums along an axis of each, whose lengths are ${left.length} and ${right.length}.`,
    );
  }

  const shape = [...shapeOf(reduceOp.call, [...left.shape, ...right.shape]), left.length];
  const still = ({ length }: readonly number[]): number[] => Array(length).fill(0);
  const spread = (x: NDArray, ...strides: number[]): NDArray => viewOf(x, { shape, strides, offset: x.offset });
  using a = spread(this, ...left.strides, ...still(right.shape), left.stride);
  using b = spread(other, ...still(left.shape), ...right.strides, right.stride);
  return run(reduceOpOf(reduceOp.call, reduceOp.reducer, { axis: -1 }), [a, b], options);
}

/** An array's axes without `count` of them, 0 or 1, at `axis`; and the length and stride of that one. */
function split(x: NDArray, count: number, axis: number) {
  const [shape, strides] = [[...x.shape], [...x.strides]];
  const [[length = 1], [stride = 0]] = [shape.splice(axis, count), strides.splice(axis, count)];
  return { shape, strides, length, stride };
}

/** The methods of `Reductions`. */
export const reductions: object = {
  ...Object.fromEntries(
    reductionNames.map((name) => [
      name,
      function (this: NDArray, options?: Options) {
        return reduce(name, this, options);
      },
    ]),
  ),
  norm,
  dot,
};
