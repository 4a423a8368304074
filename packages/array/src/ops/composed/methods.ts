// The methods that are only other methods put together. Each runs in a scope, which disposes of its intermediates.

import { checkOptions, type DType, isHalf } from '@cu/base';
import type { StreamOptions } from '@cu/context';
import { checkArray, checkNotEmpty, checkOut, checkReal, flagOf } from '../../core/checks.ts';
import { chooseStream, onStreamOf } from '../../core/choose-stream.ts';
import { axesOf, pick } from '../../core/layout.ts';
import type { NDArray } from '../../core/ndarray.ts';
import { type MeanType, meanType } from '../../core/promotion.ts';
import { scope } from '../../lazy/scope.ts';
import { checkFits, type OutOptions, outKeys } from '../elementwise/operand.ts';
import { rules } from '../elementwise/rules.ts';
import type { Unary } from '../elementwise/signatures.ts';
import type { KeepsFloat } from '../generic-floats.ts';
import type { AxisOptions } from '../reduce/methods.ts';
import { inFloats, widened } from './compose.ts';

/**
 * Which elements are normalised together.
 *
 * `softmax`, `logSoftmax` and `logSumExp` subtract the greatest element first, so nothing overflows.
 *
 * They take `axis` and `stream`, and `logSumExp` also takes `keepDims`. Floats keep their dtype, and halves are
 * computed in `float32` and rounded once. Bools and integers give `float64`. Complex numbers are refused.
 *
 * | elements along the axes | `softmax` | `logSoftmax` | `logSumExp` |
 * |---|---|---|---|
 * | Some are `-Infinity` | 0 for those | `-Infinity` for those | That of the others |
 * | All are `-Infinity` | NaN | NaN | `-Infinity` |
 * | One is `Infinity` | NaN | NaN for it, and `-Infinity` for the others | `Infinity` |
 * | One is NaN | NaN | NaN | NaN |
 * | There are none | refused | refused | `-Infinity` |
 *
 * The two logarithms are taken of a rounded sum that is at least 1, so near 0 their error is absolute and not relative:
 * `logSumExp` of `[0, -40]` is 0, where SciPy gives 4.2e-18.
 */
export interface SoftmaxOptions extends StreamOptions {
  /** One axis or several. By default it is all, as in SciPy: for each row, write `axis: -1`. */
  readonly axis?: number | readonly number[];
}

type OverAxes<D extends DType, Options> = KeepsFloat<Options> & ((options?: Options) => NDArray<MeanType[D]>);

/** The functions of SciPy that neural networks use. They take real numbers, and compute halves in float32. */
export interface Composed<D extends DType> {
  /** `exp(this)` over its sum along `axis`, by default all axes, without overflow. Bools and integers give float64. */
  readonly softmax: OverAxes<D, SoftmaxOptions>;
  /** The logarithm of `softmax`, which stays finite where that is 0. */
  readonly logSoftmax: OverAxes<D, SoftmaxOptions>;
  /** The logarithm of the sum of `exp(this)` along `axis`, by default all axes, without overflow. */
  readonly logSumExp: OverAxes<D, AxisOptions>;
  /** `1 / (1 + exp(-this))`, which SciPy calls `expit`. */
  readonly sigmoid: Unary<'inexact', D>;
}

const greatestFloat32 = 2 ** 128 - 2 ** 104;

function softmax(this: NDArray, options?: SoftmaxOptions): NDArray {
  const { on, along } = beginNormalising('array.softmax', this, options);
  return inFloats(this, meanType(this.dtype), on, (x) => {
    const powers = x.sub(x.max(along), on).exp(on);
    // A division costs several times a product, and the sum is at least 1.
    return powers.mul(powers.sum(along).reciprocal(on), on);
  });
}

function logSoftmax(this: NDArray, options?: SoftmaxOptions): NDArray {
  const { on, along } = beginNormalising('array.logSoftmax', this, options);
  return inFloats(this, meanType(this.dtype), on, (x) => {
    const shifted = x.sub(finite(x.max(along), on), on);
    return shifted.sub(shifted.exp(on).sum(along).log(on), on);
  });
}

function logSumExp(this: NDArray, options?: AxisOptions): NDArray {
  const call = 'array.logSumExp';
  const { on, along, isEmpty } = beginOverAxes(call, this, options, ['axis', 'keepDims', 'stream']);
  const keepDims = flagOf(call, 'keepDims', options?.keepDims);
  return scope(() => {
    const result = inFloats(this, meanType(this.dtype), on, (x) => {
      if (isEmpty) return x.sum(along).log(on);
      const shift = finite(x.max(along), on);
      return x.sub(shift, on).exp(on).sum(along).log(on).add(shift, on);
    });
    return keepDims ? result : result.reshape(this.shape.filter((_, axis) => !along.axis.includes(axis)));
  });
}

function sigmoid(this: NDArray, options?: OutOptions): NDArray {
  const call = 'array.sigmoid';
  const on = begin(call, this, options, outKeys);
  const dtype = rules.inexact(this.dtype);
  const out = options?.out;
  if (out !== undefined) {
    checkArray(call, out);
    checkFits({ name: call }, this.shape, out.shape);
    checkOut(call, out, out.shape, dtype);
    chooseStream(call, [this, out], on);
  }
  return scope(() => {
    const last = out ? { ...on, out } : on;
    const divisor = widened(this, dtype, on).neg(on).exp(on).add(1, on);
    return isHalf(dtype) ? divisor.reciprocal(on).astype(dtype, last) : divisor.reciprocal(last);
  });
}

/** Checks a call under its own name, before its parts could fail under theirs. Returns the options of each part. */
function begin(call: string, x: NDArray, options: StreamOptions | undefined, keys: readonly string[]): StreamOptions {
  checkArray(call, x);
  checkOptions(call, options, keys);
  chooseStream(call, [x], options);
  checkReal(call, x);
  return onStreamOf(options);
}

/** As `begin`. `along` is the options of each reduction. */
function beginOverAxes(call: string, x: NDArray, options: SoftmaxOptions | undefined, keys: readonly string[]) {
  const on = begin(call, x, options, keys);
  const axis = axesOf(call, options?.axis, x.ndim);
  return { on, along: { ...on, axis, keepDims: true }, isEmpty: pick(x.shape, axis).includes(0) };
}

function beginNormalising(call: string, x: NDArray, options: SoftmaxOptions | undefined) {
  const begun = beginOverAxes(call, x, options, ['axis', 'stream']);
  checkNotEmpty(call, x.shape, begun.along.axis);
  return begun;
}

/** Makes infinities the greatest finite numbers, since subtracting an infinite maximum from itself would give NaN. */
function finite(x: NDArray, on: StreamOptions): NDArray {
  const greatest = x.dtype === 'float32' ? greatestFloat32 : Number.MAX_VALUE;
  return x.clip(-greatest, greatest, on);
}

/** The methods of `Composed`. */
export const composed: Record<keyof Composed<DType>, unknown> = { softmax, logSoftmax, logSumExp, sigmoid };
